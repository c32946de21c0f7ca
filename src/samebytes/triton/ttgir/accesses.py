"""What each memory op touches."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

from samebytes.ir.attributes import operand_segments
from samebytes.ir.core import Operation, Value
from samebytes.races.kernels import Origin
from samebytes.races.terms import (
    TRUE,
    UNKNOWN,
    Term,
    all_of,
    any_of,
    apply,
    constant,
    sum_of,
    variable,
)
from samebytes.races.tiles.description import Tile, TileAccess, Turn, axis_key
from samebytes.triton.ttgir import pipelines
from samebytes.triton.ttgir.elements import Elements, Targets
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.inputs import Inputs
from samebytes.triton.ttgir.launches import Launch
from samebytes.triton.ttgir.layouts import spread_of, undivided
from samebytes.triton.ttgir.ops import (
    LOADS,
    MEMORY_OPS,
    MemoryOp,
    bytes_pointed_at,
    mask_of,
    may_touch_anything,
    name_of,
    shape_of,
    tile_type_of,
)
from samebytes.triton.ttgir.pointers import Pointers, Root
from samebytes.triton.ttgir.rearranging import Index
from samebytes.triton.ttgir.stored_values import deciding_terms
from samebytes.triton.ttgir.uses import Uses

_ANYWHERE = "a pointer that is made from data"
_ANY_WRITE = MemoryOp(is_write=True)


class Accesses:
    """`ops` has the op of each access that has been made."""

    def __init__(self, kernel: Ttgir, launch: Launch, inputs: Inputs, uses: Uses) -> None:
        self.elements = Elements(kernel, inputs, self._unchanged)
        self.ops: dict[TileAccess, Operation] = {}
        self._kernel = kernel
        self._launch = launch
        self._inputs = inputs
        self._uses = uses
        self._targets = Targets(self.elements)
        pointers = self._pointers = Pointers(kernel)
        touching = [e for e in kernel.ops if name_of(e) in MEMORY_OPS or may_touch_anything(e)]
        self._roots = {op: pointers.touched_by(op) for op in touching}
        self._named = list(dict.fromkeys(r for each in self._roots.values() for r in each if r))
        self._first_writes: dict[str, int] = {}
        self._read: set[str] = set()
        self._copy_of: dict[TileAccess, pipelines.Copy] = {}
        for op in reversed(touching):
            buffers = [self._placed(into)[0] for _, into in self._ways(op)]
            if MEMORY_OPS.get(name_of(op), _ANY_WRITE).is_write:
                self._first_writes |= dict.fromkeys(buffers, kernel.order[op])
            else:
                self._read.update(buffers)

    def of(self, op: Operation, queue: str = "") -> list[TileAccess]:
        """One for each buffer that it may touch and that something writes, and for each access of
        the author's that it stands for."""
        return [
            self._access(op, root, into, queue, copy)
            for root, into in self._ways(op)
            if self._placed(into)[0] in self._first_writes
            for copy in self._roles(op, into)
        ]

    def _roles(self, op: Operation, into: Root) -> Sequence[pipelines.Copy | None]:
        is_read = self._placed(into)[0] in self._read
        return self._copies[op] if is_read and op in self._copies else [None]

    def _access(
        self, op: Operation, root: Root, into: Root, queue: str, copy: pipelines.Copy | None
    ) -> TileAccess:
        memory = MEMORY_OPS.get(name_of(op), _ANY_WRITE)
        access = TileAccess(
            Origin(partial(self._kernel.place, copy.model if copy else op)),
            self._placed(into)[0],
            self._name(root),
            self._placed(into)[1],
            1 if memory is _ANY_WRITE else bytes_pointed_at(op.operands[memory.pointer].type),
            memory.is_write,
            memory.is_atomic,
            cache(partial(self._tile, op, root, into)),
            cache(partial(self._stored, op)),
            queue or memory.queue,
            memory.is_bulk,
            partial(self._turn, copy),
        )
        self.ops[access] = op
        if copy:
            self._copy_of[access] = copy
        return access

    def is_update(self, read: TileAccess, write: TileAccess) -> bool:
        return bool(read.queue) or self._uses.is_update(self.ops[read], self.ops[write])

    def comes_first(self, write: TileAccess, read: TileAccess) -> bool | None:
        return pipelines.is_written_before(self._kernel, self._copy_of[write], self._copy_of[read])

    def may_hide_moved_loads(self) -> bool:
        """Without lines, we cannot tell which trip a load is of."""
        ops = list(self.ops.values())
        loads = [op for each, op in self.ops.items() if not each.is_write]
        if not loads or any(map(self._kernel.has_line, ops)):
            return False
        return pipelines.may_be_pipelined(self._kernel, loads)

    def _ways(self, op: Operation) -> list[tuple[Root, Root]]:
        """Each argument that its pointer may come from, with one into whose tensor it may point."""
        roots = self._roots.get(op, [])
        return [(r, r) for r in roots] + [(None, e) for e in self._named if None in roots]

    def _name(self, root: Root) -> str:
        return self._kernel.argument_name(root) if root else _ANYWHERE

    def _placed(self, root: Root) -> tuple[str, int]:
        """Its buffer, and where in that it points."""
        return self._launch.pointers.get(self._name(root), (self._name(root), 0))

    def _unchanged(self, load: Operation) -> Value | None:
        kernel, (root, *others) = self._kernel, self._roots[load]
        end = kernel.ends[[load, *kernel.loops_around(load)][-1]]
        is_written = self._first_writes.get(self._placed(root)[0], end) < end
        return None if others or is_written else root

    def _tile(self, op: Operation, root: Root, into: Root) -> Tile:
        memory = MEMORY_OPS.get(name_of(op))
        if memory is None:
            return Tile(spread_of("", self._kernel), UNKNOWN, UNKNOWN, 0)
        pointer = op.operands[memory.pointer]
        if memory.is_bulk:
            spread, idle = undivided(self._bulk_shape(op)), 0
            address, guard = self._through_descriptor(op, _index(spread.rank))
        else:
            spread, idle = spread_of(tile_type_of(op), self._kernel), self._uses.idle_threads(op)
            address, guard = self.elements.address(op, _index(spread.rank)), TRUE
        index = _index(spread.rank)
        if mask := mask_of(op):
            guard = apply("and", guard, self.elements.at(mask, index))
        if name_of(op) in LOADS:
            guard = apply("and", guard, self._is_used(op, index))
        if len(self._roots[op]) > 1:
            number = self._kernel.arguments.index(root) if root else -1
            guard = apply("and", guard, apply("eq", self._targets.at(pointer, index), number))
        if into and root is None:
            address = apply("sub", address, self._inputs.unknown(into, (), "address"))
        return Tile(spread, apply("add", address, self._placed(into)[1]), guard, idle)

    def _is_used(self, load: Operation, index: Index) -> Term:
        """An element that a mask throws away may be stale. If in doubt, it is used."""

        def holds(mask: Value, wanted: bool) -> Term:
            term = self.elements.at(mask, index)
            if self._inputs.has_unknowns(term):
                return TRUE
            return term if wanted else apply("not", term)

        ways = self._uses.conditions_of_use(load)
        return any_of([all_of([holds(*each) for each in way]) for way in ways]) if ways else TRUE

    def _bulk_shape(self, op: Operation) -> tuple[int, ...]:
        shape, rows = shape_of(op.operands[0].type), shape_of(op.operands[1].type)
        return (*rows, *shape[len(rows) :])

    def _through_descriptor(self, op: Operation, index: Index) -> tuple[Term, Term]:
        """An address, and whether it is within the tensor."""
        descriptor, at, rank = op.operands[0], self.elements.at, len(index)
        length, arguments = bytes_pointed_at(descriptor.type), self._kernel.arguments
        if creation := self._pointers.creation_of(descriptor):
            base, start = at(creation.operands[1]), sum(operand_segments(creation)[:3])
            extents = [at(each) for each in creation.operands[start : start + rank]][::-1]
            strides = [at(each) for each in creation.operands[start + rank : start + 2 * rank - 1]]
            strides = [*strides[::-1], constant(length)]
        elif descriptor in arguments and descriptor.type.startswith("!tt.tensordesc<"):
            numbers = [
                at(each) for each in arguments[arguments.index(descriptor) + 1 :][: 2 * rank]
            ]
            base, extents = at(descriptor), numbers[:rank]
            strides = [*[apply("mul", each, length) for each in numbers[rank:-1]], constant(length)]
        else:
            return UNKNOWN, UNKNOWN
        places = [
            at(start, (each,)) if shape_of(start.type) else apply("add", at(start), each)
            for start, each in zip(op.operands[1:], index, strict=False)
        ]
        bounds = [apply("ge", each, 0) for each in places]
        bounds += [apply("lt", *each) for each in zip(places, extents, strict=True)]
        steps = [apply("mul", *each) for each in zip(places, strides, strict=True)]
        return sum_of([base, *steps]), all_of(bounds)

    def _stored(self, op: Operation) -> list[Term]:
        memory = MEMORY_OPS.get(name_of(op), _ANY_WRITE)
        if memory.value is None:
            return [UNKNOWN]
        value = op.operands[memory.value]
        index = _index(len(shape_of(value.type)))
        return deciding_terms(value, index, self.elements, self._inputs)

    @cached_property
    def _copies(self) -> dict[Operation, list[pipelines.Copy]]:
        return pipelines.copies_in(self._kernel)

    def _turn(self, copy: pipelines.Copy | None) -> Turn | None:
        if copy is None:
            return None
        trip = constant(copy.number)
        if copy.part == pipelines.WITHIN:
            trip = apply("add", self._inputs.trip(copy.loop), copy.ahead)
        elif copy.part == pipelines.AFTER:
            trip = apply("add", self.elements.count(copy.loop), trip)
        return Turn(self._inputs.key(copy.loop), trip, copy.ahead)


@cache
def _index(rank: int) -> Index:
    """The same terms each time, so that what is known at them is found again."""
    return (*_index(rank - 1), variable(axis_key(rank - 1))) if rank else ()
