"""What TileLang's intrinsics do to shared memory, by their names without a namespace."""

import re
from typing import Any, NamedTuple

from samebytes.tir.tilelang.read.nodes import constant_of
from samebytes.tir.tilelang.read.versions import IMPLIES_QUEUES

# Queues of asynchronous work. The first three are committed in groups, and waited for by count.
COPIES = "cp.async"
STORES = "TMA store"
PRODUCTS = "wgmma"
LOADS = "TMA load"  # It signals an mbarrier, which a kernel must wait for before it reads.
TENSOR_CORE = "tcgen05"  # It signals an mbarrier, and is never read through shared memory.

# By the start of a name, the first that matches.
_QUEUES = {
    "ptx_cp_async_barrier": "",
    "ptx_cp_async_bulk": LOADS,
    "ptx_cp_async": COPIES,
    "tma_load": LOADS,
    "tma_store_arrive": "",
    "tma_store_wait": "",
    "tma_store": "" if IMPLIES_QUEUES else STORES,
    "ptx_wgmma": PRODUCTS,
    "ptx_tcgen05": TENSOR_CORE,
}
COMMITS = {
    "ptx_commit_group": COPIES,
    "tma_store_arrive": STORES,
    "warpgroup_commit_batch": PRODUCTS,
}
WAITS = {
    "ptx_wait_group": COPIES,
    "tma_store_wait": STORES,
    "warpgroup_wait": PRODUCTS,
    "wait_wgmma": PRODUCTS,
}

MULTIPLYING = (PRODUCTS, TENSOR_CORE)

# These are done with a pointer when they return, or keep it only in their first argument.
DESCRIPTORS = ("initialize_wgmma_descriptor", "initialize_tcgen05_descriptor")
DESCRIPTOR_STEP = "increase_descriptor_offset"
ALL_REDUCE = "tl::AllReduce"
SYNCHRONOUS = (
    *"ptx_ldmatrix ptx_stmatrix ptx_st_bulk_shared atomic_ tma_store tl::Cum".split(),
    *(ALL_REDUCE, DESCRIPTOR_STEP, *DESCRIPTORS),
)
OF_TENSOR_MEMORY = ("ptx_init_tensor_memory", "ptx_deallocate_tensor_memory")  # Of its handle.
POINTERS = ("tvm_access_ptr", "address_of", "handle_add_byte_offset")

# All threads of a warp are at one of these together.
CONVERGING = (
    *"sync_warp shfl_ tvm_warp_shuffle warp_reduce ballot any_sync all_sync match_".split(),
    *"__match_ __ballot __any_sync __all_sync".split(),
    *"ptx_mma ptx_ldmatrix ptx_stmatrix ptx_wgmma warpgroup_ __syncwarp __shfl".split(),
    ALL_REDUCE,
)
BLOCK_BARRIERS = ("syncthreads_", "sync_grid", "cluster_sync", "__syncthreads")

# Without an entry in `tl.smem_alignment_map`, their operands need the widest swizzle's alignment.
SWIZZLED = ("tma_load", "tma_store", *DESCRIPTORS)
SWIZZLE_ALIGNMENT = 1024

_PURE = 1  # Among the kinds of effect of TVM's ops.
ELECTION = "tl_shuffle_elect"
JUMPS = ("loop_break", "break_loop", "continue_loop")
RETURNS = ("ret", "thread_return")
EXITS = JUMPS + RETURNS
MBARRIER_SETUP = "ptx_init_barrier_thread_count"
SYNC = "tvm_storage_sync"

# What gives all threads the same, if they give it the same.
ARITHMETIC = ("bitwise_", "shift_", "if_then_else", "likely")
INERT = (*ARITHMETIC, "type_annotation", *POINTERS)


def queue_of(name: str) -> str:
    return next((queue for start, queue in _QUEUES.items() if name.startswith(start)), "")


def is_of_a_product(name: str) -> bool:
    return queue_of(name) in MULTIPLYING or name == "ptx_ldmatrix"


def is_known(name: str) -> bool:
    """Whether its pointers say truly if it reads or writes."""
    return bool(queue_of(name)) or name.startswith(SYNCHRONOUS)


def reduction_shape(name: str) -> tuple[int, int, int]:
    """How many threads an `ALL_REDUCE` spans, the stride of those that it joins, and the first."""
    width, scale, first = [*map(int, re.findall(r", *(\d+)", name)), 0][:3]
    return width, scale, first


def reduction_batch(name: str) -> tuple[int, int]:
    """How many values it reduces at once, and the elements of workspace that each has."""
    match = re.search(r"(\d+), *(\d+)>::run_batch", name)
    return (int(match[1]), int(match[2])) if match else (1, 0)


class Lines(NamedTuple):
    """Those that a scan runs along. `stride` and `step` are in elements."""

    number: int
    stride: int
    length: int
    step: int
    warps: int
    first_thread: int


def scanned_lines(name: str, arguments: list[Any], position: int) -> Lines | None:
    """Of the source or the destination, by its `position`, if `name` is that of a scan."""
    match = re.fullmatch(r"tl::Cum(?:Sum|Max)([12])D<(.*)>::run", name)
    sizes = [constant_of(each) or 0 for each in arguments[3:]] if match else []
    if not (match and sizes and all(sizes)):
        return None
    threads, *numbers = map(int, re.findall(r"\d+", match[2]))
    if match[1] == "1":
        return Lines(1, 0, sizes[0], 1, 1, [*numbers, 0][0])
    axis, first = [*numbers, 0, 0][:2]
    height, width = sizes[:2]
    pitch = sizes[1 + position] if len(sizes) == 4 else width
    if axis == 1:
        return Lines(height, pitch, width, 1, threads // 32, first)
    return Lines(width, 1, height, pitch, threads // 32, first)


def reduction_threads(name: str) -> int | None:
    """How many threads meet at the barriers of an `ALL_REDUCE`, if not the whole block."""
    match = re.search(r"NamedBarrier<(\d+)>|(\d+)>::run_hopper", name)
    return int(match[1] or match[2]) if match else None


def is_barrier(name: str) -> bool:
    is_wide_reduction = name.startswith(ALL_REDUCE) and reduction_shape(name)[0] > 32
    return name == SYNC or name.startswith(BLOCK_BARRIERS) or is_wide_reduction


def is_handshake(name: str) -> bool:
    """Whether some threads may wait for others here, or be waited for."""
    is_setup = name in (MBARRIER_SETUP, "ptx_fence_barrier_init", "get_mbarrier")
    signals = queue_of(name) == LOADS or name == "tcgen05_mma_arrive"
    return signals or ("barrier" in name and not is_setup)


def is_foreign(operator: str, name: str) -> bool:
    """Whether it calls a function of the user's, in which anything may happen."""
    return operator.endswith(".call_extern") and not name.startswith(("tl::", "__", *SYNCHRONOUS))


def is_function_of_arguments(name: str, call: Any) -> bool:
    """Whether two threads that give it the same get the same."""
    effect = call.op.get_attr("TCallEffectKind") if hasattr(call.op, "get_attr") else None
    is_pure = effect is not None and int(effect) <= _PURE
    return name.startswith(INERT) or (is_pure and not name.startswith(("get_", *CONVERGING)))


def reaches_other_blocks(name: str) -> bool:
    return "cluster" in name or "multicast" in name
