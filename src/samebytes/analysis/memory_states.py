"""Which ops see the same contents of memory, as in memory SSA with one variable for all of it."""

from samebytes.analysis.effects import Effects
from samebytes.hints import final, i64
from samebytes.ir import walk
from samebytes.ir.control.cfg import FlowGraph
from samebytes.ir.core import Block, Operation, Region
from samebytes.ir.facts import READS, USES_TENSORS, VIEWS_MEMORY, WRITES


@final
class MemoryStates:
    """`of[op]` is the state that `op` sees, for each op with one of the effects in `reading`.

    A state begins after each write, where paths join, and in a region that writes and may repeat.
    They are numbered in the order of a walk along dominators. `origins[n]` is the write after which
    state `n` begins, or the block that begins with it. State 0 is that of the unit's root.
    """

    def __init__(self, unit: walk.Unit, effects: Effects) -> None:
        self.of: dict[Operation, int] = {}
        self.origins: list[Operation | Block] = [unit.root]
        self.reading: i64 = READS | USES_TENSORS if effects.of(unit.root) & VIEWS_MEMORY else READS
        self._effects = effects
        self._state = 0
        walk.run(self._visit_regions(unit.root))

    def _visit_regions(self, op: Operation) -> walk.Task:
        control, before = op.signature.facts.control, self._state
        may_come_back = control.regions != "branch" and bool(self._effects.of(op) & WRITES)
        for region in op.regions:
            if not region.blocks:
                continue
            self._state = before
            if may_come_back:
                self._begin(region.blocks[0])
            if len(region.blocks) == 1:
                yield self._visit_block(region.blocks[0])
            else:
                yield self._visit_graph(region)
        self._state = before

    def _visit_graph(self, region: Region) -> walk.Task:
        graph = FlowGraph(region)
        children, pending = graph.dominator_tree(), [(0, self._state)]
        while pending:
            index, self._state = pending.pop()
            if index and len(graph.predecessors[index]) > 1:
                self._begin(graph.blocks[index])
            yield self._visit_block(graph.blocks[index])
            pending += [(child, self._state) for child in reversed(children[index])]
        for block in graph.unreachable:
            self._begin(block)
            yield self._visit_block(block)

    def _visit_block(self, block: Block) -> walk.Task:
        for op in block.operations:
            effects = self._effects.of(op)
            if effects & self.reading:
                self.of[op] = self._state
            if op.regions and not op.signature.is_unit:
                yield self._visit_regions(op)
            if effects & WRITES:
                self._begin(op)

    def _begin(self, origin: Operation | Block) -> None:
        self._state = len(self.origins)
        self.origins.append(origin)
