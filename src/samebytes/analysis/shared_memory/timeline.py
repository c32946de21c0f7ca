"""A kernel's control flow, reduced to accesses, allocations and the barriers that count."""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.shared_memory.buffer_uses import ASYNC_WAIT, Uses
from samebytes.analysis.simt.kernels import Kernel
from samebytes.analysis.simt.loop_bounds import runs_at_least_once
from samebytes.analysis.simt.uniformity import Uniformity
from samebytes.dataflow import Flow
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.cfg import reverse_post_order
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Block, Operation, Region
from samebytes.ir.launch import orders_workgroup_memory


@final
class Timeline:
    """`node_of` has the node in `flow` of each op that matters. `barriers` are the nodes that all
    threads pass together, the entry first. `stretches` are the longest runs of ops that all threads
    enter together and that hold no such barrier, by the node at which each begins.
    """

    def __init__(self, kernel: Kernel, uses: Uses, control: ControlFlow) -> None:
        self.flow = Flow()
        self.node_of: dict[Operation, int] = {}
        self.barriers: dict[int, Operation] = {0: kernel.op}
        self.stretches: dict[int, list[Operation]] = {}
        self._control = control
        uniformity = self._uniformity = Uniformity(kernel, control)
        self._arrivals: dict[Successor, list[int]] = {}
        self._starts: dict[Successor, int] = {}
        self._noted = {*uses.accesses, *[each.value.definer for each in kernel.buffers]}
        self._synchronising = _synchronising_ops(kernel, uniformity)
        walk.run(self._visit_region(kernel.op.regions[0], True))

    def _visit_region(self, region: Region, has_stretches: bool) -> walk.Task:
        """Enter from the current node, and make the node after the region current."""
        blocks = reverse_post_order(region)
        starts: dict[Block, int] = {}
        arrivals = {block: [self.flow.current] if block is blocks[0] else [] for block in blocks}
        exits = [] if blocks else [self.flow.current]
        for block in blocks:
            starts[block] = self.flow.join(arrivals[block])
            yield self._visit_block(block, has_stretches)
            for successor in block.successors():
                if successor in starts:
                    self.flow.link(self.flow.current, starts[successor])
                else:
                    arrivals[successor].append(self.flow.current)
            if not block.successors():
                exits.append(self.flow.current)
        self.flow.join(exits)

    def _visit_block(self, block: Block, has_stretches: bool) -> walk.Task:
        stretch: list[Operation] = []
        for op in block.operations:
            if op in self._synchronising:
                stretch = []
            elif has_stretches and self._uniformity.is_uniform(op):
                if not stretch:
                    self.stretches[self.flow.advance()] = stretch
                stretch.append(op)
            if op in self._noted or op.signature.name == ASYNC_WAIT:
                self.node_of[op] = self.flow.advance()
            if op in self._control.exits:
                stretch = []
            if op in self._control.regions.edges:
                yield self._follow_edges(op)
            elif op.regions and not op.signature.is_unit:
                yield self._visit_unknown(op)
            elif op in self._synchronising:
                self.barriers[self.flow.advance()] = op

    def _follow_edges(self, op: Operation) -> walk.Task:
        """Of an op with regions, or of one that leaves a region."""
        successors = self._control.regions.of.get(op, [])
        unreached = successors[-1] if successors and runs_at_least_once(op) else None
        for edge in self._control.regions.edges[op]:
            if edge.successor in self._starts:
                self.flow.link(self.flow.current, self._starts[edge.successor])
            elif edge.successor is not unreached:
                self._arrivals.setdefault(edge.successor, []).append(self.flow.current)
        for index, successor in enumerate(successors):
            self._starts[successor] = self.flow.join(self._arrivals.get(successor, []))
            if index < len(op.regions):
                yield self._visit_region(op.regions[index], op in self._synchronising)

    def _visit_unknown(self, op: Operation) -> walk.Task:
        """Its regions may run in any order, and any number of times."""
        head = self.flow.advance()
        for region in op.regions:
            yield self._visit_region(region, op in self._synchronising)
            self.flow.link(self.flow.current, head)
            self.flow.current = head
        self.flow.advance()


def _synchronising_ops(kernel: Kernel, uniformity: Uniformity) -> set[Operation]:
    """The barriers that count, and the ops that hold one."""
    found: set[Operation] = set()
    for region_op in reversed(kernel.unit.region_ops):
        for op in walk.ops_of(region_op):
            if op in found or (orders_workgroup_memory(op.signature) and uniformity.is_uniform(op)):
                found.update((op, region_op))
    return found
