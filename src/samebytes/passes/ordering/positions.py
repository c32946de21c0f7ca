"""Where each op is, as far as no respelling can change that."""

from samebytes.analysis.effects import Effects, hands_over
from samebytes.analysis.memory_states import MemoryStates
from samebytes.hints import Final, final, i64
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.facts import GUARDS, PINNED, TRAPS, WRITES


@final
class Position:
    """Steps are counted from 1. `step` is the count at a step, `state` that at which the memory
    state of a read began, and `guard` that of the last guard before what may trap. Each is 0 for
    any other op. `height` is how deep the regions inside it nest."""

    def __init__(self, home: Block | None) -> None:
        self.home = home
        self.step: i64 = 0
        self.state: i64 = 0
        self.guard: i64 = 0
        self.height: i64 = 0


_OUTSIDE: Final = Position(None)


@final
class Positions:
    """Of the ops, blocks and block arguments in `units`.

    For a program that is `unlabelled`, counting starts anew in each function, and passes over
    symbols and declarations, since their order is not known yet. Unless ops are in `any_order`, all
    but constants count as steps.
    """

    def __init__(self, units: list[walk.Unit], unlabelled: bool, any_order: bool) -> None:
        self.homes: dict[Value, Block] = {}  # Of block arguments.
        self.indices: dict[Block | Value, int] = {}  # Among those of its op, or of its block.
        self.holders: dict[Block, Operation] = {}
        self.walls: dict[Block, Operation] = {}
        self.unlabelled = unlabelled
        self._any_order = any_order
        self._of: dict[Operation, Position] = {}
        self._count: i64 = 0
        self._effects = Effects(units[0])
        for unit in units:
            if unit is not units[0]:
                self._effects.add(unit)
            self._add_unit(unit)

    def of(self, op: Operation) -> Position:
        return self._of.get(op, _OUTSIDE)

    def _add_unit(self, unit: walk.Unit) -> None:
        memory = MemoryStates(unit, self._effects)
        self._origins = dict.fromkeys(memory.origins, 0)  # With the count at each.
        self._reads: list[Operation] = []
        self._reading = memory.reading
        walk.run(self._visit(unit.root, Position(None), unit.root, in_term=False))
        for op in self._reads:
            self._of[op].state = self._origins[memory.origins[memory.of[op]]]

    def _visit(self, holder: Operation, own: Position, wall: Operation, in_term: bool) -> walk.Task:
        facts, outer_count = holder.signature.facts, self._count
        starts_anew = self.unlabelled and (holder.signature.is_unit or bool(facts.symbols.defines))
        if starts_anew:
            self._count = 0
        if facts.control.has_walls:
            wall = holder
        blocks, writes = walk.blocks_of(holder), self._effects.of(holder) & WRITES
        own.height = 1
        for index, block in enumerate(blocks):
            self.holders[block], self.walls[block], self.indices[block] = holder, wall, index
            for number, argument in enumerate(block.arguments):
                self.homes[argument], self.indices[argument] = block, number
            if writes and (block in self._origins or len(blocks) > len(holder.regions)):
                self._count += 1
            if block in self._origins:
                self._origins[block] = self._count
            guard: i64 = 0
            for op in block.operations:
                position = self._of[op] = Position(block)
                effects = self._effects.of(op)
                is_step = bool(effects & PINNED) or (not in_term and hands_over(op))
                if not self._any_order and not op.signature.facts.constant:
                    is_step = True
                if is_step and self._is_counted(op, holder):
                    position.step = self._count = self._count + 1
                    guard = position.step if effects & GUARDS else guard
                elif not is_step and effects:
                    self._add_term(op, position, effects, guard)
                if effects & WRITES:
                    self._origins[op] = self._count
                if op.regions and not op.signature.is_unit:
                    yield self._visit(op, position, wall, not is_step)
                    own.height = max(own.height, position.height + 1)
        if starts_anew:
            self._count = outer_count

    def _is_counted(self, step: Operation, holder: Operation) -> bool:
        """A shader's capabilities and the like are in no order either."""
        if not self.unlabelled:
            return True
        if holder.signature.facts.declares and not step.operands:
            return False
        return not (step.signature.facts.declares or step.signature.facts.symbols.defines)

    def _add_term(self, op: Operation, position: Position, effects: i64, guard: i64) -> None:
        if op.signature.effects & self._reading:
            self._reads.append(op)
        if effects & TRAPS and self.unlabelled:
            position.guard = guard
