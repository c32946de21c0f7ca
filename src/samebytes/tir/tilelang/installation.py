"""Putting the pass into TileLang, and keeping its kernels apart from others in every cache."""

import sys
import warnings
from hashlib import sha256
from typing import Any

import tilelang
from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
from tilelang.cache.kernel_cache import KernelCache

import samebytes
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TILELANG
from samebytes.races.findings import Fault, Findings
from samebytes.races.verdicts import examine
from samebytes.tir.tilelang.describe.steps import described
from samebytes.tir.tilelang.examination import Examination, Passes, left_in
from samebytes.tir.tilelang.merge import Merge, last_finished, sync_pass
from samebytes.tir.tilelang.read.versions import around_the_passes
from samebytes.tir.tilelang.remedies import REMEDIES, Patient

_JIT: Any = sys.modules["tilelang.jit"]  # The attribute of that name is the decorator.
_MARK = f"samebytes {samebytes.__version__}"
_STOCK_BASE_KEY = KernelCache._get_base_key
_STOCK_TUNING_KEY = AutoTuner.generate_cache_key
_STOCK_WORKER: Any = getattr(_JIT, "_compile_in_process", None)  # The older releases use threads.


def is_enabled() -> bool:
    return tilelang.transform.ThreadSync is sync_pass


def enable() -> Patches:
    """Replace TileLang's merge of shared memory and mend its barriers, for good or in a `with`."""
    if not TILELANG.is_installed() or is_enabled():
        return Patches()
    caches = ["_kernel_cache", "_call_form_cache", "_tuner_cache"]
    return Patches(
        [
            (tilelang.transform, "MergeSharedMemoryAllocations", Merge),
            (tilelang.transform, "ThreadSync", sync_pass),
            *around_the_passes(_lowered_and_examined),
            (KernelCache, "_get_base_key", staticmethod(_base_key)),
            (AutoTuner, "generate_cache_key", _tuning_key),
            (AutoTuneImpl, "_tuner_cache", _SeparateCache("_tuner_cache")),
            (_JIT, "_compile_in_process", _compile_in_worker),
            *[(_JIT.JITImpl, name, _SeparateCache(name)) for name in caches],
        ]
    )


def _lowered_and_examined(passes: Passes, module: Any) -> Any:
    """Without a transform that breaks a kernel, and with a warning of each fault that is left."""
    lowered = passes(module)
    kernels = last_finished()
    found = {name: examine(described(each, module)) for name, each in kernels.items()}
    if not any(each.shown for each in found.values()):
        return lowered
    faults = [fault for each in found.values() for fault in each.shown]
    if not any(each.may_help(Patient(module, [*kernels.values()], faults)) for each in REMEDIES):
        for name, each in found.items():
            _warn_of(name, [left_in(kernels[name], fault) for fault in each.shown])
        return lowered
    examination = Examination(module, passes)
    for name in examination.kernels:
        _warn_of(name, examination.findings(name, with_plugin=True).shown)
    if (remedy := examination.remedy) is None:
        return lowered
    names = " and ".join(examination.kernels)
    message = f"samebytes compiles {names} without TileLang's {remedy.transform}, which breaks it"
    warnings.warn(message, stacklevel=1)
    with remedy.applied_to(module) as changed:
        return passes(changed)


def _warn_of(name: str, faults: list[Fault]) -> None:
    if faults:
        warnings.warn(Findings(faults).told(name), stacklevel=1)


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
