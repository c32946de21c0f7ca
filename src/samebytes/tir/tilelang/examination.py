"""What is wrong with a module's kernels, with the plug-in and without, and who made it so."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.errors import InputError
from samebytes.memory.sharing import Arena
from samebytes.plugins.patches import Patches
from samebytes.races import findings
from samebytes.races.findings import Doubt, Fault, Findings
from samebytes.races.verdicts import examine
from samebytes.tir.tilelang.describe.steps import described
from samebytes.tir.tilelang.layout.live_ranges import StepLiveness
from samebytes.tir.tilelang.merge import (
    Merge,
    fenced_and_synchronised,
    is_cuda_kernel,
    kernel_of,
    laid_out,
    syncs_automatically,
)
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.statements import nested
from samebytes.tir.tilelang.remedies import REMEDIES, Patient, Remedy

Passes = Callable[[Any], Any]  # All of TileLang's, on a module.

_STOCK_LOWER = tilelang.lower
_ENABLE = "Call `samebytes.tir.tilelang.enable()`"
_FOR_THE_AUTHOR = {
    findings.UNORDERED: "Put a barrier between the two, or give each thread its own bytes.",
    findings.IN_FLIGHT: "Wait for the first to end, and then for its thread, before the second.",
    findings.OVERWRITTEN: "Set `tl.disable_shared_memory_reuse` in `pass_configs`.",
    findings.DEADLOCK: "Make each barrier expect just the threads and the bytes that come.",
    findings.DIVERGENT_BARRIER: "Move it out of the branch, or give it a count of threads.",
    findings.OUT_OF_BOUNDS: "Guard the index, or make the buffer larger.",
    findings.NEVER_WRITTEN: "Write those bytes first, as `T.clear` does, or guard the read.",
}


def passes_for(target: Any) -> Passes:
    return lambda module: _STOCK_LOWER(module, target=target)


def module_of(function: Any) -> Any:
    return tvm.IRModule({function.attrs["global_symbol"]: function})


class KernelPair:
    """One kernel, as TileLang alone finishes it and as the plug-in does."""

    def __init__(self, kernel: TirKernel, merge: Merge, module: Any) -> None:
        self.kernel = kernel
        self.merge = merge
        self._module = module
        self._context = tvm.transform.PassContext.current()
        self._findings: dict[object, Findings] = {}

    @cached_property
    def liveness(self) -> StepLiveness:
        return StepLiveness(self.kernel)

    @cached_property
    def arena(self) -> Arena:
        with self._context:
            return self.merge.arena(self.liveness)

    @cached_property
    def stock(self) -> TirKernel:
        with self._context:
            merged = self.merge.stock(self.kernel.function)
            return laid_out(fenced_and_synchronised(merged), self.kernel)

    @cached_property
    def ours(self) -> TirKernel:
        with self._context:
            arena = self.arena if self.kernel.has_constant_sizes else None
            return laid_out(self.merge.layout(self.kernel, arena).lowered(), self.kernel)

    def findings(self, with_plugin: bool) -> Findings:
        kernel = self.ours if with_plugin else self.stock
        if (shape := _shape(kernel)) not in self._findings:
            self._findings[shape] = examine(described(kernel, self._module))
        return self._findings[shape]


def barriers_of(kernel: TirKernel) -> tuple[tuple[int, ...], ...]:
    statements = nested(kernel.body)
    return tuple(s.path for s in statements if any(n == intrinsics.SYNC for n, _, _ in s.calls))


def _shape(kernel: TirKernel) -> object:
    """What two ways to finish a kernel must agree on to have the same faults."""
    buffers = kernel.buffers
    distances = tuple(a.overlaps(b) and (a.distance_to(b),) for a in buffers for b in buffers)
    return distances, barriers_of(kernel), len(nested(kernel.body))


class Examination:
    """Of `module`, under the `PassContext` that it is made in. `kernels` go by their names, and
    those that are `unread` are not among them."""

    def __init__(self, module: Any, passes: Passes) -> None:
        self._module = module
        self._passes = passes
        self._variants: dict[Remedy, Examination | None] = {}
        merge, lowered = _lowered_to_the_merge(module, passes)
        found = {name.name_hint: kernel_of(each) for name, each in lowered.functions.items()}
        self.unread = [
            Doubt(f"{name.name_hint} has a statement of a kind that we do not know")
            for name, each in lowered.functions.items()
            if is_cuda_kernel(each) and not found[name.name_hint]
        ]
        self.kernels = {n: KernelPair(k, merge, module) for n in sorted(found) if (k := found[n])}

    @cached_property
    def remedy(self) -> Remedy | None:
        """What the plug-in does without: the least that cures the most."""
        best, left = None, self._faults()
        for remedy in REMEDIES:
            if left and (variant := self._variant(remedy)) and variant._faults() < left:
                best, left = remedy, variant._faults()
        return best

    @property
    def mended(self) -> "Examination":
        return (self.remedy and self._variant(self.remedy)) or self

    def findings(self, name: str, with_plugin: bool) -> Findings:
        """With the cause of each fault, and what to change."""
        found = (self.mended if with_plugin else self).kernels[name].findings(with_plugin)
        return replace(found, shown=[self._blamed(name, each, with_plugin) for each in found.shown])

    def _blamed(self, name: str, fault: Fault, with_plugin: bool) -> Fault:
        identity = _identity(name, fault)
        if not with_plugin and identity not in self._faults():
            return _of_tilelangs_barriers(fault)
        for remedy in [] if with_plugin and self.remedy else REMEDIES:
            if (variant := self._variant(remedy)) and identity not in variant._faults():
                cause = f"TileLang's {remedy.transform} made this."
                advice = f"{_ENABLE}, or" if remedy is self.remedy else "You could"
                return replace(fault, cause=cause, advice=f"{advice} {remedy.advice}.")
        return left_in(self.kernels[name].kernel, fault)

    def _faults(self) -> set[object]:
        """Those that our layout and our barriers leave."""
        pairs = self.kernels.items()
        return {_identity(n, f) for n, each in pairs for f in each.findings(with_plugin=True).shown}

    def _doubts(self) -> set[object]:
        found = [each.findings(with_plugin=True) for each in self.kernels.values()]
        return {
            each.buffers or each.reason for each in [*Findings.of_all(found).open, *self.unread]
        }

    def _variant(self, remedy: Remedy) -> "Examination | None":
        """None if there is no such transform to do without, or if we trust the result less."""
        if remedy not in self._variants:
            variant = None
            pairs = self.kernels.values()
            faults = [fault for each in pairs for fault in each.findings(with_plugin=True).shown]
            if remedy.may_help(Patient(self._module, [each.kernel for each in pairs], faults)):
                with suppress(Exception), remedy.applied_to(self._module) as module:
                    variant = Examination(module, self._passes)
            is_trusted = variant is not None and variant._doubts() <= self._doubts()
            self._variants[remedy] = variant if is_trusted else None
        return self._variants[remedy]


def _of_tilelangs_barriers(fault: Fault) -> Fault:
    if fault.buffer != fault.other_buffer:
        cause = "TileLang's merge of shared memory made this, by giving both those bytes."
        return replace(fault, cause=cause, advice=f"{_ENABLE}.")
    advice = f"{_ENABLE}, or add `T.sync_threads()` before the second."
    if fault.kind != findings.UNORDERED or fault.places[0] == fault.places[1]:
        advice = f"{_ENABLE}, which adds it."
    return replace(fault, cause="TileLang left out a wait that should order them.", advice=advice)


def _identity(name: str, fault: Fault) -> object:
    """What stays of a fault when a kernel is lowered in another way."""
    kind = "race" if fault.kind in findings.RACES else fault.kind
    return name, kind, frozenset([fault.buffer, fault.other_buffer])


def left_in(kernel: TirKernel, fault: Fault) -> Fault:
    """One that the plug-in does not mend, with its cause."""
    if kernel.loses_warp_syncs and fault.kind == findings.UNORDERED:
        cause = "This release of TileLang makes no code of the barrier that a warp needs."
        return replace(fault, cause=cause, advice="Use TileLang 0.1.14 or later.")
    cause = "It is in the kernel as it is written"
    if fault.kind in findings.RACES and not syncs_automatically():
        cause += ", which turns TileLang's own barriers off"
    return replace(fault, cause=f"{cause}.", advice=_FOR_THE_AUTHOR[fault.kind])


class _MergeReachedError(Exception):
    def __init__(self, merge: Merge, module: Any) -> None:
        self.merge, self.module = merge, module


_one_at_a_time = threading.RLock()


def _lowered_to_the_merge(module: Any, passes: Passes) -> tuple[Merge, Any]:
    def merge(*options: Any, **named: Any) -> Any:
        def stop(module: Any) -> Any:
            raise _MergeReachedError(Merge(*options, **named), module)

        return stop if threading.current_thread() is ours else usual(*options, **named)

    with _one_at_a_time:
        ours, usual = threading.current_thread(), tilelang.transform.MergeSharedMemoryAllocations
        try:
            with Patches([(tilelang.transform, "MergeSharedMemoryAllocations", merge)]):
                passes(module)
        except _MergeReachedError as reached:
            return reached.merge, reached.module
    raise InputError("TileLang lowered it without its merge of shared memory")
