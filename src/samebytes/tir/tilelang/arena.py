"""The layout of one kernel's dynamic shared memory."""

from itertools import combinations
from typing import Any

from samebytes.memory import Buffer, Layout, Problem, solve
from samebytes.memory.flow import members
from samebytes.tir.tilelang.intrinsics import SWIZZLE_ALIGNMENT
from samebytes.tir.tilelang.liveness import Liveness
from samebytes.tir.tilelang.statements import Kernel

_STEPS = 5_000_000
_STEPS_TO_KEEP_APART = 20_000

Pair = tuple[int, int]


class Arena:
    """`numbers` are the kernel's buffers that it touches, in the order in which it first does.
    `buffers`, `conflicts` and `layout` go by position among those."""

    def __init__(self, function: Any, kernel: Kernel, alignment: int, may_share: bool) -> None:
        self.kernel = kernel
        self.liveness = liveness = Liveness(kernel)
        touched = [n for step in liveness.steps.values() for n in members(step.touches)]
        self.numbers = list(dict.fromkeys(touched))
        stated = function.attrs.get("tl.smem_alignment_map", {})
        self.buffers = []
        for each in [kernel.buffers[number] for number in self.numbers]:
            name = each.variable.name
            needed = int(stated.get(name, SWIZZLE_ALIGNMENT if each.is_swizzled else 1))
            self.buffers.append(Buffer(name, each.size or 0, max(alignment, needed)))
        pairs = list(combinations(range(len(self.numbers)), 2))
        self.conflicts = self._pairs_in(liveness.moments) if may_share else pairs
        self.layout = self._lowest_with_fewest_overlaps(pairs)

    def overlapping(self, offsets: list[int]) -> list[Pair]:
        ends = [offset + each.size for offset, each in zip(offsets, self.buffers, strict=True)]
        pairs = combinations(range(len(ends)), 2)
        return [(a, b) for a, b in pairs if max(offsets[a], offsets[b]) < min(ends[a], ends[b])]

    def overlaps(self) -> list[int]:
        """For each of the kernel's buffers, those that it shares bytes with."""
        found = [0] * len(self.kernel.buffers)
        for pair in self.overlapping(self.layout.offsets):
            a, b = [self.numbers[each] for each in pair]
            found[a] |= 1 << b
            found[b] |= 1 << a
        return found

    def _pairs_in(self, moments: list[int]) -> list[Pair]:
        distinct = dict.fromkeys(moments)
        return [
            (a, b)
            for (a, first), (b, second) in combinations(enumerate(self.numbers), 2)
            if any(moment >> first & moment >> second & 1 for moment in distinct)
        ]

    def _lowest_with_fewest_overlaps(self, pairs: list[Pair]) -> Layout:
        """An overlap may cost a barrier, so each that saves nothing is undone: first all those
        inside loops, and then the others one at a time."""
        lowest = solve(Problem(self.buffers, self.conflicts), steps=_STEPS)
        apart, offsets = dict.fromkeys(self.conflicts), lowest.offsets
        for more in [pairs, self._pairs_in(self.liveness.loosely), *[[pair] for pair in pairs]]:
            tried = apart | dict.fromkeys(more)
            if not any(pair in tried for pair in self.overlapping(offsets)):
                apart = tried
                continue
            layout = solve(Problem(self.buffers, list(tried)), lowest.height, _STEPS_TO_KEEP_APART)
            if layout.height <= lowest.height:
                apart, offsets = tried, layout.offsets
        return Layout(offsets, lowest.height, lowest.bound, lowest.status, lowest.peak)
