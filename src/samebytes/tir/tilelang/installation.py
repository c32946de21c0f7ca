"""Putting the pass into TileLang, and keeping its kernels apart from others in every cache."""

import sys
from hashlib import sha256
from typing import Any

import tilelang
from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
from tilelang.cache.kernel_cache import KernelCache

import samebytes
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TILELANG
from samebytes.tir.tilelang.merge import Merge, sync_pass

_JIT: Any = sys.modules["tilelang.jit"]  # The attribute of that name is the decorator.
_MARK = f"samebytes {samebytes.__version__}"
_STOCK_BASE_KEY = KernelCache._get_base_key
_STOCK_TUNING_KEY = AutoTuner.generate_cache_key
_STOCK_WORKER: Any = getattr(_JIT, "_compile_in_process", None)  # The older releases use threads.


def enable() -> Patches:
    """Replace TileLang's merge of shared memory and mend its barriers, for good or in a `with`."""
    if not TILELANG.is_installed():
        return Patches()
    caches = ["_kernel_cache", "_call_form_cache", "_tuner_cache"]
    return Patches(
        [
            (tilelang.transform, "MergeSharedMemoryAllocations", Merge),
            (tilelang.transform, "ThreadSync", sync_pass),
            (KernelCache, "_get_base_key", staticmethod(_base_key)),
            (AutoTuner, "generate_cache_key", _tuning_key),
            (AutoTuneImpl, "_tuner_cache", _SeparateCache("_tuner_cache")),
            (_JIT, "_compile_in_process", _compile_in_worker),
            *[(_JIT.JITImpl, name, _SeparateCache(name)) for name in caches],
        ]
    )


def _base_key() -> dict[str, object]:
    return {**_STOCK_BASE_KEY(), "shared_memory_layout": _MARK}


def _tuning_key(*arguments: Any, **options: Any) -> str | None:
    key = _STOCK_TUNING_KEY(*arguments, **options)
    return key and sha256(f"{key} {_MARK}".encode()).hexdigest()


def _compile_in_worker(*arguments: Any) -> Any:
    """A worker is a new process, which would store a stock kernel under our key."""
    with enable():
        return _STOCK_WORKER(*arguments)


class _SeparateCache:
    """Hides what a jit function has cached in the attribute `name`, behind a cache of our own."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, function: Any, _: object = None) -> Any:
        attributes, ours = vars(function), f"{self.name}_of_samebytes"
        if ours not in attributes:
            attributes[ours] = type(attributes[self.name])()
        return attributes[ours]

    def __set__(self, function: Any, empty_cache: Any) -> None:
        vars(function)[self.name] = empty_cache
        vars(function).pop(f"{self.name}_of_samebytes", None)
