"""Walks over nested IR that use no Python stack, however deep the nesting."""

from collections.abc import Iterator

from samebytes.hints import Any, TypeAlias, final
from samebytes.ir.core import Block, Operation, Value

# A generator that yields a Task where a recursive function would make a call.
Task: TypeAlias = Iterator[Any]


def run(task: Task) -> None:
    """Run `task`, and each task it yields to its end before resuming it."""
    stack = [task]
    while stack:
        for subtask in stack[-1]:
            stack.append(subtask)
            break
        else:
            stack.pop()


def blocks_of(region_op: Operation) -> list[Block]:
    return [block for region in region_op.regions for block in region.blocks]


def ops_of(region_op: Operation) -> list[Operation]:
    ops: list[Operation] = []
    for region in region_op.regions:
        for block in region.blocks:
            ops += block.operations
    return ops


def all_ops(root: Operation) -> list[Operation]:
    """Those below `root`, each before those that it holds."""
    return ops_in(all_blocks(root))


def in_order(root: Operation) -> list[Operation]:
    """It and those below it, as they are printed."""
    ops, pending = [], [root]
    while pending:
        ops.append(pending.pop())
        pending += reversed(ops_of(ops[-1]))
    return ops


def ops_in(blocks: list[Block]) -> list[Operation]:
    ops: list[Operation] = []
    for block in blocks:
        ops += block.operations
    return ops


def release(ops: list[Operation]) -> None:
    """Take their bodies, and break their cycles, so that their memory is free with no collector."""
    for op in ops:
        op.regions = op.successors = ()
        discard(op)


def discard(op: Operation) -> None:
    """For an op that has left its block, and whose results nothing uses. It is then freed at once,
    and the next op gets memory that is still in the processor's cache."""
    for result in op.results:
        result.definer = None


def all_blocks(root: Operation) -> list[Block]:
    blocks = blocks_of(root)
    for block in blocks:  # Grows as it is read.
        for op in block.operations:
            for region in op.regions:
                blocks += region.blocks
    return blocks


@final
class Unit:
    """A module or a function, without those inside it: what a pass can work on alone.

    One unit at a time stays in the processor's cache, which is far faster than phase by phase.
    `region_ops` are the root and the ops with regions below it, each before those it holds. The
    lists describe the unit as it was when this was made. A shader's function can be a unit too, if
    it is given the values that it `captures` from the module, in their order.
    """

    def __init__(self, root: Operation, captures: list[Value] | None = None) -> None:
        self.root = root
        self.captures = captures or []
        self.region_ops = [root]
        self.blocks: list[Block] = []
        self.nested: list[Operation] = []
        for region_op in self.region_ops:  # Grows as it is read.
            for region in region_op.regions:
                for block in region.blocks:
                    self._add(block)

    def _add(self, block: Block) -> None:
        self.blocks.append(block)
        for op in block.operations:
            if op.regions:
                (self.nested if op.signature.is_unit else self.region_ops).append(op)

    def anew(self) -> "Unit":
        """The unit as it is now."""
        return Unit(self.root, self.captures)

    def ops(self) -> list[Operation]:
        return ops_in(self.blocks)


def units(root: Operation) -> Iterator[Unit]:
    roots = [root]
    for each in roots:  # Grows as it is read.
        unit = Unit(each)
        roots += unit.nested
        yield unit
