"""Which ops all threads of a workgroup come to together."""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.simt.kernels import Kernel
from samebytes.dataflow import Flow
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.control.cfg import FlowGraph
from samebytes.ir.core import Block, Operation, Region
from samebytes.ir.facts import CONTEXTUAL, PINNED, READS

_THREAD: Final = "the thread"  # What an id or a load depends on.


@final
class Uniformity:
    """Something is uniform unless it depends on the thread, along the edges of one graph. Its nodes
    are values, blocks, regions (for the choice of their next block), ops (for the choice of whether
    their regions run, or an exit is taken) and the points after an op that may exit."""

    def __init__(self, kernel: Kernel, control: ControlFlow) -> None:
        self._control = control
        self._guards: dict[Operation, object] = {}
        private = kernel.entry.arguments[kernel.first_attribution + kernel.attributions :]
        self._dependents: dict[object, list[object]] = {_THREAD: [*kernel.thread_ids(), *private]}
        walk.run(self._add_region(kernel.op, kernel.op.regions[0], is_understood=True))

        # Numbered by their first use, nodes follow the flow. One without a use can matter to none.
        numbers, flow = {node: n for n, node in enumerate(self._dependents)}, Flow()
        for _ in numbers:
            flow.join([])
        for node, dependents in self._dependents.items():
            for dependent in dependents:
                flow.link(numbers[node], numbers.get(dependent, len(numbers)))
        reached = flow.spread({numbers[_THREAD]: 1}, {}, forwards=True)
        self._divergent = {node for node, number in numbers.items() if reached[number]}

    def is_uniform(self, op: Operation) -> bool:
        """False for one that is not in the kernel itself."""
        return op in self._guards and self._guards[op] not in self._divergent

    def _add_region(self, region_op: Operation, region: Region, is_understood: bool) -> walk.Task:
        passed_by_all = _blocks_passed_once(region)
        for block in region.blocks:
            self._link(region_op if is_understood else _THREAD, [block, *block.arguments])
            if block is not region.blocks[0]:
                self._link(region, [*block.arguments] + ([] if block in passed_by_all else [block]))
            guard: object = block
            for op in block.operations:
                self._guards[op] = guard
                self._link(guard, [*walk.blocks_of(op)])
                self._add_operation(op, guard, region if op.successors else region_op)
                for inner in () if op.signature.is_unit else op.regions:
                    yield self._add_region(op, inner, op in self._control.regions.of)
                if exits := self._control.exits.get(op):
                    guard = self._after_exits(op, guard, exits)
        self._link(region, [*region_op.results])

    def _after_exits(self, op: Operation, guard: object, exits: list[Operation]) -> object:
        """Threads that leave early miss the rest of the block, and a loop's later trips."""
        after, is_loop = object(), op.signature.facts.control.regions == "loop"
        self._link(guard, [after])
        for each in exits:
            self._link(each, [after, op] if is_loop else [after])
        return after

    def _add_exit(self, op: Operation, guard: object) -> None:
        self._link(guard, [op])
        for edge in self._control.regions.edges[op]:
            successor, region_op = edge.successor, edge.successor.region_op
            siblings, first = self._control.regions.of[region_op], successor.edges[0]
            for index, value in enumerate(successor.inputs):
                if edge.values[index] is not first.values[index]:
                    for each in (op, first.op):
                        self._link(each, [value])
            kind = region_op.signature.facts.control.regions
            if kind == "loop" and successor is siblings[-1]:
                self._link(op, [region_op])
            elif kind == "cases" and successor is not siblings[-1]:
                self._link(op, [*region_op.regions[siblings.index(successor)].blocks])

    def _add_operation(self, op: Operation, guard: object, steered: object) -> None:
        """The operands that a branch or a terminator does not forward decide about `steered`."""
        facts, effects, regions = op.signature.facts, op.signature.effects, self._control.regions
        is_control = op in regions.of or bool(facts.control.exits)
        for index, operand in enumerate(op.operands):
            if (targets := self._control.targets.get((op, index))) is not None:
                self._link(operand, [*targets])
            elif is_control:
                self._link(operand, [op])
            elif op.successors or op in regions.edges:
                self._link(operand, [steered])
            else:
                self._link(operand, [*op.results])
        if facts.control.exits:
            self._add_exit(op, guard)
        is_pure = not op.regions and not effects & (READS | PINNED)
        if is_control:
            self._link(op, [*op.results])
        elif not is_pure or (effects & CONTEXTUAL and not facts.memory.uniform):
            self._link(_THREAD, [*op.results])
        if op.successors and effects & PINNED:  # It may choose by more than its operands.
            self._link(_THREAD, [steered])
        if op.successors and not facts.control.forwards:
            self._link(_THREAD, [each for block in op.successors for each in block.arguments])

    def _link(self, source: object, dependents: list[object]) -> None:
        self._dependents.setdefault(source, []).extend(dependents)


def _blocks_passed_once(region: Region) -> set[Block]:
    """The blocks that every thread runs exactly once, whichever way it branches: in reverse
    post-order, no edge passes over them and nothing before them exits."""
    if len(region.blocks) < 2:
        return set()
    flow = FlowGraph(region)
    count = len(flow.blocks)
    passing = [0] * (count + 1)  # How the number of edges that pass over a block changes at it.
    for target, sources in enumerate(flow.predecessors):
        for source in sources:
            start, end = (source + 1, target) if source < target else (target, source + 1)
            passing[start] += 1
            passing[end] -= 1
        if not flow.blocks[target].successors():
            passing[target + 1] += 1
    blocks, edges = set(), 0
    for index, block in enumerate(flow.blocks):
        edges += passing[index]
        if not edges:
            blocks.add(block)
    return blocks
