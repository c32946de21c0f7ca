"""The order of what has neither a name that counts nor an origin: private symbols, the parameters
and results of private functions, and a shader's variables. Only their uses tell them apart."""

from samebytes.analysis.effects import is_pinned
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Block, Operation
from samebytes.ir.signature import Signatures
from samebytes.passes.ordering.carried_order import sort_inputs
from samebytes.passes.ordering.positions import Positions
from samebytes.passes.ordering.value_graph import Thing, ValueGraph


@final
class Labelling:
    """A canonical labelling of `units`, which must have no dead or duplicate ops. O(n log n).

    `symbols` is that of `ValueGraph`. `calls` has all the calls of each function whose signature is
    free. Those that `symbols` does not lead back to it have no say in its order. Unless ops are
    in `any_order`, theirs tells things apart too.
    """

    def __init__(
        self,
        units: list[walk.Unit],
        symbols: dict[Operation, Operation | None],
        calls: dict[Operation, list[Operation]],
        signatures: Signatures,
        any_order: bool,
    ) -> None:
        self._any_order = any_order
        self._units = units
        self._symbols = symbols
        self._calls = calls
        self._signatures = signatures
        self._carried = carried = CarriedValues()
        self._declarations = {
            block: found for unit in units for block in unit.blocks if (found := _declared(block))
        }
        for function, its_calls in calls.items():
            carried.add_function(function, [op for op in its_calls if symbols.get(op)])
        things: list[Thing] = [op for op, symbol in symbols.items() if symbol is op]
        things += [op for ops in self._declarations.values() for op in ops if is_pinned(op)]
        things += [value for first in carried.groups for value in first.inputs]
        self.ranks: dict[Thing, int] = {}
        if len(things) > 1:
            for unit in units:
                carried.add_unit(unit)
            self.ranks = dict(zip(things, self._cells(things, ignores_slots=False), strict=True))
            if None in symbols.values():  # What does not depend on those callees comes first.
                for thing, cell in zip(
                    things, self._cells(things, ignores_slots=True), strict=True
                ):
                    self.ranks[thing] += cell << 30

    def sort(self) -> bool:
        """Put declarations, parameters and results in order. Return whether any moved."""
        has_moved, carried = False, CarriedValues()
        for block, declarations in self._declarations.items():
            has_moved |= self._sort_declarations(block, declarations)
        for function, calls in self._calls.items():
            carried.add_function(function, calls)
            for ranked, first in zip(
                self._carried.functions[function], carried.functions[function], strict=True
            ):
                has_moved |= sort_inputs(first, [self.ranks.get(v, 0) for v in ranked.inputs])
        carried.commit(self._signatures)
        return has_moved

    def _cells(self, things: list[Thing], ignores_slots: bool) -> list[int]:
        positions = Positions(self._units, unlabelled=True, any_order=self._any_order)
        graph = ValueGraph(self._units, self._carried, self._signatures, positions)
        graph.symbols, graph.ignores_slots = self._symbols, ignores_slots
        nodes = [graph.node(each) for each in things]
        partition = graph.partition()
        if not all(partition.is_alone(node) for node in nodes):  # Often their types are enough.
            for op in [op for unit in self._units for op in unit.ops()]:
                is_user = bool(op.operands) and not op.signature.facts.declares
                if is_user or op in positions.steps or op in self._symbols:
                    graph.node(op)
            partition = graph.partition()
            if not ignores_slots:
                partition.separate(nodes)
        return [partition.cell[node] for node in nodes]

    def _sort_declarations(self, block: Block, declarations: list[Operation]) -> bool:
        heights: dict[Operation | None, int] = dict.fromkeys(block.operations, -1)
        for op in declarations:
            below = [heights.get(operand.definer, 0) for operand in op.operands]
            if -1 in below:
                return False  # It needs an op that keeps its place.
            heights[op] = 1 + max(below, default=0)
        keys = {op: (heights[op], self.ranks.get(op, 0)) for op in declarations}
        pinned = [op for op in keys if is_pinned(op)]
        if sorted(pinned, key=keys.__getitem__) == pinned:
            return False
        start = block.operations.index(declarations[0])
        rest = [op for op in block.operations[start:] if op not in keys]
        block.operations[start:] = sorted(keys, key=keys.__getitem__) + rest
        return True


def _declared(block: Block) -> list[Operation]:
    return [op for op in block.operations if op.signature.facts.declares and op.results]
