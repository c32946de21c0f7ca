"""Which trip of the author's loop an access is of, once a pipeliner has moved it.

A pipeliner copies an op in front of its loop for the first trips, or behind it for the last, and
each copy keeps the op's location.
"""

from dataclasses import dataclass

from samebytes.ir.core import Operation
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.locations import Frame
from samebytes.triton.ttgir.ops import MEMORY_OPS, name_of

BEFORE, WITHIN, AFTER = "before", "within", "after"


@dataclass(frozen=True)
class Copy:
    """It is of the trip `number` among those of its `part`. Unrolling may have made several copies
    for one trip, and this is the one of that `rank`. The loop runs it so many trips `ahead`."""

    loop: Operation
    part: str
    number: int
    rank: int
    ahead: int


def copies_in(kernel: Ttgir) -> dict[Operation, Copy]:
    """Of the accesses of innermost loops."""
    by_location: dict[tuple[Frame, ...], list[Operation]] = {}
    for op in kernel.ops:
        if name_of(op) in MEMORY_OPS and (frames := kernel.frames(op)):
            by_location.setdefault(frames, []).append(op)
    copies: dict[Operation, Copy] = {}
    for ops in by_location.values():
        loops = {op: kernel.loops_around(op) for op in ops}
        for loop in dict.fromkeys(each[0] for each in loops.values() if each):
            if name_of(loop) == "scf.for" and not any(loop in each[1:] for each in loops.values()):
                around = kernel.loops_around(loop)
                outside = [op for op in ops if loops[op] == around and op not in copies]
                inside = [op for op in ops if loops[op][:1] == [loop]]
                copies |= _numbered(kernel, loop, inside, outside)
    return copies


def _numbered(
    kernel: Ttgir, loop: Operation, inside: list[Operation], outside: list[Operation]
) -> dict[Operation, Copy]:
    before = [each for each in outside if kernel.order[each] < kernel.order[loop]]
    after = outside[len(before) :] if not before else []
    ahead = len(before) // len(inside)
    return {
        op: Copy(loop, part, *divmod(number, len(inside)), ahead)
        for part, ops in [(BEFORE, before), (WITHIN, inside), (AFTER, after)]
        for number, op in enumerate(ops)
    }


def is_written_before(kernel: Ttgir, store: Operation, load: Operation) -> bool:
    """On one line, a load is an operand of the store."""
    for ours, theirs in zip(kernel.frames(store)[::-1], kernel.frames(load)[::-1], strict=False):
        if ours != theirs:
            return ours.line < theirs.line
    return False
