"""The question and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from samebytes.hints import Final

OPTIMAL: Final = "optimal"  # No layout is lower.
FEASIBLE: Final = "feasible"  # It fits the capacity. A lower one may exist.
INFEASIBLE: Final = "infeasible"  # No layout fits the capacity.
BUDGET_SPENT: Final = "budget spent"  # The search stopped before it could say any of those.

# Keeps every sum within 64 bits.
MOST_BYTES: Final = 1 << 60


@dataclass(frozen=True)
class Buffer:
    """Live from `lower` up to, but not at, `upper`, except in the half-open `gaps`. With an
    `offset` it is pinned there."""

    name: str
    size: int
    alignment: int = 1
    lower: int = 0
    upper: int = 1
    offset: int | None = None
    gaps: tuple[tuple[int, int], ...] = ()

    def spans(self) -> list[tuple[int, int]]:
        """The half-open times at which it is live."""
        found, start = [], self.lower
        for lower, upper in [*sorted(self.gaps), (self.upper, self.upper)]:
            if start < lower:
                found.append((start, lower))
            start = max(start, upper)
        return found


@dataclass(frozen=True)
class Problem:
    """Two buffers may not share bytes if their lifetimes overlap. If `conflicts` is given, then
    lifetimes are ignored, and it lists those pairs by their positions in `buffers`."""

    buffers: Sequence[Buffer]
    conflicts: Sequence[tuple[int, int]] | None = None


@dataclass(frozen=True)
class Layout:
    """Always valid, whether or not it fits. No layout is lower than `bound`.

    `peak` are the positions of buffers that all conflict and are together the largest found.
    """

    offsets: list[int]
    height: int
    bound: int
    status: str
    peak: list[int]


def status_of(height: int, bound: int, capacity: int | None) -> str:
    if capacity is not None and height > capacity:
        return INFEASIBLE if bound > capacity else BUDGET_SPENT
    if height == bound:
        return OPTIMAL
    return BUDGET_SPENT if capacity is None else FEASIBLE


def overlapping(buffers: Sequence[Buffer]) -> list[tuple[int, int]]:
    """The positions of each two buffers that are live together."""
    spans = [(start, end, row) for row, each in enumerate(buffers) for start, end in each.spans()]
    pairs: dict[tuple[int, int], None] = {}
    live: list[tuple[int, int]] = []
    for start, end, row in sorted(spans):
        live = [each for each in live if each[0] > start]
        for _, other in live:
            pairs[min(row, other), max(row, other)] = None
        live.append((end, row))
    return list(pairs)
