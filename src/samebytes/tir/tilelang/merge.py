"""The two passes: the merge with our layout, and after `ThreadSync` the barriers that it lacks."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.alignment import aligned
from samebytes.memory.sharing import Arena
from samebytes.tir.tilelang.layout.arena import arena_of
from samebytes.tir.tilelang.layout.live_ranges import StepLiveness
from samebytes.tir.tilelang.read import versions
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import key_of
from samebytes.tir.tilelang.sync.barriers import with_all_barriers

STOCK_MERGE = tilelang.transform.MergeSharedMemoryAllocations
STOCK_SYNC = tilelang.transform.ThreadSync

_GAP_BYTES = 1 << 20


@dataclass(frozen=True)
class Merge:
    """With the options of TileLang's pass. `enable_aggressive_merge` counts only for what we leave
    to that one: other targets than CUDA, static shared memory, and sizes that are not constant."""

    enable_aggressive_merge: bool = False
    align_bytes: int = 16
    disable_reuse: bool = False

    def __call__(self, module: Any) -> Any:
        """Stands in for TileLang's pass."""
        module, kernels = _copy(module), {}
        for name, function in list(module.functions.items()):
            if kernel := kernel_of(function):
                kernels[name.name_hint] = layout = self.layout(kernel)
            module[name] = layout.merged() if kernel else self.stock(function)
        _under_way.kernels = kernels
        return module

    def stock(self, function: Any) -> Any:
        options = [self.enable_aggressive_merge, self.align_bytes]
        if not versions.IS_OLDER:
            options.append(self.disable_reuse)
        return run_on(STOCK_MERGE(*options), function)

    def layout(self, kernel: TirKernel, arena: Arena | None = None) -> "KernelLayout":
        if len(kernel.buffers) < 2 or not kernel.has_constant_sizes:
            return KernelLayout(self, kernel, [], 0)
        arena = arena or self.arena(StepLiveness(kernel))
        placed = arena.offsets()
        offsets = [placed.get(number, 0) for number in range(len(kernel.buffers))]
        return KernelLayout(self, kernel, offsets, aligned(arena.layout.height, self.align_bytes))

    def arena(self, liveness: StepLiveness) -> Arena:
        return arena_of(liveness, self.align_bytes, may_share=not self.ban_on_sharing())

    def ban_on_sharing(self) -> str:
        """Why no buffers may share bytes, or ""."""
        if not syncs_automatically():
            return "nothing is shared while automatic barriers are off"
        return "nothing is shared while reuse is off" if self.disable_reuse else ""


@dataclass(frozen=True)
class KernelLayout:
    """Without `offsets`, the kernel's is left to TileLang."""

    merge: Merge
    kernel: TirKernel
    offsets: list[int]
    size: int

    def merged(self) -> Any:
        if not self.offsets:
            return self.merge.stock(self.kernel.function)
        placed = self._of_variables(self.offsets)
        return versions.merged(self.kernel.function, self.merge.stock, placed, self.size)

    def synchronised(self, merged: Any, thread_sync: Callable[[Any], Any]) -> Any:
        """`ThreadSync` proves less of buffers that touch than of those far apart, and would add
        barriers for nothing. So it sees a gap wherever no buffer spans."""
        if not self.offsets:
            return thread_sync(merged)
        spans = [
            (at, at + (b.size or 0))
            for at, b in zip(self.offsets, self.kernel.buffers, strict=True)
        ]
        gaps = {at for at, _ in spans if not any(start < at < end for start, end in spans)}
        apart = [at + _GAP_BYTES * sum(gap <= at for gap in gaps) for at in self.offsets]
        synced = thread_sync(versions.moved(merged, self._of_variables(apart), self.size))
        return versions.moved(synced, self._of_variables(self.offsets), self.size)

    def mended(self, synced: Any) -> Any:
        """With the barriers that `ThreadSync` has left out."""
        mended = with_all_barriers(synced, partial(laid_out, original=self.kernel))
        if mended is None and self.offsets and not self.merge.disable_reuse:
            return replace(self.merge, disable_reuse=True).layout(self.kernel).lowered()
        return synced if mended is None else mended

    def lowered(self) -> Any:
        """After the passes from the merge to `ThreadSync`, with the plug-in."""
        synced = self.synchronised(self.merged(), fenced_and_synchronised)
        return self.mended(synced) if syncs_automatically() else synced

    def _of_variables(self, offsets: list[int]) -> list[tuple[Any, int]]:
        return [(b.variable, at) for b, at in zip(self.kernel.buffers, offsets, strict=True)]


def sync_pass(scope: Any) -> Any:
    """Stands in for TileLang's `ThreadSync`, which the older releases run once for each scope."""
    stock = STOCK_SYNC(scope)
    return partial(_sync, partial(run_on, stock)) if "shared.dyn" in scope else stock


def _sync(stock: Callable[[Any], Any], module: Any) -> Any:
    module, layouts = _copy(module), vars(_under_way).pop("kernels", {})
    finished = {}
    for name, function in list(module.functions.items()):
        if (layout := layouts.get(name.name_hint)) is None:
            module[name] = stock(function)
            continue
        if syncs_automatically():
            module[name] = layout.mended(layout.synchronised(function, stock))
        finished[name.name_hint] = laid_out(module[name], layout.kernel)
    _under_way.finished = finished
    return module


def last_finished() -> dict[str, TirKernel]:
    """The kernels that this thread's last lowering gave their barriers, by name."""
    return dict(vars(_under_way).pop("finished", {}))


_under_way = threading.local()  # What passes hand on, which nothing else carries.


def _copy(module: Any) -> Any:
    return tvm.IRModule(dict(module.functions), module.attrs, module.global_infos)


def is_cuda_kernel(function: Any) -> bool:
    target = function.attrs.get("target")
    return target is not None and target.kind.name == "cuda" and target.host is None


def kernel_of(function: Any) -> TirKernel | None:
    """None for the host's functions, and for those of other targets."""
    if not is_cuda_kernel(function):
        return None
    try:
        return TirKernel(function)
    except NotImplementedError as error:
        warnings.warn(f"samebytes leaves a kernel with a {error} to TileLang", stacklevel=1)
        return None


def syncs_automatically() -> bool:
    config = tvm.transform.PassContext.current().config
    return not config.get("tl.disable_thread_storage_sync", False)


def fenced_and_synchronised(merged: Any) -> Any:
    """After TileLang's passes from the merge to `ThreadSync`."""
    for each in [versions.InjectFenceProxy(), *map(STOCK_SYNC, versions.SYNC_SCOPES)]:
        merged = run_on(each, merged)
    return merged


def laid_out(merged: Any, original: TirKernel) -> TirKernel:
    """A function that some merge made of `original`, whose buffers have their offsets."""
    if len(original.buffers) < 2:
        kernel = TirKernel(merged, original)
        for buffer in kernel.buffers:
            buffer.offset = 0
        return kernel
    function, offsets, size = versions.unmerged(merged, original.function)
    kernel, by_key = TirKernel(function, original), {key_of(v): at for v, at in offsets.items()}
    for buffer in kernel.buffers if original.has_constant_sizes else []:
        buffer.offset = by_key.get(key_of(buffer.variable))
    kernel.arena_bytes = size
    return kernel


def run_on(transform: Any, function: Any) -> Any:
    return transform(tvm.IRModule({"kernel": function}))["kernel"]
