"""Which indices of a view name an element of every memref that it was cut from.

A subview may overhang, so long as no access does. Under `run` a view therefore carries its bounds
among its parts, and they follow it through any control flow.
"""

from typing import Final, final

from samebytes.legalize import Builder
from samebytes.lowering.emit.indices import (
    ARITHMETIC,
    Index,
    add,
    at_least,
    divide_up,
    if_less,
    multiply,
    subtract,
)

BOUNDING: Final = [*ARITHMETIC, "spv.SLessThan", "spv.Select", "arith.ceildivsi"]
UNLIMITED: Final = -1  # The greatest number without a sign.


@final
class Bounds:
    """Along each axis, `counts` indices are valid from `firsts` on. The place of an element in its
    array must also be below `end`, without a sign."""

    def __init__(self, end: Index, firsts: list[Index], counts: list[Index]) -> None:
        self.end = end
        self.firsts = firsts
        self.counts = counts

    def permuted(self, order: list[int]) -> "Bounds":
        return Bounds(self.end, [self.firsts[n] for n in order], [self.counts[n] for n in order])

    def cut(
        self,
        builder: Builder,
        offsets: list[Index],
        sizes: list[Index],
        steps: list[Index],
        kept: list[int],
    ) -> "Bounds":
        """Those of a subview, which has the axes `kept`."""
        part = Bounds(self.end, [], [])
        for axis, (offset, size, step) in enumerate(zip(offsets, sizes, steps, strict=True)):
            first, count = self._along(builder, axis, offset, size, step)
            if axis in kept:
                part.firsts.append(first)
                part.counts.append(count)
            else:  # Unless its one index is valid, no place is.
                part.end = if_less(builder, 0, count, part.end, 0)
        return part

    def _along(
        self, builder: Builder, axis: int, offset: Index, size: Index, step: Index
    ) -> tuple[Index, Index]:
        """The first `n` below `size` for which `offset + n * step` is valid, and how many are."""
        lowest, count = self.firsts[axis], self.counts[axis]
        highest = add(builder, lowest, add(builder, count, -1))
        backwards, forwards = subtract(builder, offset, highest), subtract(builder, lowest, offset)
        distance = if_less(builder, step, 0, backwards, forwards)  # To the first that it meets.
        step = at_least(builder, step, 1 - (1 << 31))  # So that it can be negated.
        length = if_less(builder, step, 0, multiply(builder, step, -1), step)
        divisor = at_least(builder, length, 1)
        first = at_least(builder, divide_up(builder, distance, divisor), 0)
        end = at_least(builder, divide_up(builder, add(builder, distance, count), divisor), 0)
        all_or_none = if_less(builder, 0, first, 0, if_less(builder, 0, end, size, 0))
        end = if_less(builder, length, 1, all_or_none, if_less(builder, size, end, size, end))
        return first, subtract(builder, at_least(builder, end, first), first)


def full_bounds(end: Index, sizes: list[Index]) -> Bounds:
    return Bounds(end, [0 for _ in sizes], list(sizes))
