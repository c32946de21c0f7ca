"""The question and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

OPTIMAL: Final = "optimal"  # No layout is lower.
FEASIBLE: Final = "feasible"  # It fits the capacity. A lower one may exist.
INFEASIBLE: Final = "infeasible"  # No layout fits the capacity.
BUDGET_SPENT: Final = "budget spent"  # The search stopped before it could say any of those.

# Keeps every sum within 64 bits.
MOST_BYTES: Final = 1 << 60


@dataclass(frozen=True)
class Buffer:
    """Live from `lower` up to, but not at, `upper`."""

    name: str
    size: int
    alignment: int = 1
    lower: int = 0
    upper: int = 1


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


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
