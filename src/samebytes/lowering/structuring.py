"""From blocks and branches to `scf.if` and `scf.while`, for any graph whose loops have one entry.

Code is laid out along the dominator tree, as in Ramsey's "Beyond Relooper". A block with one way in
goes into that arm. Any other follows the construct in which the ways to it part, or the loop that
they leave, so threads come together again where they would in the graph. `scf` has no `break`, so a
construct gives a flag for each block that may be next, and nothing is copied.
"""

from typing import Final, TypeAlias, final

from samebytes.ir import attributes, walk
from samebytes.ir.building import new_op
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.flow import FlowGraph, forwarded_operands
from samebytes.ir.signature import Signatures
from samebytes.lowering.regions import RETURNS, types_of
from samebytes.lowering.types import BOOL

_HOLDERS: Final = ("gpu.func", "func.func", "scf.execute_region", "gpu.all_reduce")
BRANCHES: Final = ("cf.br", "cf.cond_br", "cf.switch")
_END: Final = -1  # In place of a block's index.

# A block's index stands for its flag. A value of the graph stands for what it now is.
_Slot: TypeAlias = int | Value


def structure_blocks(module: Module) -> bool:
    """Whether anything changed."""
    is_changed = False
    for op in walk.all_ops(module.root):
        if op.signature.name in _HOLDERS and op.regions and len(op.regions[0].blocks) > 1:
            flow = FlowGraph(op.regions[0])
            if _is_understood(flow) and (any(flow.loop_depths()) or not flow.has_cycle()):
                op.regions[0].blocks = [_Structurer(flow, module.signatures).whole()]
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
    is_plain = all(each.name in f"{RETURNS} scf.yield gpu.yield".split() for each in exits)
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
    """Code that is being built, and where it may go next. With one of `targets`, it has no flag."""

    def __init__(self) -> None:
        self.ops: list[Operation] = []
        self.targets: list[int] = []
        self.slots: dict[_Slot, Value] = {}


@final
class _Structurer:
    def __init__(self, flow: FlowGraph, signatures: Signatures) -> None:
        self._flow = flow
        self._signatures = signatures
        self._index = {block: number for number, block in enumerate(flow.blocks)}
        self._exit = next(b.operations[-1] for b in flow.blocks if not b.successors())
        self._returned = [Value(each.type) for each in self._exit.operands]
        self._current: dict[Value, Value] = {}
        self._position = 0
        self._loops = {h: body for h in range(len(flow.blocks)) if (body := self._loop_at(h))}
        self._around: list[list[int]] = [[] for _ in flow.blocks]  # The headers of its loops.
        for header, body in self._loops.items():
            for number in sorted(body):
                self._around[number].append(header)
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

    def whole(self) -> Block:
        piece, block = _Piece(), self._flow.blocks[0]
        walk.run(self._subtree(0, piece))
        self._exit.operands = [self._slot(piece, each) for each in self._returned]
        block.operations = [*piece.ops, self._exit]
        return block

    def _loop_at(self, header: int) -> set[int]:
        pending = [each for each in self._flow.predecessors[header] if each >= header]
        body = {header} if pending else set[int]()
        for block in pending:  # Grows as it is read.
            if block not in body:
                body.add(block)
                pending += self._flow.predecessors[block]
        return body

    def _values_that_leave_loops(self) -> dict[int, dict[Value, None]]:
        escaping: dict[int, dict[Value, None]] = {header: {} for header in self._loops}
        for number, block in enumerate(self._flow.blocks):
            for value in [v for op in _with_inner(block.operations) for v in op.operands]:
                for header in self._loops_left(self._homes.get(value, 0), number):
                    escaping[header][value] = None
        return escaping

    def _subtree(self, number: int, piece: _Piece) -> walk.Task:
        """A block, whose arguments are in the slots, and all that it dominates."""
        if number in self._loops:
            yield self._loop(number, piece)
        else:
            yield self._block(number, piece)
        for each in self._after_loop[number]:
            yield self._guarded(each, piece)

    def _block(self, number: int, piece: _Piece) -> walk.Task:
        block = self._flow.blocks[number]
        *ops, end = block.operations
        self._current |= {each: piece.slots[each] for each in block.arguments if number}
        for op in _with_inner(block.operations):
            op.operands = [self._current.get(each, each) for each in op.operands]
        piece.ops += ops
        piece.slots, self._position = {}, end.position
        if end.successors:
            order = list(range(len(end.successors)))
            is_switch = end.signature.name == "cf.switch"
            yield self._branch(number, end, order[1:] + order[:1] if is_switch else order, piece)
        else:
            piece.targets = [_END]
            piece.slots = dict(zip(self._returned, end.operands, strict=True))
        for each in self._after_branch[number]:
            yield self._guarded(each, piece)

    def _branch(self, source: int, end: Operation, ways: list[int], piece: _Piece) -> walk.Task:
        """To one of the successors `ways`, of which the last is the default."""
        if len(ways) == 1:
            yield self._jump(source, end, ways[0], piece)
            return
        condition = end.operands[0]
        if cases := _cases(end):
            case = self._constant(piece, f"{cases[ways[0] - 1]} : {condition.type}", condition.type)
            condition = self._emit(
                piece, "arith.cmpi", "{predicate = 0 : i64}", [condition, case], [BOOL]
            )[0]
        yes, no = _Piece(), _Piece()
        yield self._jump(source, end, ways[0], yes)
        yield self._branch(source, end, ways[1:], no)
        self._join(piece, condition, yes, no)

    def _jump(self, source: int, end: Operation, way: int, piece: _Piece) -> walk.Task:
        block = end.successors[way]
        target = self._index[block]
        values = [end.operands[each] for each in forwarded_operands(end)[way]]
        piece.targets, piece.slots = [target], dict(zip(block.arguments, values, strict=True))
        for header in self._loops_left(source, target):
            defined = [v for v in self._escaping[header] if self._dominates(self._homes[v], source)]
            piece.slots |= {each: self._current.get(each, each) for each in defined}
        if target > source and self._is_in_arm[target]:
            yield self._subtree(target, piece)

    def _guarded(self, number: int, piece: _Piece) -> walk.Task:
        """A block that is one of the targets of `piece`."""
        if piece.targets == [number]:
            yield self._subtree(number, piece)
            return
        yes, no = _Piece(), _Piece()
        yes.slots, no.slots = dict(piece.slots), dict(piece.slots)
        no.targets = [each for each in piece.targets if each != number]
        yield self._subtree(number, yes)
        self._join(piece, piece.slots[number], yes, no)

    def _join(self, piece: _Piece, condition: Value, yes: _Piece, no: _Piece) -> None:
        piece.targets = sorted({*yes.targets, *no.targets})
        flags: dict[_Slot, Value] = {}
        if len(yes.targets) == 1 and yes.targets[0] not in no.targets:
            flags[yes.targets[0]] = condition
        slots = [each for each in _needed(piece.targets, yes.slots | no.slots) if each not in flags]
        arms = [self._region(each, "scf.yield", slots) for each in (yes, no)]
        results = self._emit(piece, "scf.if", "", [condition], _types(slots))
        piece.ops[-1].regions = tuple(arms)
        piece.slots = flags | dict(zip(slots, results, strict=True))

    def _loop(self, header: int, piece: _Piece) -> walk.Task:
        carried, body, latch = self._flow.blocks[header].arguments, _Piece(), _Piece()
        state = [Value(each.type) for each in carried]
        body.slots = dict(zip(carried, state, strict=True))
        yield self._block(header, body)
        targets = [each for each in body.targets if each != header]
        slots = _needed(targets, body.slots)
        before = self._region(body, "scf.condition", [header, *slots])
        latch.slots = {slot: Value(type) for slot, type in zip(slots, _types(slots), strict=True)}
        after = self._region(latch, "scf.yield", [*carried])
        before.blocks[0].arguments, after.blocks[0].arguments = state, list(latch.slots.values())
        results = self._emit(
            piece, "scf.while", "", [piece.slots[v] for v in carried], _types(slots)
        )
        piece.ops[-1].regions = (before, after)
        piece.targets, piece.slots = targets, dict(zip(slots, results, strict=True))
        self._current |= {v: piece.slots[v] for v in self._escaping[header] if v in piece.slots}

    def _region(self, piece: _Piece, terminator: str, slots: list[_Slot]) -> Region:
        self._emit(piece, terminator, "", [self._slot(piece, each) for each in slots], [])
        (block := Block()).operations = piece.ops
        return Region([block])

    def _slot(self, piece: _Piece, slot: _Slot) -> Value:
        if isinstance(slot, Value):
            return (
                piece.slots.get(slot)
                or self._emit(piece, "ub.poison", "{value = #ub.poison}", [], [slot.type])[0]
            )
        if slot in piece.targets and len(piece.targets) > 1:
            return piece.slots[slot]
        return self._constant(piece, "true" if slot in piece.targets else "false", BOOL)

    def _constant(self, piece: _Piece, value: str, type: str) -> Value:
        return self._emit(piece, "arith.constant", f"{{value = {value}}}", [], [type])[0]

    def _emit(
        self, piece: _Piece, name: str, properties: str, operands: list[Value], types: list[str]
    ) -> list[Value]:
        piece.ops.append(
            new_op(self._signatures, name, properties, operands, types, "", self._position)
        )
        return piece.ops[-1].results

    def _loops_left(self, source: int, target: int) -> list[int]:
        """The outermost first."""
        return [header for header in self._around[source] if target not in self._loops[header]]

    def _dominates(self, first: int, second: int) -> bool:
        while second > first:
            second = self._dominators[second]
        return first == second


def _needed(targets: list[int], slots: dict[_Slot, Value]) -> list[_Slot]:
    values: list[_Slot] = [each for each in slots if isinstance(each, Value)]
    return [*values, *(targets if len(targets) > 1 else [])]


def _types(slots: list[_Slot]) -> list[str]:
    return [each.type if isinstance(each, Value) else BOOL for each in slots]


def _with_inner(ops: list[Operation]) -> list[Operation]:
    return ops + [inner for op in ops if op.regions for inner in walk.all_ops(op)]
