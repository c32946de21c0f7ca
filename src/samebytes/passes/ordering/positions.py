"""Where each op is, as far as no respelling can change that."""

from samebytes.analysis.effects import Effects, hands_over
from samebytes.analysis.memory_states import MemoryStates
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.facts import GUARDS, PINNED, TRAPS, WRITES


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
        self._effects = Effects(units[0])
        for unit in units:
            if unit is not units[0]:
                self._effects.add(unit)
            self._add_unit(unit)

    def _add_unit(self, unit: walk.Unit) -> None:
        memory = MemoryStates(unit, self._effects)
        self._origins = dict.fromkeys(memory.origins, 0)  # With the count at each.
        self._reads: list[Operation] = []
        self._reading = memory.reading
        walk.run(self._visit(unit.root, unit.root, in_term=False))
        for op in self._reads:
            self.states[op] = self._origins[memory.origins[memory.of[op]]]

    def _visit(self, holder: Operation, wall: Operation, in_term: bool) -> walk.Task:
        facts, outer_count, height = holder.signature.facts, self._count, 0
        starts_anew = self.unlabelled and (holder.signature.is_unit or bool(facts.symbols.defines))
        if starts_anew:
            self._count = 0
        if facts.control.has_walls:
            wall = holder
        blocks, writes = walk.blocks_of(holder), self._effects.of(holder) & WRITES
        for index, block in enumerate(blocks):
            self.holders[block], self.walls[block], self.indices[block] = holder, wall, index
            for position, argument in enumerate(block.arguments):
                self.homes[argument], self.indices[argument] = block, position
            if writes and (block in self._origins or len(blocks) > len(holder.regions)):
                self._count += 1
            self._note_origin(block)
            guard = 0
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
                self._note_origin(op)
                if op.regions and not op.signature.is_unit:
                    yield self._visit(op, wall, not is_step)
                    height = max(height, self.heights[op])
        self.heights[holder] = height + 1
        if starts_anew:
            self._count = outer_count

    def _note_origin(self, place: Operation | Block) -> None:
        if place in self._origins:
            self._origins[place] = self._count

    def _is_counted(self, step: Operation, holder: Operation) -> bool:
        """A shader's capabilities and the like are in no order either."""
        if not self.unlabelled:
            return True
        if holder.signature.facts.declares and not step.operands:
            return False
        return not (step.signature.facts.declares or step.signature.facts.symbols.defines)

    def _add_term(self, op: Operation, effects: int, guard: int) -> None:
        if op.signature.effects & self._reading:
            self._reads.append(op)
        if effects & TRAPS and self.unlabelled:
            self.guards[op] = guard
