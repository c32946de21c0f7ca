"""Where control flow hands a value on, between blocks and through regions alike."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.cfg import forwarded_operands
from samebytes.ir.control.region_flow import RegionFlow
from samebytes.ir.core import Operation, Value


@final
class ControlFlow:
    """`targets[op, index]` are the block arguments and results that operand `index` of `op` may
    become. `exits[op]` are the exits, at `op` or inside it, that leave its block."""

    def __init__(self, unit: walk.Unit) -> None:
        self.regions = RegionFlow(unit.root)
        self.targets: dict[tuple[Operation, int], list[Value]] = {}
        for branch in [block.operations[-1] for block in unit.blocks if block.successors()]:
            for block, operands in zip(branch.successors, forwarded_operands(branch), strict=False):
                self._forward(branch, operands.start, block.arguments)
        for op, edges in self.regions.edges.items():
            start = len(self.regions.own[op])
            for edge in [each for each in edges if each.owns_operands]:
                for successor in edge.successor.tied:
                    self._forward(op, start, successor.inputs)
                start += len(edge.values)

        self.exits = {op: [op] for op in self.regions.edges if op.signature.facts.control.exits}
        for region_op in reversed(unit.region_ops):
            inside = [each for op in walk.ops_of(region_op) for each in self.exits.get(op, [])]
            if leaving := [each for each in inside if self._left_by(each) is not region_op]:
                self.exits[region_op] = leaving

    def _left_by(self, exit: Operation) -> Operation:
        return self.regions.edges[exit][0].successor.region_op

    def _forward(self, op: Operation, first_operand: int, targets: list[Value]) -> None:
        for index, target in enumerate(targets, start=first_operand):
            self.targets.setdefault((op, index), []).append(target)
