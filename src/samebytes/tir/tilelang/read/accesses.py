"""Which bytes of shared memory a statement reads and writes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any

from samebytes.races.findings import WARP
from samebytes.races.footprints import Repeats
from samebytes.races.kernels import Buffer, Extent
from samebytes.races.terms import THREAD, TRUE, UNKNOWN, ZERO, Term, apply, constant, variable
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.expressions import WARP_GROUP, term_of
from samebytes.tir.tilelang.read.nodes import (
    constant_of,
    key_of,
    name_of,
    nodes_in,
    operands_of,
    scope_of,
)
from samebytes.tir.tilelang.read.operand_tiles import Descriptor, tile_of
from samebytes.tir.tilelang.read.versions import IMPLIES_QUEUES, tir

_READ, _WRITE = 1, 2
_HANDLE_BYTES = 4
_ROW_BYTES = 16  # Of a matrix, for `ldmatrix`, `stmatrix` and the tensor cores.


@dataclass(eq=False)
class Allocation(Buffer):
    """Only a dynamic one has a `bit` in a set of buffers, and gets an offset from a layout."""

    variable: Any = None
    bit: int = 0
    is_swizzled: bool = False


@dataclass(frozen=True)
class Cover:
    """All that an access may touch: `length` bytes from each `start`, in place of its own."""

    start: Term
    length: int


@dataclass(eq=False)
class Access:
    """Each thread for which `guard` holds touches `length` bytes from `start` in `buffer`, and
    again at each of `repeats`.

    One of a `queue` goes on until it is waited for. The threads of a `team` make it together. If it
    touches `AT_LEAST` those bytes, it may have a `cover`.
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
    repeats: Repeats = ()
    find_cover: Callable[[Term], Cover | None] = lambda _: None

    @cached_property
    def start(self) -> Term:
        return self.find_start()

    @cached_property
    def guard(self) -> Term:
        return self.find_guard()

    @cached_property
    def cover(self) -> Cover | None:
        if self.extent is Extent.EXACT:
            return Cover(self.start, self.length)
        return self.find_cover(self.start)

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
    shift: Any = 0  # In bytes.

    def start(self, lane: int = 0) -> Term:
        return apply("add", apply("mul", term_of(self.index, lane), self.size), term_of(self.shift))


class AccessReader:
    """Call it for statements in the order of the program, since descriptors are set up in turn."""

    def __init__(self, buffers: dict[int, Allocation]) -> None:
        self._buffers = buffers
        self._descriptors: dict[int, tuple[Allocation, Callable[[], Term], Descriptor | None]] = {}

    def accesses(self, node: Any, inside: list[Any]) -> list[Access]:
        """`inside` are its loads and calls, each after those inside it. Reads come first."""
        found: list[Access] = []
        calls = [(name_of(each), each) for each in inside if isinstance(each, tir.Call)]
        addressed = [key_of(call.args[0]) for name, call in calls if name == "address_of"]
        for each in inside:
            if isinstance(each, tir.BufferLoad) and key_of(each) not in addressed:
                found += self._plain(each, False, partial(guard_of, node, each))
        for name, call in calls:
            if not name.startswith(intrinsics.INERT):
                found += self._call(name, call, partial(guard_of, node, call))
        if isinstance(node, tir.BufferStore):
            found += self._plain(node, True, lambda: TRUE)
        return found

    def _plain(self, node: Any, is_write: bool, guard: Callable[[], Term]) -> list[Access]:
        if not (pointer := self._element(node)):
            return []
        index, lanes = pointer.index, pointer.index.dtype.lanes
        run = lanes if isinstance(index, tir.Ramp) and constant_of(index.stride) == 1 else 1
        if node.buffer.dtype.bits * node.buffer.dtype.lanes == 4 and not run % 2:  # Two to a byte.
            pointer, lanes, run = _Pointer(pointer.buffer, index.base // 2, 1), run // 2, run // 2
        if not pointer.size or node.predicate is not None:
            return [Access(pointer.buffer, is_write, Extent.UNKNOWN)]
        access = partial(Access, pointer.buffer, is_write, Extent.EXACT, run * pointer.size)
        return [access(partial(pointer.start, lane), guard) for lane in range(0, lanes, run)]

    def _element(self, node: Any) -> _Pointer | None:
        view = node.buffer
        if not (buffer := self._buffers.get(key_of(view.data))):
            return None
        is_flat = len(node.indices) == 1 and constant_of(view.elem_offset) == 0
        return _Pointer(buffer, node.indices[0], _bytes_of(view.dtype) if is_flat else 0)

    def pointer(self, argument: Any) -> _Pointer | None:
        name = name_of(argument)
        if name == "address_of":
            return self._element(argument.args[0])
        if name == "handle_add_byte_offset" and (base := self.pointer(argument.args[0])):
            return replace(base, shift=base.shift + argument.args[1], count=None)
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
        found = self._operands(name, arguments) if queue in intrinsics.MULTIPLYING else []
        for position, pointer in enumerate(map(self.pointer, arguments)):
            if pointer is None:
                continue
            if "tcgen05" in name and pointer.buffer.size == _HANDLE_BYTES:  # Of tensor memory.
                found.append(
                    Access(pointer.buffer, False, Extent.EXACT, _HANDLE_BYTES, lambda: ZERO)
                )
            elif pointer.size and name.startswith(intrinsics.ALL_REDUCE):
                found += _reduction(name, pointer)
            elif pointer.size and (lines := intrinsics.scanned_lines(name, arguments, position)):
                found += _scan(lines, pointer, is_write=position == 2)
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
            if (pointer := self.pointer(arguments[1])) and pointer.size:
                self._descriptors[key] = (
                    pointer.buffer,
                    pointer.start,
                    Descriptor.of(name, arguments),
                )
        elif old:
            self._descriptors[key] = old[0], partial(_advanced, old[1], arguments[1], 1), old[2]
        return []

    def _operands(self, name: str, arguments: list[Any]) -> list[Access]:
        """Each descriptor is followed by an offset. The first lane of a warp stands for it."""
        places = [
            (self._descriptors.get(key_of(argument)), offset)
            for argument, offset in pairwise(arguments)
            if isinstance(argument, tir.Var) and "descriptor" in scope_of(argument)
        ]
        queue, found = intrinsics.queue_of(name), []
        is_group = queue == intrinsics.PRODUCTS
        for number, (known, offset) in enumerate(places, 1):
            if known is None:  # The kernel's reader gives it unknown bytes.
                continue
            buffer, base, descriptor = known
            start = partial(_advanced, base, offset, _ROW_BYTES if is_group else 1)
            found.append(access := Access(buffer, False, Extent.AT_LEAST, _ROW_BYTES, start))
            access.queue, access.team, access.guard = (
                queue,
                WARP_GROUP if is_group else 1,
                FIRST_LANE,
            )
            if descriptor and (tile := tile_of(name, arguments, descriptor, number == len(places))):
                access.repeats = tile
                access.find_cover = partial(_atom, descriptor.row_bytes)
        return found


FIRST_LANE = apply("eq", apply("floormod", variable(THREAD), WARP), 0)


def _atom(row_bytes: int, start: Term) -> Cover:
    """The eight rows that the first is among. Swizzling moves bytes only within each."""
    return Cover(apply("mul", apply("floordiv", start, row_bytes), row_bytes), 8 * row_bytes)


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
    if name in intrinsics.OF_TENSOR_MEMORY:
        return pointer.size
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
    is_write = not name.startswith(("ptx_ldmatrix", "tma_store", "atomic_load", "ptx_deallocate"))
    access = Access(pointer.buffer, is_write, Extent.EXACT, length, pointer.start, guard)
    access.queue, access.is_atomic = intrinsics.queue_of(name), name.startswith("atomic_")
    if name in ("ptx_ldmatrix", "ptx_stmatrix"):  # Eight lanes name the rows of each matrix.
        access.team = WARP
        lane = apply("floormod", variable(THREAD), WARP)
        access.guard = apply("lt", lane, 8 * int(arguments[1]))
    elif name in intrinsics.OF_TENSOR_MEMORY:
        access.team, access.guard = WARP, FIRST_LANE
    return access


def _reduction(name: str, workspace: _Pointer) -> list[Access]:
    """After a barrier each thread writes its place, and after another it reads some of those that
    it is joined with. The first lanes' reads are those that every version makes."""
    (width, scale, first), size = intrinsics.reduction_shape(name), workspace.size
    batch, stride = intrinsics.reduction_batch(name)
    own = apply("sub", variable(THREAD), first)

    def at(place: Term) -> Term:
        return apply("add", workspace.start(), apply("mul", place, size))

    access = partial(Access, workspace.buffer, length=size, repeats=((batch, stride * size),))
    write = access(True, Extent.EXACT, find_start=lambda: at(own))
    read = access(
        False, Extent.AT_LEAST, find_start=lambda: at(apply("bitwise_xor", own, width // 2))
    )
    read.guard = apply("lt", apply("floormod", own, WARP), scale)
    joined = at(apply("mul", apply("floordiv", own, width), width))
    read.find_cover = lambda _: Cover(joined, width * size)
    return [write, read]


def _scan(lines: intrinsics.Lines, pointer: _Pointer, is_write: bool) -> list[Access]:
    """Warps take the lines in turn, and lanes the elements of a line."""
    own, size, found = apply("sub", variable(THREAD), lines.first_thread), pointer.size, []
    warp, lane = apply("floordiv", own, WARP), apply("floormod", own, WARP)
    for line, rounds, warps in _turns(lines.number, lines.warps):
        for element, segments, lanes in _turns(lines.length, WARP):
            along = apply("mul", apply("add", lane, element), lines.step * size)
            across = apply("mul", apply("add", warp, line), lines.stride * size)
            found.append(access := Access(pointer.buffer, is_write, Extent.EXACT, size))
            access.start = apply("add", pointer.start(), apply("add", along, across))
            access.guard = apply("and", apply("lt", warp, warps), apply("lt", lane, lanes))
            access.repeats = (
                (rounds, lines.warps * lines.stride * size),
                (segments, WARP * lines.step * size),
            )
    return found


def _turns(count: int, takers: int) -> list[tuple[int, int, int]]:
    """For the full turns and then the rest: the first item, the turns, and the takers."""
    full, rest = divmod(count, takers)
    return [each for each in [(0, full, takers), (count - rest, 1, rest)] if each[1] and each[2]]


def guard_of(node: Any, target: Any) -> Term:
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
    return [(each, None, True) for each in operands_of(node)]
