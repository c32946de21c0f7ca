"""The sharing problem: which of a kernel's buffers take the same bytes.

MLIR, SPIR-V and TileLang each describe a kernel as `LiveBuffer`s, and number them as they like.
Among buffers that the solver cannot tell apart, a tie goes to the one that is listed first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import gcd, lcm

from samebytes.alignment import aligned
from samebytes.dataflow import meeting
from samebytes.hints import Final
from samebytes.memory.problem import Buffer, Layout, Problem, status_of
from samebytes.memory.solver import solve

ALWAYS: Final = -1


@dataclass(frozen=True)
class LiveBuffer:
    """Two may share bytes if they are of one `kind`, are never live together, and neither is kept
    `apart`."""

    name: str
    size: int
    alignment: int
    live: int = ALWAYS  # A bit for each time at which it needs its bytes.
    apart: str = ""  # Why it can be in no arena.
    kind: str = ""
    why_open: str = ""  # Why its size is not known. It then counts as empty.
    is_specialized: bool = False  # Whether specialization constants would settle that.
    is_dynamic: bool = False  # Whether a launch allocates it.


@dataclass(frozen=True)
class Arena:
    """One allocation. `buffers` go by their numbers, and `layout` by their positions in it."""

    buffers: dict[int, LiveBuffer]
    layout: Layout

    def offsets(self) -> dict[int, int]:
        return dict(zip(self.buffers, self.layout.offsets, strict=True))

    def saving(self) -> int:
        return sum([each.size for each in self.buffers.values()]) - self.layout.height

    def overlaps(self, offsets: Sequence[int]) -> list[tuple[int, int]]:
        """The positions of each two buffers that would share bytes at these offsets."""
        ends = [at + each.size for at, each in zip(offsets, self.buffers.values(), strict=True)]
        pairs = combinations(range(len(ends)), 2)
        return [(a, b) for a, b in pairs if max(offsets[a], offsets[b]) < min(ends[a], ends[b])]

    def below(self) -> dict[int, list[int]]:
        """From the bottom up, each buffer with the conflicting ones under it. Any layout that keeps
        this order is valid, whatever the sizes."""
        found: dict[int, list[int]] = {}
        for _, number in sorted(zip(self.layout.offsets, self.buffers, strict=True)):
            live = self.buffers[number].live
            found[number] = [other for other in found if self.buffers[other].live & live]
        return found

    def resized(self, buffers: dict[int, LiveBuffer]) -> "Arena":
        """The same buffers in the same order, which need not be the best for their new sizes."""
        ends: dict[int, int] = {}
        for number, below in self.below().items():
            start = max([ends[other] for other in below], default=0)
            ends[number] = aligned(start, buffers[number].alignment) + buffers[number].size
        height = max(ends.values())
        bound, peak = min(height, self.layout.bound), self.layout.peak
        if any(buffers[number].size != each.size for number, each in self.buffers.items()):
            unaligned = [Buffer(each.name, each.size) for each in buffers.values()]
            bound, peak = (
                height,
                solve(Problem(unaligned, problem_of(buffers).conflicts), steps=0).peak,
            )
        offsets = [ends[number] - each.size for number, each in buffers.items()]
        return Arena(buffers, Layout(offsets, height, bound, "", peak))


def problem_of(buffers: dict[int, LiveBuffer]) -> Problem:
    plain = [Buffer(each.name, each.size, each.alignment) for each in buffers.values()]
    return Problem(plain, meeting([each.live for each in buffers.values()]))


def pack(buffers: dict[int, LiveBuffer], steps: int) -> Arena:
    """All of them in one arena, as low as `steps` allow."""
    return Arena(buffers, solve(problem_of(buffers), steps=steps))


def by_kind(buffers: dict[int, LiveBuffer]) -> list[dict[int, LiveBuffer]]:
    """Without those that are apart."""
    groups: dict[str, dict[int, LiveBuffer]] = {}
    for number, buffer in buffers.items():
        if not buffer.apart:
            groups.setdefault(buffer.kind, {})[number] = buffer
    return list(groups.values())


def choose_arenas(buffers: list[LiveBuffer], steps: int, may_mix: bool = False) -> list[Arena]:
    """One for each kind that saves bytes. If kinds `may_mix` and no buffer is apart, a single arena
    for them all wins where it saves more."""
    numbered = dict(enumerate(buffers))
    packed = [pack(group, steps) for group in by_kind(numbered)]
    arenas = [each for each in packed if each.saving() > 0]
    if may_mix and len(packed) > 1 and not any(each.apart for each in buffers):
        mixed = pack(numbered, steps)
        if mixed.saving() > sum([each.saving() for each in arenas]):
            return [mixed]
    return arenas


def end_to_end(
    buffers: list[LiveBuffer], arenas: Sequence[Arena], capacity: int | None = None
) -> Layout:
    """Each arena and each buffer that is in none: the most aligned first, and dynamic ones last."""

    def alignment(arena: Arena) -> int:
        return _alignment(arena, buffers)

    def rank(arena: Arena) -> tuple[bool, int, int, int]:
        first, padding = min(arena.buffers), -arena.layout.height % alignment(arena)
        return buffers[first].is_dynamic, -alignment(arena), padding, first

    offsets, peak = [0] * len(buffers), []
    height = bound = 0
    for arena in sorted(_allocations(buffers, arenas), key=rank):
        start, numbers = aligned(height, alignment(arena)), list(arena.buffers)
        for number, offset in arena.offsets().items():
            offsets[number] = start + offset
        peak += [numbers[position] for position in arena.layout.peak]
        height = start + arena.layout.height
        bound = aligned(bound, alignment(arena)) + arena.layout.bound
    return Layout(offsets, height, bound, status_of(height, bound, capacity), sorted(peak))


def height_in_any_order(buffers: list[LiveBuffer], arenas: Sequence[Arena]) -> int:
    """No order of the static allocations of `end_to_end` makes it higher than this."""
    static, dynamic = list[tuple[int, int]](), list[tuple[int, int]]()
    for arena in _allocations(buffers, arenas):
        group = dynamic if buffers[min(arena.buffers)].is_dynamic else static
        group.append((arena.layout.height, _alignment(arena, buffers)))
    height = _padded_height(static) if static else 0
    if dynamic:
        height = aligned(height, max([each for _, each in dynamic])) + _padded_height(dynamic)
    return height


def _padded_height(allocations: list[tuple[int, int]]) -> int:
    """Each is a size and an alignment. Padding is bounded in two ways: before each but the first,
    by what its alignment may ask, and after each but the last, by what any alignment may."""
    sizes, alignments = [each[0] for each in allocations], [each[1] for each in allocations]
    grain, widest = gcd(*sizes), lcm(*alignments)
    if any(each & (each - 1) for each in alignments):  # Padding could leave the grain.
        grain = 1
    before = [each - gcd(each, grain) for each in alignments]
    after = [-each % widest for each in sizes]
    return sum(sizes) + min(sum(before) - min(before), sum(after) - min(after))


def _allocations(buffers: list[LiveBuffer], arenas: Sequence[Arena]) -> list[Arena]:
    """Each arena, and one for each buffer that is in none, unless it is empty."""
    packed = {number for arena in arenas for number in arena.buffers}
    alone = [
        Arena({number: each}, Layout([0], each.size, each.size, "", [0]))
        for number, each in enumerate(buffers)
        if number not in packed
    ]
    return [each for each in [*arenas, *alone] if each.layout.height]


def _alignment(arena: Arena, buffers: list[LiveBuffer]) -> int:
    return max([buffers[number].alignment for number in arena.buffers])
