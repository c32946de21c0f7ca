"""Which bytes of shared memory a statement reads and writes."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any

from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.expressions import (
    THREAD,
    TRUE,
    UNKNOWN,
    WARP,
    WARP_GROUP,
    Term,
    apply,
    constant,
    term_of,
    variable,
)
from samebytes.tir.tilelang.read.nodes import constant_of, key_of, name_of, nodes_in
from samebytes.tir.tilelang.read.versions import IMPLIES_QUEUES, tir

_READ, _WRITE = 1, 2
_ROW_BYTES = 16  # Of a matrix, for `ldmatrix`, `stmatrix` and the tensor cores.
_CHILDREN = ("a", "b", "value", "base", "condition", "true_value", "false_value")


@dataclass(eq=False)
class Allocation:
    """`size` is None if it is no constant. Two share bytes only if both are dynamic and `offset`,
    which a layout gives them, says so."""

    variable: Any
    size: int | None
    bit: int = 0  # In a set of dynamic buffers.
    is_swizzled: bool = False
    offset: int | None = None

    def overlaps(self, other: "Allocation") -> bool:
        if self.offset is None or other.offset is None:
            return self is other
        ends = self.offset + (self.size or 0), other.offset + (other.size or 0)
        return max(self.offset, other.offset) < min(ends)


class Extent(Enum):
    EXACT = auto()
    AT_LEAST = auto()  # It may touch other bytes of the buffer too.
    UNKNOWN = auto()  # It may touch any of them, or none.


@dataclass(eq=False)
class Access:
    """Each thread for which `guard` holds touches `length` bytes from `start` in `buffer`.

    One of a `queue` goes on until it is waited for. The threads of a `team` make it together.
    """

    buffer: Allocation
    is_write: bool
    extent: Extent
    length: int = 0
    find_start: Callable[[], Term] = lambda: UNKNOWN
    find_guard: Callable[[], Term] = lambda: TRUE
    queue: str = ""
    team: int = 1
    is_atomic: bool = False

    @cached_property
    def start(self) -> Term:
        return self.find_start()

    @cached_property
    def guard(self) -> Term:
        return self.find_guard()

    def may_clash_with(self, other: "Access") -> bool:
        is_harmless = not (self.is_write or other.is_write) or (self.is_atomic and other.is_atomic)
        return not is_harmless and self.buffer.overlaps(other.buffer)


@dataclass(frozen=True)
class _Pointer:
    buffer: Allocation
    index: Any
    size: int  # Of an element, and 0 if that is no whole number of bytes.
    count: int | None = 1
    mask: int = _READ | _WRITE

    def start(self, lane: int = 0) -> Term:
        return apply("mul", term_of(self.index, lane), self.size)


class AccessReader:
    """Call it for statements in the order of the program, since descriptors are set up in turn."""

    def __init__(self, buffers: dict[int, Allocation]) -> None:
        self._buffers = buffers
        self._descriptors: dict[int, tuple[Allocation, Callable[[], Term]]] = {}

    def accesses(self, node: Any, inside: list[Any]) -> list[Access]:
        """`inside` are its loads and calls, each after those inside it. Reads come first."""
        found: list[Access] = []
        calls = [(name_of(each), each) for each in inside if isinstance(each, tir.Call)]
        addressed = [key_of(call.args[0]) for name, call in calls if name == "address_of"]
        for each in inside:
            if isinstance(each, tir.BufferLoad) and key_of(each) not in addressed:
                found += self._plain(each, False, partial(_guard, node, each))
        for name, call in calls:
            if not name.startswith(intrinsics.INERT):
                found += self._call(name, call, partial(_guard, node, call))
        if isinstance(node, tir.BufferStore):
            found += self._plain(node, True, lambda: TRUE)
        return found

    def _plain(self, node: Any, is_write: bool, guard: Callable[[], Term]) -> list[Access]:
        if not (pointer := self._element(node)):
            return []
        if not pointer.size or node.predicate is not None:
            return [Access(pointer.buffer, is_write, Extent.UNKNOWN)]
        index, lanes = pointer.index, pointer.index.dtype.lanes
        run = lanes if isinstance(index, tir.Ramp) and constant_of(index.stride) == 1 else 1
        access = partial(Access, pointer.buffer, is_write, Extent.EXACT, run * pointer.size)
        return [access(partial(pointer.start, lane), guard) for lane in range(0, lanes, run)]

    def _element(self, node: Any) -> _Pointer | None:
        view = node.buffer
        if not (buffer := self._buffers.get(key_of(view.data))):
            return None
        is_flat = len(node.indices) == 1 and constant_of(view.elem_offset) == 0
        return _Pointer(buffer, node.indices[0], _bytes_of(view.dtype) if is_flat else 0)

    def _pointer(self, argument: Any) -> _Pointer | None:
        name = name_of(argument)
        if name == "address_of":
            return self._element(argument.args[0])
        if name == "tvm_access_ptr" and (buffer := self._buffers.get(key_of(argument.args[1]))):
            annotation, _, index, count, mask = argument.args
            return _Pointer(
                buffer, index, _bytes_of(annotation.dtype), constant_of(count), int(mask)
            )
        buffer = self._buffers.get(key_of(argument)) if isinstance(argument, tir.Var) else None
        return _Pointer(buffer, 0, 0) if buffer else None

    def _call(self, name: str, call: Any, guard: Callable[[], Term]) -> list[Access]:
        arguments, queue = list(call.args), intrinsics.queue_of(name)
        if name in intrinsics.DESCRIPTORS or name == intrinsics.DESCRIPTOR_STEP:
            return self._describe(name, arguments)
        found = self._operands(arguments, queue) if queue in intrinsics.MULTIPLYING else []
        for pointer in filter(None, map(self._pointer, arguments)):
            if pointer.size and name.startswith(intrinsics.ALL_REDUCE):
                found += _reduction(name, pointer)
            elif pointer.size and (length := _length(name, call, pointer)):
                found.append(_stated(name, arguments, pointer, length, guard))
            else:
                is_write = bool(pointer.mask & _WRITE) or not intrinsics.is_known(name)
                found.append(Access(pointer.buffer, is_write, Extent.UNKNOWN, queue=queue))
        return found

    def _describe(self, name: str, arguments: list[Any]) -> list[Access]:
        key = key_of(arguments[0].buffer.data)
        old = self._descriptors.pop(key, None)
        if name in intrinsics.DESCRIPTORS:
            if (pointer := self._pointer(arguments[1])) and pointer.size:
                self._descriptors[key] = pointer.buffer, pointer.start
        elif old:
            self._descriptors[key] = old[0], partial(_advanced, old[1], arguments[1], 1)
        return []

    def _operands(self, arguments: list[Any], queue: str) -> list[Access]:
        """Each descriptor is followed by an offset. We know only the first row of its tile."""
        found = []
        for argument, offset in pairwise(arguments):
            if isinstance(argument, tir.Var) and key_of(argument) in self._descriptors:
                buffer, base = self._descriptors[key_of(argument)]
                is_group = queue == intrinsics.PRODUCTS
                start = partial(_advanced, base, offset, _ROW_BYTES if is_group else 1)
                found.append(Access(buffer, False, Extent.AT_LEAST, _ROW_BYTES, start, queue=queue))
                found[-1].team = WARP_GROUP if is_group else 1
        return found


def _advanced(base: Callable[[], Term], offset: Any, unit: int) -> Term:
    return apply("add", base(), apply("mul", term_of(offset), unit))


def _bytes_of(dtype: Any) -> int:
    size: int = (
        1 if str(dtype) == "bool" else 0 if dtype.bits % 8 else dtype.bits // 8 * dtype.lanes
    )
    return size


def _length(name: str, call: Any, pointer: _Pointer) -> int | None:
    """How many bytes each thread touches, where we know."""
    if name in ("ptx_ldmatrix", "ptx_stmatrix"):
        return None if "m16n8" in str(getattr(call.args[-1], "value", "")) else _ROW_BYTES
    if name == "ptx_cp_async" and len(call.args) in (3, 4):
        unit = pointer.size if call.op.name.startswith("tl.") and not IMPLIES_QUEUES else 1
        return (constant_of(call.args[2]) or 0) * unit
    if name == "ptx_st_bulk_shared":
        return constant_of(call.args[1])
    if name.startswith("atomic_"):
        return pointer.size * (4 if "x4" in name else 2 if "x2" in name else 1)
    if name.startswith(("tma_load", "tma_store")) and not intrinsics.reaches_other_blocks(name):
        return (pointer.count or 0) * pointer.size
    return None


def _stated(
    name: str, arguments: list[Any], pointer: _Pointer, length: int, guard: Callable[[], Term]
) -> Access:
    is_write = not name.startswith(("ptx_ldmatrix", "tma_store", "atomic_load"))
    access = Access(pointer.buffer, is_write, Extent.EXACT, length, pointer.start, guard)
    access.queue, access.is_atomic = intrinsics.queue_of(name), name.startswith("atomic_")
    if name in ("ptx_ldmatrix", "ptx_stmatrix"):  # Eight lanes name the rows of each matrix.
        access.team = WARP
        lane = apply("floormod", variable(THREAD), WARP)
        access.guard = apply("lt", lane, 8 * int(arguments[1]))
    return access


def _reduction(name: str, workspace: _Pointer) -> list[Access]:
    """After a barrier each thread writes its place, and after another it reads some of another
    warp's. We give only the first lanes' reads, which every version makes."""
    width, scale, first = intrinsics.reduction_shape(name)
    own = apply("sub", variable(THREAD), first)
    accesses = []
    for is_write, place in [(True, own), (False, apply("bitwise_xor", own, width // 2))]:
        accesses.append(Access(workspace.buffer, is_write, Extent.AT_LEAST, workspace.size))
        accesses[-1].start = apply("add", workspace.start(), apply("mul", place, workspace.size))
    accesses[1].guard = apply("lt", apply("floormod", own, WARP), scale)
    return accesses


def _guard(node: Any, target: Any) -> Term:
    """Few statements choose at all, and for the others this saves a walk."""
    choices = nodes_in(node, "Call", "Select", "And", "Or")
    if all(name_of(each) not in ("", "if_then_else") for each in choices):
        return TRUE
    return UNKNOWN if (guard := _guard_within(node, target)) is _NEVER else guard


def _guard_within(node: Any, target: Any) -> Term:
    """When `node` evaluates `target`."""
    if node.same_as(target):
        return TRUE
    guards = []
    for child, condition, is_wanted in _children(node):
        if (inner := _guard_within(child, target)) is not _NEVER:
            taken = TRUE if condition is None else term_of(condition)
            guards.append(apply("and", taken if is_wanted else apply("not", taken), inner))
    return reduce(partial(apply, "or"), guards) if guards else _NEVER


_NEVER = constant(False)


def _children(node: Any) -> list[tuple[Any, Any, bool]]:
    """Each with the condition, if any, that it is evaluated under, and the value that has then."""
    if isinstance(node, (tir.Var, tir.IntImm, tir.FloatImm, tir.StringImm)):
        return []
    if isinstance(node, tir.Select):
        choice = [node.condition, node.true_value, node.false_value]
    else:
        choice = list(node.args) if name_of(node) == "if_then_else" else []
    if choice:
        return [
            (choice[0], None, True),
            (choice[1], choice[0], True),
            (choice[2], choice[0], False),
        ]
    if isinstance(node, (tir.And, tir.Or)):
        return [(node.a, None, True), (node.b, node.a, isinstance(node, tir.And))]
    lists = [each for field in ("args", "indices", "vectors") for each in getattr(node, field, ())]
    single = [getattr(node, field) for field in _CHILDREN if hasattr(node, field)]
    return [(each, None, True) for each in [*lists, *single] if isinstance(each, tir.PrimExpr)]
