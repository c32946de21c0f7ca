"""Autotuning that times each machine code once, and remembers it by that code, not by the
source."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from triton.runtime.autotuner import Autotuner

from samebytes.triton import store
from samebytes.triton.compilation import CODE_KEY

_STOCK_BENCH = Autotuner._bench
_STOCK_CHECK = Autotuner.check_disk_cache


@dataclass
class _Tuning:
    """Of one launch, whose `arguments` those are. It has a `key` if its results are to be saved."""

    arguments: object
    key: str = ""
    timings: dict[str, Any] = field(default_factory=dict)


def check_disk_cache(tuner: Any, key: object, *others: Any) -> Any:
    _tuning_of(tuner).key = str(key) if key else ""
    return _STOCK_CHECK(tuner, key, *others)


def bench(tuner: Any, *arguments: Any, config: Any, **options: Any) -> Any:
    tuning, code = _tuning_of(tuner), _code_of(tuner, arguments, config, options)
    if code is None:
        return _STOCK_BENCH(tuner, *arguments, config=config, **options)
    # The grid may depend on a parameter that the code does not.
    key = store.key_of("timing", code, config.kwargs, tuning.key)
    if key not in tuning.timings:
        saved = store.load(key) if tuning.key else None
        timing = (
            saved.notes["timing"]
            if saved
            else _STOCK_BENCH(tuner, *arguments, config=config, **options)
        )
        tuning.timings[key] = timing
        if tuning.key and not saved:
            with suppress(OSError, TypeError):
                store.save(key, store.Entry({"timing": timing}))
    return tuning.timings[key]


def _tuning_of(tuner: Any) -> _Tuning:
    tuning: _Tuning | None = getattr(tuner, "_tuning_of_samebytes", None)
    if tuning is None or tuning.arguments is not tuner.nargs:
        tuning = tuner._tuning_of_samebytes = _Tuning(tuner.nargs)
    return tuning


def _code_of(tuner: Any, arguments: Any, config: Any, options: dict[str, Any]) -> str | None:
    """A hook may change the arguments. Triton deals with whatever cannot be compiled."""
    if config.pre_hook is None:
        with suppress(Exception):
            kernel = tuner.fn.run(*arguments, **options | config.all_kwargs() | {"warmup": True})
            return str(getattr(kernel.metadata, CODE_KEY))
    return None
