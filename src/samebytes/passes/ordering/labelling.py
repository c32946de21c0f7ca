"""The order of what has neither a name that counts nor an origin: private symbols, the parameters
and results of private functions, and a shader's variables. Only their uses tell them apart."""

from samebytes.analysis.effects import is_pinned
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.passes.ordering.carried_order import sort_inputs
from samebytes.passes.ordering.positions import Positions
from samebytes.passes.ordering.texts import Texts
from samebytes.passes.ordering.value_graph import Thing, ValueGraph


@final
class Labelling:
    """A canonical labelling of `units`, which must have no dead or duplicate ops. O(n log n).

    `symbols` is that of `Texts`. `calls` has all the calls of each function whose signature is
    free. Those that `symbols` does not lead back to it have no say in its order. Unless ops are
    in `any_order`, theirs tells things apart too. `known` has the carried values of some of the
    units, by their roots.
    """

    def __init__(
        self,
        units: list[walk.Unit],
        symbols: dict[Operation, Operation | None],
        calls: dict[Operation, list[Operation]],
        signatures: Signatures,
        any_order: bool,
        known: dict[Operation, CarriedValues],
    ) -> None:
        self._any_order = any_order
        self._units = units
        self._symbols = symbols
        self._calls = calls
        self._signatures = signatures
        self._carried = carried = CarriedValues()
        self._texts = Texts(carried, signatures, symbols, unlabelled=True)
        self._declarations = {
            block: _declared(block) for unit in units for block in unit.blocks if _declares(block)
        }
        for function, its_calls in calls.items():
            carried.add_function(function, [op for op in its_calls if symbols.get(op)])
        rivals: list[list[Thing]] = [[op for op, symbol in symbols.items() if symbol is op]]
        rivals += [[op for op in ops if is_pinned(op)] for ops in self._declarations.values()]
        rivals += [list(first.inputs) for first in carried.groups]
        self.ranks: dict[Thing, int] = {}  # They compare only among rivals.
        if sum([len(each) for each in rivals]) > 1 and not self._rank_by_text(rivals):
            for unit in units:
                if unit.root in known:
                    carried.include(known[unit.root])
                else:
                    carried.add_unit(unit)
            self.ranks = self._cells(rivals, ignores_slots=False)
            if None in symbols.values():  # What does not depend on those callees comes first.
                for thing, cell in self._cells(rivals, ignores_slots=True).items():
                    self.ranks[thing] += cell << 30
            carried.release()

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

    def _rank_by_text(self, rivals: list[list[Thing]]) -> bool:
        """Return whether that tells all apart. Cells go by text first, so they would agree."""
        for things in rivals:
            by_text = {self._text_of(each): each for each in things}
            if len(by_text) < len(things):
                return False
            for rank, text in enumerate(sorted(by_text), 1):
                self.ranks[by_text[text]] = rank
        return True

    def _text_of(self, thing: Thing) -> str:
        if isinstance(thing, Operation):
            return self._texts.of_op(thing).text
        assert isinstance(thing, Value)
        return self._texts.of_input(thing)

    def _cells(self, rivals: list[list[Thing]], ignores_slots: bool) -> dict[Thing, int]:
        positions = Positions(self._units, unlabelled=True, any_order=self._any_order)
        graph = ValueGraph(self._units, self._carried, self._texts, positions)
        graph.ignores_slots = ignores_slots
        nodes = {each: graph.node(each) for things in rivals for each in things}
        partition = graph.partition()
        if not all(partition.is_alone(node) for node in nodes.values()):
            for op in [op for unit in self._units for op in unit.ops()]:
                is_user = bool(op.operands) and not op.signature.facts.declares
                if is_user or positions.of(op).step or op in self._symbols:
                    graph.node(op)
            partition = graph.partition([[nodes[each] for each in things] for things in rivals])
            if not ignores_slots:
                partition.separate(list(nodes.values()))
        return {thing: partition.cell(node) for thing, node in nodes.items()}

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


def _declares(block: Block) -> bool:
    return any(op.signature.facts.declares and op.results for op in block.operations)


def _declared(block: Block) -> list[Operation]:
    return [op for op in block.operations if op.signature.facts.declares and op.results]
