"""Walks over nested IR that use no Python stack, however deep the nesting."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from samebytes.ir.core import Block, Operation

# A generator that yields a Task where a recursive function would make a call.
Task: TypeAlias = Iterator[Any]


def run(task: Task) -> None:
    """Run `task`, and each task it yields to its end before resuming it."""
    stack = [task]
    while stack:
        subtask = next(stack[-1], None)
        if subtask is None:
            stack.pop()
        else:
            stack.append(subtask)


def holders(root: Operation) -> list[Operation]:
    """`root` and every op below it that has regions, each before those it holds."""
    found = [root]
    for holder in found:
        for block in blocks_of(holder):
            for op in block.operations:
                if op.regions:
                    found.append(op)
    return found


def blocks_of(holder: Operation) -> list[Block]:
    return [block for region in holder.regions for block in region.blocks]


def all_blocks(root: Operation) -> list[Block]:
    return [block for holder in holders(root) for block in blocks_of(holder)]


def count_operations(root: Operation) -> int:
    return 1 + sum(len(block.operations) for block in all_blocks(root))
