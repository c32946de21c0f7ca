"""What Triton's ops and types are, as far as races go."""

import re
from dataclasses import dataclass
from functools import lru_cache

from samebytes.ir import syntax, walk
from samebytes.ir.core import Operation, Value

_SHAPED = re.compile(r"(?:tensor|!tt\.tensordesc|!ttg\.memdesc)<((?:\d+x)*)([^,]*?)(?:, |>$)")
_BITS = re.compile(r"[a-z]+(\d+)")
_POINTER, _POINTER_BYTES = "!tt.ptr<", 8


@dataclass(frozen=True)
class MemoryOp:
    """It touches global memory through its operand `pointer`, plus any `offsets`. A write has its
    operand `value`. An asynchronous one has a `queue`, and one that `is_bulk` has a descriptor."""

    is_write: bool
    pointer: int = 0
    offsets: int | None = None
    value: int | None = None
    is_atomic: bool = False
    queue: str = ""
    is_bulk: bool = False


COPIES, BULK_LOADS, BULK_STORES = "copies", "bulk loads", "bulk stores"

MEMORY_OPS = {
    "tt.load": MemoryOp(False),
    "tt.store": MemoryOp(True, value=1),
    "tt.atomic_load": MemoryOp(False, is_atomic=True),
    "tt.atomic_poll": MemoryOp(False, is_atomic=True),
    "tt.atomic_store": MemoryOp(True, is_atomic=True),
    "tt.atomic_rmw": MemoryOp(True, is_atomic=True),
    "tt.atomic_cas": MemoryOp(True, is_atomic=True),
    "ttg.async_copy_global_to_local": MemoryOp(False, queue=COPIES),
    "ttng.async_tma_copy_global_to_local": MemoryOp(False, queue=BULK_LOADS, is_bulk=True),
    "ttng.async_tma_gather": MemoryOp(False, queue=BULK_LOADS, is_bulk=True),
    "ttng.async_tma_copy_local_to_global": MemoryOp(True, queue=BULK_STORES, is_bulk=True),
    "ttng.async_tma_scatter": MemoryOp(True, queue=BULK_STORES, is_bulk=True),
    "ttng.async_tma_reduce": MemoryOp(True, is_atomic=True, queue=BULK_STORES, is_bulk=True),
    "amdg.buffer_load": MemoryOp(False, offsets=1),
    "amdg.buffer_store": MemoryOp(True, pointer=1, offsets=2, value=0),
    "amdg.buffer_atomic_rmw": MemoryOp(True, offsets=1, is_atomic=True),
    "amdg.buffer_atomic_cas": MemoryOp(True, offsets=1, is_atomic=True),
    "amdg.buffer_load_to_local": MemoryOp(False, pointer=1, offsets=2, queue=COPIES),
}

LOADS = frozenset(["tt.load", "amdg.buffer_load"])
CONTROL = frozenset(
    """scf.for scf.while scf.if scf.yield scf.condition cf.br cf.cond_br tt.call
    tt.return""".split()
)
CONVERSIONS = frozenset(["ttg.convert_layout", "amdg.in_thread_transpose"])
EXCHANGES = CONVERSIONS | {"tt.reduce", "tt.scan", "tt.gather", "tt.histogram", "tt.dot"}
SPREADING = frozenset(["tt.splat", "tt.broadcast"])

_ELEMENTWISE = frozenset(
    """tt.addptr tt.bitcast tt.clampf tt.fp_to_fp tt.int_to_ptr tt.mulhiui tt.precise_divf
    tt.precise_sqrt tt.ptr_to_int""".split()
)
_WITHIN_A_THREAD = SPREADING | set(
    """tt.cat tt.expand_dims tt.get_num_programs tt.get_program_id tt.join tt.make_range
    tt.map_elementwise tt.reshape tt.split tt.trans tt.unsplat ub.poison llvm.intr.assume""".split()
)
_OF_DESCRIPTORS = ("ttng.tensormap_", "ttng.reinterpret_tensor_descriptor")
_THREAD_NUMBERS = re.compile(r"%(?:tid|laneid|warpid)|mbcnt|warp_id|thread_id|workitem")


def name_of(op: Operation) -> str:
    return op.signature.name


def is_elementwise(op: Operation) -> bool:
    """Each element of its result is a function of the operands' at the same index."""
    if name_of(op) == "tt.extern_elementwise":
        return op.signature.attribute("pure") == "true"
    return name_of(op) in _ELEMENTWISE or name_of(op).startswith(("arith.", "math."))


def is_within_a_thread(op: Operation) -> bool:
    return is_elementwise(op) or (name_of(op) in _WITHIN_A_THREAD and not hides_accesses(op))


def is_up_to_data(op: Operation) -> bool:
    """Whether its result can be anything: by the inputs, or by what other programs write."""
    if name_of(op) in MEMORY_OPS:
        return MEMORY_OPS[name_of(op)].is_atomic or op.signature.attribute("isVolatile") == "true"
    return name_of(op) == "arith.cmpf"


def hides_accesses(op: Operation) -> bool:
    """Whether it applies a function to its elements that touches memory."""
    if not op.regions or name_of(op) not in ("tt.map_elementwise", "tt.reduce", "tt.scan"):
        return False
    inner = [each for each in walk.all_ops(op) if each is not op]
    return any(
        name_of(e) in MEMORY_OPS or name_of(e) == "tt.call" or may_touch_anything(e) for e in inner
    )


def may_touch_anything(op: Operation) -> bool:
    """Whether it is given a pointer, and we do not know what it does with it."""
    name = name_of(op)
    if hides_accesses(op):
        return True
    if name in MEMORY_OPS or name in CONTROL or name in EXCHANGES or is_within_a_thread(op):
        return False
    if name.startswith((*_OF_DESCRIPTORS, "ttg.local_", "ttg.warp_", "tt.print")):
        return False
    is_code = "inline_asm" in name or name == "tt.extern_elementwise"
    takes_address = is_code and "[" in (op.signature.attribute("asm_string") or "")
    return takes_address or any(map(points_somewhere, op.operands))


def tells_threads_apart(op: Operation) -> bool:
    return bool(_THREAD_NUMBERS.search(name_of(op) + (op.signature.attribute("asm_string") or "")))


def tile_type_of(op: Operation) -> str:
    """Its shape and layout are those of what a memory op touches."""
    memory = MEMORY_OPS[name_of(op)]
    return op.operands[memory.pointer if memory.offsets is None else memory.offsets].type


def mask_of(op: Operation) -> Value | None:
    """No memory op has another operand of booleans."""
    return next((each for each in op.operands if element_of(each.type) == "i1"), None)


@lru_cache(4096)
def shape_of(type: str) -> tuple[int, ...]:
    match = _SHAPED.match(type)
    return tuple(map(int, match[1].split("x")[:-1])) if match else ()


@lru_cache(4096)
def element_of(type: str) -> str:
    if not _SHAPED.match(type):
        return type
    return syntax.split_list(type[type.index("<") :])[0].lstrip("0123456789x")


def points_somewhere(value: Value) -> bool:
    return value.type.startswith("!tt.tensordesc") or element_of(value.type).startswith(_POINTER)


def integer_bits(type: str) -> int:
    """0 unless its elements are integers."""
    element = element_of(type)
    return int(element[1:]) if re.fullmatch(r"i\d+", element) else 64 if element == "index" else 0


@lru_cache(4096)
def bytes_pointed_at(type: str) -> int:
    element = element_of(type)
    if not type.startswith("!tt.tensordesc"):
        element = element.removeprefix(_POINTER)
    bits = _BITS.match(element)
    return max(1, int(bits[1]) // 8) if bits else _POINTER_BYTES
