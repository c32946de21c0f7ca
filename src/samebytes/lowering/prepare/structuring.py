"""From blocks and branches to the constructs of `scf`, for any graph whose loops have one entry.

Code is laid out along the dominator tree, as in Ramsey's "Beyond Relooper". A block with one way in
goes into that arm. Any other follows the construct in which the ways to it part, or the loop that
they leave, so threads come together again where they would in the graph. `scf` has no `break`, so a
construct gives the number of the block that is next, and nothing is copied. A thread is on its way
to only one block, so blocks share the results that carry their arguments, and the output is linear.
"""

from collections import Counter
from typing import Final, final

from samebytes.ir import attributes, properties, walk
from samebytes.ir.building import new_op
from samebytes.ir.control.cfg import FlowGraph, Loops, forwarded_operands
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.signature import Signatures
from samebytes.lowering.emit.regions import RETURNS, types_of
from samebytes.lowering.target.value_types import BOOL, INT, width

_HOLDERS: Final = ("gpu.func", "func.func", "scf.execute_region", "gpu.all_reduce")
BRANCHES: Final = ("cf.br", "cf.cond_br", "cf.switch")
_EXITS: Final = [*RETURNS, "scf.yield", "gpu.yield"]
_END: Final = -1  # In place of a block's index.
_FIT_AN_INDEX: Final = ("i8", "i16", INT)


def structure_blocks(module: Module) -> bool:
    """Whether anything changed."""
    is_changed = False
    for op in walk.all_ops(module.root):
        if op.signature.name in _HOLDERS and op.regions and len(op.regions[0].blocks) > 1:
            flow = FlowGraph(op.regions[0])
            if _is_understood(flow) and (loops := flow.natural_loops()) is not None:
                op.regions[0].blocks = [_Structurer(flow, loops, module.signatures).whole()]
                is_changed = True
    return is_changed


def _is_understood(flow: FlowGraph) -> bool:
    ends = [block.operations[-1] for block in flow.blocks if block.operations]
    exits = {op.signature for op in ends if not op.successors}
    for op in [each for each in ends if each.successors]:
        forwarded = [types_of([op.operands[n] for n in each]) for each in forwarded_operands(op)]
        wanted = [types_of(each.arguments) for each in op.successors]
        if op.signature.name not in BRANCHES or forwarded != wanted or _cases(op) is None:
            return False
    is_plain = all(each.name in _EXITS for each in exits)
    return len(ends) == len(flow.blocks) and len(exits) == 1 and is_plain


def _cases(branch: Operation) -> list[int] | None:
    if branch.signature.name != "cf.switch" or len(branch.successors) == 1:
        return []
    try:
        cases = attributes.integers(branch.signature, "case_values")
    except attributes.SpellingError:
        return None
    return cases if len(cases) == len(branch.successors) - 1 else None


@final
class _Piece:
    """Code that is being built, and the blocks where it may go next.

    `slots` has what each value that it passes on now is. `flags` has, for some targets, a condition
    that is at hand and says whether it goes there.
    """

    def __init__(self) -> None:
        self.ops: list[Operation] = []
        self.targets: set[int] = set()
        self.slots: dict[Value, Value] = {}
        self.flags: dict[int, Value] = {}


@final
class _Structurer:
    def __init__(self, flow: FlowGraph, loops: Loops, signatures: Signatures) -> None:
        self._flow = flow
        self._signatures = signatures
        self._index = {block: number for number, block in enumerate(flow.blocks)}
        self._exit = next(b.operations[-1] for b in flow.blocks if not b.successors())
        self._returned = [Value(each.type) for each in self._exit.operands]
        self._next = Value(INT)  # The slot for which target it is, where there are several.
        self._current: dict[Value, Value] = {}
        self._position = 0
        self._is_header = loops.is_header
        self._around = loops.around()
        self._homes = {
            value: number
            for number, block in enumerate(flow.blocks)
            for value in block.arguments + [v for op in block.operations for v in op.results]
        }
        self._dominators = flow.immediate_dominators()
        self._after_branch: list[list[int]] = [[] for _ in flow.blocks]
        self._after_loop: list[list[int]] = [[] for _ in flow.blocks]
        self._is_in_arm = [False] * len(flow.blocks)
        for block, dominator in list(enumerate(self._dominators))[1:]:
            if left := self._loops_left(dominator, block):
                self._after_loop[left[0]].append(block)
            elif len([each for each in flow.predecessors[block] if each < block]) > 1:
                self._after_branch[dominator].append(block)
            else:
                self._is_in_arm[block] = True
        self._escaping = self._values_that_leave_loops()
        self._argument_slots = self._share_slots()

    def whole(self) -> Block:
        piece, block = _Piece(), self._flow.blocks[0]
        walk.run(self._subtree(0, piece))
        self._exit.operands = [self._slot(piece, each) for each in self._returned]
        block.operations = [*piece.ops, self._exit]
        return block

    def _values_that_leave_loops(self) -> dict[int, dict[Value, None]]:
        escaping: dict[int, dict[Value, None]] = {
            number: {} for number, is_header in enumerate(self._is_header) if is_header
        }
        for number, block in enumerate(self._flow.blocks):
            for value in [v for op in _with_inner(block.operations) for v in op.operands]:
                for header in self._loops_left(self._homes.get(value, 0), number):
                    escaping[header][value] = None
        return escaping

    def _share_slots(self) -> list[list[Value]]:
        """For the arguments of each block. A loop keeps its own, so that its counter stays as
        uniform as it was, and so does a memref, whose accesses branch to all that it may be."""
        shared: dict[tuple[str, int], Value] = {}
        slots = [list(block.arguments) for block in self._flow.blocks]
        for number, own in enumerate(slots):
            seen = Counter[str]()
            for index, type in enumerate(types_of(own)):
                if not self._is_header[number] and not type.startswith("memref<"):
                    own[index] = shared.setdefault((type, seen[type]), Value(type))
                    seen[type] += 1
        return slots

    def _subtree(self, number: int, piece: _Piece) -> walk.Task:
        """A block, whose arguments are in the slots, and all that it dominates."""
        if self._is_header[number]:
            yield self._loop(number, piece)
        else:
            yield self._block(number, piece)
        for each in self._after_loop[number]:
            yield self._guarded(each, piece)

    def _block(self, number: int, piece: _Piece) -> walk.Task:
        block = self._flow.blocks[number]
        *ops, end = block.operations
        if number:
            for argument, slot in zip(block.arguments, self._argument_slots[number], strict=True):
                self._current[argument] = piece.slots[slot]
        for op in _with_inner(block.operations):
            op.operands = [self._current.get(each, each) for each in op.operands]
        piece.ops += ops
        piece.slots, piece.flags, self._position = {}, {}, end.position
        if end.successors:
            yield self._branch(number, end, piece)
        else:
            piece.targets = {_END}
            piece.slots = dict(zip(self._returned, end.operands, strict=True))
        for each in self._after_branch[number]:
            yield self._guarded(each, piece)

    def _branch(self, source: int, end: Operation, piece: _Piece) -> walk.Task:
        passed = [[end.operands[n] for n in each] for each in forwarded_operands(end)]
        arms = [_Piece() for _ in passed] if len(passed) > 1 else [piece]
        for block, values, arm in zip(end.successors, passed, arms, strict=True):
            yield self._jump(source, self._index[block], values, arm)
        self._position = end.position
        if cases := _cases(end):
            self._switch(piece, end.operands[0], cases, arms)
        elif len(arms) > 1:
            self._if(piece, end.operands[0], arms[0], arms[1])

    def _jump(self, source: int, target: int, values: list[Value], piece: _Piece) -> walk.Task:
        piece.targets = {target}
        piece.slots = dict(zip(self._argument_slots[target], values, strict=True))
        for header in self._loops_left(source, target):
            defined = [v for v in self._escaping[header] if self._dominates(self._homes[v], source)]
            piece.slots |= {each: self._current.get(each, each) for each in defined}
        if target > source and self._is_in_arm[target]:
            yield self._subtree(target, piece)

    def _guarded(self, number: int, piece: _Piece) -> walk.Task:
        """A block that is one of the targets of `piece`."""
        if piece.targets == {number}:
            yield self._subtree(number, piece)
            return
        yes, no = _Piece(), _Piece()
        yes.slots, no.slots = dict(piece.slots), dict(piece.slots)
        no.targets = piece.targets - {number}
        yield self._subtree(number, yes)
        self._if(piece, self._goes_to(piece, number), yes, no)

    def _if(self, piece: _Piece, condition: Value, yes: _Piece, no: _Piece) -> None:
        self._join(piece, "scf.if", "", condition, [yes, no])
        if len(yes.targets) == 1 and yes.targets.isdisjoint(no.targets):
            piece.flags[min(yes.targets)] = condition

    def _switch(self, piece: _Piece, value: Value, cases: list[int], arms: list[_Piece]) -> None:
        """The first arm is the default."""
        if value.type in _FIT_AN_INDEX and len(set(cases)) == len(cases):
            half = 1 << width(value.type) - 1
            cases = [(each + half) % (2 * half) - half for each in cases]
        else:
            value, cases = self._first_match(piece, value, cases), list(range(len(cases)))
        (index,) = self._emit(piece, "arith.index_cast", "", [value], ["index"])
        self._join(piece, "scf.index_switch", properties.index_switch(cases), index, arms)

    def _first_match(self, piece: _Piece, value: Value, cases: list[int]) -> Value:
        """The position of `value` among the cases, or -1."""
        found = self._constant(piece, -1, INT)
        for position in reversed(range(len(cases))):
            matches = self._equals(piece, value, cases[position])
            choice = [matches, self._constant(piece, position, INT), found]
            (found,) = self._emit(piece, "arith.select", "", choice, [INT])
        return found

    def _join(
        self, piece: _Piece, name: str, properties: str, selector: Value, arms: list[_Piece]
    ) -> None:
        piece.targets = set[int]().union(*[arm.targets for arm in arms])
        slots = self._needed(piece.targets, arms)
        regions = [self._region(arm, "scf.yield", [], slots) for arm in arms]
        results = self._emit(piece, name, properties, [selector], types_of(slots))
        piece.ops[-1].regions = tuple(regions)
        piece.slots, piece.flags = dict(zip(slots, results, strict=True)), {}

    def _loop(self, header: int, piece: _Piece) -> walk.Task:
        carried, body, latch = self._flow.blocks[header].arguments, _Piece(), _Piece()
        state = [Value(each.type) for each in carried]
        body.slots = dict(zip(carried, state, strict=True))
        yield self._block(header, body)
        targets = body.targets - {header}
        slots = self._needed(targets, [body])
        before = self._region(body, "scf.condition", [self._goes_to(body, header)], slots)
        latch.slots = {slot: Value(slot.type) for slot in slots}
        after = self._region(latch, "scf.yield", [], carried)
        before.blocks[0].arguments, after.blocks[0].arguments = state, list(latch.slots.values())
        results = self._emit(
            piece, "scf.while", "", [piece.slots[v] for v in carried], types_of(slots)
        )
        piece.ops[-1].regions = (before, after)
        piece.targets, piece.flags = targets, {}
        piece.slots = dict(zip(slots, results, strict=True))
        self._current |= {v: piece.slots[v] for v in self._escaping[header] if v in piece.slots}

    def _needed(self, targets: set[int], pieces: list[_Piece]) -> list[Value]:
        """The slots of a construct around the pieces."""
        slots = {slot: None for each in pieces for slot in each.slots if slot is not self._next}
        return [*slots, self._next] if len(targets) > 1 else [*slots]

    def _region(self, piece: _Piece, end: str, first: list[Value], slots: list[Value]) -> Region:
        self._emit(piece, end, "", first + [self._slot(piece, each) for each in slots], [])
        (block := Block()).operations = piece.ops
        return Region([block])

    def _slot(self, piece: _Piece, slot: Value) -> Value:
        if slot is self._next and len(piece.targets) == 1:
            return self._constant(piece, min(piece.targets), INT)
        if slot in piece.slots:
            return piece.slots[slot]
        return self._emit(piece, "ub.poison", properties.POISON, [], [slot.type])[0]

    def _goes_to(self, piece: _Piece, target: int) -> Value:
        return piece.flags.get(target) or self._equals(piece, self._slot(piece, self._next), target)

    def _equals(self, piece: _Piece, value: Value, number: int) -> Value:
        operands = [value, self._constant(piece, number, value.type)]
        return self._emit(piece, "arith.cmpi", properties.comparison("eq"), operands, [BOOL])[0]

    def _constant(self, piece: _Piece, number: int, type: str) -> Value:
        value = properties.constant(str(number), type)
        return self._emit(piece, "arith.constant", value, [], [type])[0]

    def _emit(
        self, piece: _Piece, name: str, properties: str, operands: list[Value], types: list[str]
    ) -> list[Value]:
        piece.ops.append(
            new_op(self._signatures, name, properties, operands, types, "", self._position)
        )
        return piece.ops[-1].results

    def _loops_left(self, source: int, target: int) -> list[int]:
        """The outermost first."""
        own, others = self._around[source], self._around[target]
        return [each for depth, each in enumerate(own) if others[depth : depth + 1] != [each]]

    def _dominates(self, first: int, second: int) -> bool:
        while second > first:
            second = self._dominators[second]
        return first == second


def _with_inner(ops: list[Operation]) -> list[Operation]:
    return ops + [inner for op in ops if op.regions for inner in walk.all_ops(op)]
