"""Control flow through regions: where it may go, and which values it takes there.

As in MLIR, control goes to a *successor* of an op with regions, which is the entry of one of them
or the op's results. It gets there from the op itself, or from an op inside:

- A *construct* is left through exits, at any depth. Each edge has operands of its own.
- Any other op is left through the terminators of its regions. All edges from one op forward the
  same operands, which ties their successors together.

Either way, the forwarded operands are an op's last ones.
"""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.attributes import operand_segments, set_operand_segments
from samebytes.ir.building import retype
from samebytes.ir.control.cfg import set_forwarded_counts
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures


class ExitError(Exception):
    def __init__(self, op: Operation, message: str) -> None:
        super().__init__(message)
        self.op = op


@final
class Successor:
    """`inputs` are the results or block arguments that `edges` give values to, so not an induction
    variable. It `is_entry` of a region, or else comes after one. `tied` are the successors, this
    one among them, whose inputs correspond by position."""

    def __init__(
        self, region_op: Operation, values: list[Value], start: int = 0, is_entry: bool = False
    ) -> None:
        self.region_op = region_op
        self.inputs = values[start:] if start else values.copy()
        self.is_entry = is_entry
        self.edges: list[Edge] = []
        self.tied: list[Successor] = [self]
        self._values = values
        self._start = start

    def types(self) -> list[str]:
        return _types(self.inputs)

    def keep(self, positions: list[int]) -> None:
        """Keep these inputs, in this order, here and in the tied successors."""
        for successor in self.tied:
            successor.inputs = [successor.inputs[each] for each in positions]
            for edge in successor.edges:
                edge.values = [edge.values[each] for each in positions]

    def commit(self) -> None:
        if self.inputs or len(self._values) > self._start:
            self._values[self._start :] = self.inputs

    def release(self) -> None:
        """Break its cycles, so that it is freed with no collector."""
        self.edges.clear()
        self.tied.clear()


@final
class Edge:
    """Without `owns_operands`, its values are another edge's, or its region's arguments."""

    def __init__(
        self, op: Operation, successor: Successor, values: list[Value], owns_operands: bool
    ) -> None:
        self.op = op
        self.successor = successor
        self.values = values
        self.owns_operands = owns_operands


@final
class _Open:
    """An op that the walk is inside, in its region `index`."""

    def __init__(self, successors: list[Successor]) -> None:
        self.successors = successors
        self.index = 0


@final
class RegionFlow:
    """The flow within one unit. The IR sees no change to it before `commit`.

    `of[op]` has a successor for each region, and then one for the results. An op is missing if it
    has no such facts, or does not fit them: a malformed construct alone is an `ExitError`.
    `successors` are in the order in which control can first get to them. `edges[op]` lead from
    `op`, and `own[op]` are its operands that they do not forward.
    """

    def __init__(self, root: Operation, only_constructs: bool = False) -> None:
        self.successors: list[Successor] = []
        self.of: dict[Operation, list[Successor]] = {}
        self.edges: dict[Operation, list[Edge]] = {}
        self.own: dict[Operation, list[Value]] = {}
        self._only_constructs = only_constructs
        self._innermost: dict[str, _Open | None] = {}  # By the name of its op.
        walk.run(self._visit(root))

    def commit(self, signatures: Signatures) -> None:
        for successor in self.successors:
            successor.commit()
        for op, edges in self.edges.items():
            set_operands(op, self.own[op], edges, signatures)

    def release(self) -> None:
        for successor in self.successors:
            successor.release()

    def _visit(self, region_op: Operation) -> walk.Task:
        name = region_op.signature.name
        outer, here = self._innermost.get(name), _Open(self._add_op(region_op))
        self._innermost[name] = here
        for region in region_op.regions:
            if here.successors:
                self.successors.append(here.successors[here.index])
            for block in region.blocks:
                for op in block.operations:
                    control = op.signature.facts.control
                    if control.exits:
                        self._add_edges(op, [self._target(op, each) for each in control.exits])
                    elif control.construct or (op.regions and not op.signature.is_unit):
                        yield self._visit(op)
            here.index += 1
        self._innermost[name] = outer
        if here.successors:
            self.successors.append(here.successors[-1])

    def _add_op(self, op: Operation) -> list[Successor]:
        """Return its successors, if they are known."""
        control = op.signature.facts.control
        if not control.construct:
            if control.enters and not self._only_constructs:
                self._add_terminated(op)
            return self.of.get(op, [])
        if not op.regions or any(len(region.blocks) != 1 for region in op.regions):
            raise ExitError(op, "needs regions of one block each")
        successors = self.of[op] = _successors(op)
        self._add_edges(op, _named(control.enters, successors, -1))
        return successors

    def _target(self, op: Operation, exit: list[str]) -> Successor:
        name, place = exit[0], exit[1]
        around = self._innermost.get(name)
        if around is None:
            raise ExitError(op, f"is in no '{name}'")
        if place == "next" and around.index + 2 == len(around.successors):
            raise ExitError(op, f"is in the last region of its '{name}'")
        return around.successors[_position(place, around.index)]

    def _add_edges(self, op: Operation, targets: list[Successor]) -> None:
        operands, start = op.operands, len(op.operands)
        for target in targets:
            start -= len(target.inputs)
        if start < 0:
            raise ExitError(op, "carries too few values")
        self.own[op] = _part(operands, 0, start)
        edges: list[Edge] = []
        for target in targets:
            edges.append(edge := Edge(op, target, _part(operands, start, len(target.inputs)), True))
            target.edges.append(edge)
            start += len(target.inputs)
        self.edges[op] = edges

    def _add_terminated(self, op: Operation) -> None:
        control, successors = op.signature.facts.control, _successors(op)
        edges = _tied_edges(op, _named(control.enters, successors, -1), None)
        for index, region in enumerate(op.regions):
            places = control.leads_to[min(index, len(control.leads_to) - 1)]
            source = successors[0] if control.keeps_arguments and not index else None
            for block in region.blocks:
                if not block.successors():
                    if not block.operations or not _ends_region(block.operations[-1], op):
                        return
                    targets = _named(places, successors, index)
                    edges += _tied_edges(block.operations[-1], targets, source)
        if edges and all(_types(edge.values) == edge.successor.types() for edge in edges):
            self.of[op] = successors
            for edge in edges:
                forwarded = len(edge.values) if edge.owns_operands else 0
                self.own.setdefault(edge.op, edge.op.operands[: len(edge.op.operands) - forwarded])
                edge.successor.edges.append(edge)
                self.edges.setdefault(edge.op, []).append(edge)


def set_operands(
    op: Operation, own: list[Value], edges: list[Edge], signatures: Signatures
) -> None:
    operands = own.copy()
    for edge in edges:
        if edge.owns_operands:
            operands += edge.values
    growth = len(operands) - len(op.operands)
    if op.successors:
        set_forwarded_counts(op, [len(edge.values) for edge in edges], signatures)
    elif growth and len(sizes := operand_segments(op)) > 1:
        set_operand_segments(op, [*sizes[:-1], sizes[-1] + growth], signatures)
    op.operands = operands
    retype(op, signatures)


def get_operands(op: Operation, own: list[Value], edges: list[Edge]) -> None:
    """The inverse of `set_operands`, for a construct or an exit that has as many as before."""
    operands, start = op.operands, len(own)
    for index in range(start):
        own[index] = operands[index]
    for edge in edges:
        for index in range(len(edge.values)):
            edge.values[index] = operands[start + index]
        start += len(edge.values)


def has_constructs(unit: walk.Unit) -> bool:
    return any(region_op.signature.facts.control.construct for region_op in unit.region_ops)


def _successors(op: Operation) -> list[Successor]:
    start = op.signature.facts.control.induction_variables
    successors: list[Successor] = []
    for region in op.regions:
        arguments = region.blocks[0].arguments if region.blocks else []
        successors.append(Successor(op, arguments, start, is_entry=True))
    successors.append(Successor(op, op.results))
    return successors


def _part(values: list[Value], start: int, count: int) -> list[Value]:
    """Most are empty, and a slice takes three times as long to say so."""
    return values[start : start + count] if count else []


def _position(place: str, index: int) -> int:
    return index + 1 if place == "next" else 0 if place == "first" else -1


def _named(places: list[str], successors: list[Successor], index: int) -> list[Successor]:
    """Seen from region `index`. Control passes straight through a region without blocks."""
    regions = successors[0].region_op.regions
    found: list[Successor] = []
    for place in places:
        if place == "each":
            for position in range(len(regions)):
                found.append(successors[position if regions[position].blocks else -1])
        else:
            found.append(successors[_position(place, index)])
    return found


def _tied_edges(op: Operation, targets: list[Successor], source: Successor | None) -> list[Edge]:
    """All take the last operands of `op`, or else the inputs of `source`."""
    group = [*targets, source] if source else targets
    tied = list(dict.fromkeys([each for successor in group for each in successor.tied]))
    for successor in tied:
        successor.tied = tied
    start = len(op.operands) - max([len(each.inputs) for each in targets], default=0)
    values = source.inputs if source else op.operands[start:]
    return [Edge(op, each, list(values), not (n or source)) for n, each in enumerate(targets)]


def _ends_region(op: Operation, region_op: Operation) -> bool:
    control = op.signature.facts.control
    is_expected = op.signature.name == region_op.signature.facts.control.returned_by
    return (is_expected or control.terminator) and not op.regions and not control.exits


def _types(values: list[Value]) -> list[str]:
    return [value.type for value in values]
