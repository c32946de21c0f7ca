"""Where each op is, as far as no respelling can change that."""

from typing import final

from samebytes.analysis.effects import Effects, hands_over
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.facts import GUARDS, PINNED, READS, TRAPS, USES_TENSORS, VIEWS_MEMORY, WRITES


@final
class Positions:
    """Steps are counted from 1. `steps[op]` is the count at a step, `states[op]` that at which the
    memory state of a read began, and `guards[op]` that of the last guard before what may trap.

    For a program that is `unlabelled`, counting starts anew in each function, and passes over
    symbols and declarations, since their order is not known yet. Unless ops are in `any_order`, all
    but constants count as steps.
    """

    def __init__(self, units: list[walk.Unit], unlabelled: bool, any_order: bool) -> None:
        self.steps: dict[Operation, int] = {}
        self.states: dict[Operation, int] = {}
        self.guards: dict[Operation, int] = {}
        self.homes: dict[Operation | Value, Block] = {}  # Of ops and of block arguments.
        self.indices: dict[Block | Value, int] = {}  # Among those of its op, or of its block.
        self.holders: dict[Block, Operation] = {}
        self.walls: dict[Block, Operation] = {}
        self.heights: dict[Operation, int] = {}  # How deep the regions inside it nest.
        self.unlabelled = unlabelled
        self._any_order = any_order
        self._count = 0
        self._state = 0
        self._effects = Effects(units[0])
        for unit in units:
            if unit is not units[0]:
                self._effects.add(unit)
            is_tied = self._effects.of(unit.root) & VIEWS_MEMORY
            self._reading = READS | USES_TENSORS if is_tied else READS
            walk.run(self._visit(unit.root, unit.root, in_term=False))

    def _visit(self, holder: Operation, wall: Operation, in_term: bool) -> walk.Task:
        facts, outer, height = holder.signature.facts, (self._count, self._state), 0
        starts_anew = self.unlabelled and (holder.signature.is_unit or bool(facts.symbols.defines))
        if starts_anew:
            self._count = self._state = 0
        if facts.control.regions not in ("branch", "cases", "loop"):
            wall = holder
        before, writes = self._state, self._effects.of(holder) & WRITES
        blocks = walk.blocks_of(holder)
        for index, block in enumerate(blocks):
            self.holders[block], self.walls[block], self.indices[block] = holder, wall, index
            for position, argument in enumerate(block.arguments):
                self.homes[argument], self.indices[argument] = block, position
            self._state, guard = before, 0
            if writes and (facts.control.regions != "branch" or len(blocks) > len(holder.regions)):
                self._state = self._count = self._count + 1
            for op in block.operations:
                self.homes[op] = block
                effects = self._effects.of(op)
                is_step = bool(effects & PINNED) or (not in_term and hands_over(op))
                if not self._any_order and not op.signature.facts.constant:
                    is_step = True
                if is_step and self._is_counted(op, holder):
                    step = self.steps[op] = self._count = self._count + 1
                    guard = step if effects & GUARDS else guard
                elif not is_step and effects:
                    self._add_term(op, effects, guard)
                if op.regions and not op.signature.is_unit:
                    yield self._visit(op, wall, not is_step)
                    height = max(height, self.heights[op])
                if effects & WRITES and op in self.steps:
                    self._state = self.steps[op]
        self.heights[holder], self._state = height + 1, outer[1]
        if starts_anew:
            self._count = outer[0]

    def _is_counted(self, step: Operation, holder: Operation) -> bool:
        """A shader's capabilities and the like are in no order either."""
        if not self.unlabelled:
            return True
        if holder.signature.facts.declares and not step.operands:
            return False
        return not (step.signature.facts.declares or step.signature.facts.symbols.defines)

    def _add_term(self, op: Operation, effects: int, guard: int) -> None:
        if op.signature.effects & self._reading:
            self.states[op] = self._state
        if effects & TRAPS and self.unlabelled:
            self.guards[op] = guard
