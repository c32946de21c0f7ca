"""The two passes: the merge with our layout, and after `ThreadSync` the barriers that it lacks."""

import threading
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.memory.problem import aligned
from samebytes.memory.sharing import Arena
from samebytes.tir.tilelang import versions
from samebytes.tir.tilelang.arena import arena_of
from samebytes.tir.tilelang.barriers import barriers_needed, with_barriers
from samebytes.tir.tilelang.kernel import TirKernel
from samebytes.tir.tilelang.liveness import StepLiveness
from samebytes.tir.tilelang.nodes import key_of
from samebytes.tir.tilelang.races import find_races

STOCK_MERGE = tilelang.transform.MergeSharedMemoryAllocations
STOCK_SYNC = tilelang.transform.ThreadSync

_STEPS_TO_WARN = 15  # For each statement, which keeps the search a small part of lowering.


@dataclass(frozen=True)
class Merge:
    """With the options of TileLang's pass. `enable_aggressive_merge` counts only for what we leave
    to that one: other targets than CUDA, static shared memory, and sizes that are not constant."""

    enable_aggressive_merge: bool = False
    align_bytes: int = 16
    disable_reuse: bool = False

    def __call__(self, module: Any) -> Any:
        """Stands in for TileLang's pass."""
        _under_way.kernels = {}
        module = tvm.IRModule(dict(module.functions), module.attrs, module.global_infos)
        for name, function in list(module.functions.items()):
            if kernel := kernel_of(function):
                _under_way.kernels[name.name_hint] = self, kernel
            module[name] = self.ours(kernel) if kernel else self.stock(function)
        return module

    def stock(self, function: Any) -> Any:
        options = [self.enable_aggressive_merge, self.align_bytes, self.disable_reuse]
        return run_on(STOCK_MERGE(*options[: 3 - versions.IS_OLDER]), function)

    def ours(self, kernel: TirKernel, arena: Arena | None = None) -> Any:
        if not is_ours(kernel):
            return self.stock(kernel.function)
        arena = arena or self.arena(StepLiveness(kernel))
        placed = arena.offsets()
        offsets = [(each.variable, placed.get(n, 0)) for n, each in enumerate(kernel.buffers)]
        size = aligned(arena.layout.height, self.align_bytes)
        return versions.merged(kernel.function, self.stock, offsets, size)

    def arena(self, liveness: StepLiveness) -> Arena:
        return arena_of(liveness, self.align_bytes, may_share=not self.ban_on_sharing())

    def ban_on_sharing(self) -> str:
        """Why no buffers may share bytes, or ""."""
        if not syncs_automatically():
            return "nothing is shared while automatic barriers are off"
        return "nothing is shared while reuse is off" if self.disable_reuse else ""

    def mended(self, synced: Any, kernel: TirKernel) -> Any:
        """What `ThreadSync` made of our merge of `kernel`, with the barriers that it lacks."""
        barriers = barriers_needed(laid_out(synced, kernel))
        if barriers is None and is_ours(kernel) and not self.disable_reuse:
            apart = Merge(False, self.align_bytes, disable_reuse=True)
            return apart.mended(synchronised(apart.ours(kernel)), kernel)
        return synced.with_body(with_barriers(synced.body, barriers)) if barriers else synced


def sync_pass(scope: Any) -> Any:
    """Stands in for TileLang's `ThreadSync`, which the older releases run once for each scope."""
    stock = STOCK_SYNC(scope)
    return partial(_sync, stock) if "shared.dyn" in scope else stock


def _sync(stock: Any, module: Any) -> Any:
    module = stock(module)
    kernels, _under_way.kernels = getattr(_under_way, "kernels", {}), {}
    for name, (merge, kernel) in kernels.items():
        if syncs_automatically():
            module[name] = merge.mended(module[name], kernel)
        elif races := find_races(laid_out(module[name], kernel), _STEPS_TO_WARN).shown:
            warnings.warn(f"{name} has a race: {races[0]}", stacklevel=1)
    return module


_under_way = threading.local()  # The kernels between the two passes, which nothing else carries.


def kernel_of(function: Any) -> TirKernel | None:
    """None for the host's functions, and for those of other targets."""
    target = function.attrs.get("target")
    if target is None or target.kind.name != "cuda" or target.host is not None:
        return None
    try:
        return TirKernel(function)
    except NotImplementedError as error:
        warnings.warn(f"samebytes leaves a kernel with a {error} to TileLang", stacklevel=1)
        return None


def is_ours(kernel: TirKernel) -> bool:
    return len(kernel.buffers) > 1 and kernel.has_constant_sizes


def syncs_automatically() -> bool:
    config = tvm.transform.PassContext.current().config
    return not config.get("tl.disable_thread_storage_sync", False)


def synchronised(merged: Any) -> Any:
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
