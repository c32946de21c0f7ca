"""Autotuning that times each machine code once, and remembers it by that code, not by the source.

Timings can be compared only if they were taken with the same arguments. So they are shared within
one launch, and saved and found again only all together.
"""

import weakref
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from triton.runtime.autotuner import Autotuner

from samebytes.triton import store
from samebytes.triton.pipeline import CODE_KEY

_STOCK_PRUNE = Autotuner.prune_configs
_STOCK_CHECK = Autotuner.check_disk_cache
_STOCK_BENCH = Autotuner._bench


class _Tuning:
    """Of one launch, none of whose arguments it holds. It has a `key` if it is to be saved."""

    def __init__(self, tuner: Any, configs: list[Any]) -> None:
        self.tuner = weakref.ref(tuner)
        self.waiting = list(configs)
        self.key = ""
        self._codes: dict[int, str | None] = {}  # By the identity of each configuration.
        self._timings: dict[str, Any] = {}

    def time(self, tuner: Any, arguments: Any, config: Any, options: dict[str, Any]) -> Any:
        if not self._codes:
            self._codes = {id(c): _code_of(tuner, arguments, c, options) for c in self.waiting}
            self._load()
        self.waiting = [each for each in self.waiting if each is not config]
        code = self._codes[id(config)]
        if code is None or code not in self._timings:
            timing = _STOCK_BENCH(tuner, *arguments, config=config, **options)
        else:
            timing = self._timings[code]
        if code is not None:
            self._timings[code] = timing
        if self.key and not self.waiting:
            store.save(self.key, self._timings)
        return timing

    def _load(self) -> None:
        codes = [each for each in self._codes.values() if each is not None]
        if self.key and len(codes) == len(self._codes):
            self.key = store.key_of("timings", self.key, sorted(set(codes)))
            if saved := store.load(self.key):
                self._timings, self.key = saved, ""
        else:
            self.key = ""


_latest: ContextVar[_Tuning | None] = ContextVar("tuning", default=None)


def prune_configs(tuner: Any, *arguments: Any, **options: Any) -> Any:
    """Each tuning begins with this."""
    configs = _STOCK_PRUNE(tuner, *arguments, **options)
    _latest.set(_Tuning(tuner, configs))
    return configs


def check_disk_cache(tuner: Any, key: object, *others: Any) -> Any:
    if key and (tuning := _tuning_of(tuner)):
        tuning.key = str(key)
    try:
        return _STOCK_CHECK(tuner, key, *others)
    finally:
        _latest.set(None)


def bench(tuner: Any, *arguments: Any, config: Any, **options: Any) -> Any:
    tuning = _tuning_of(tuner)
    if tuning is None or not any(each is config for each in tuning.waiting):
        return _STOCK_BENCH(tuner, *arguments, config=config, **options)
    return tuning.time(tuner, arguments, config, options)


def _tuning_of(tuner: Any) -> _Tuning | None:
    tuning = _latest.get()
    return tuning if tuning is not None and tuning.tuner() is tuner else None


def _code_of(tuner: Any, arguments: Any, config: Any, options: dict[str, Any]) -> str | None:
    """A hook may change the arguments, and the grid may depend on a parameter that the machine code
    does not. Triton deals with whatever cannot be compiled."""
    if config.pre_hook is None:
        with suppress(Exception):
            kernel = tuner.fn.run(*arguments, **options | config.all_kwargs() | {"warmup": True})
            return store.key_of(getattr(kernel.metadata, CODE_KEY), config.kwargs)
    return None
