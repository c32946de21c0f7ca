"""Handing a part to the exact search in native/search.c."""

from array import array
from itertools import accumulate
from math import gcd

from samebytes.hints import Final, final
from samebytes.memory import _search
from samebytes.memory.parts import Part

FOUND: Final = 0
IMPOSSIBLE: Final = 1

# The search keeps a table of all pairs, and one descent alone takes the square of this in steps.
_MOST_BUFFERS: Final = 2_000


def can_search(part: Part) -> bool:
    return part.is_covered and len(part.rows) <= _MOST_BUFFERS


def granule(part: Part) -> int:
    """A number that divides the height of every layout in which each buffer rests on something."""
    unit, previous = gcd(*part.sizes), 0
    while unit != previous:  # Until each alignment divides it, or is a multiple of it.
        previous = unit
        unit = gcd(unit, *[each.alignment for each in part.buffers if unit % each.alignment])
    return unit


def lower_bound(part: Part) -> int:
    """The fullest section. If all offsets have a common factor, only its top buffer is unpadded."""
    unit = gcd(*[each.alignment for each in part.buffers])
    if unit == 1 or not can_search(part):
        return max(part.totals)
    padded, most_padding = list(part.totals), [0] * len(part.totals)
    for size, runs in zip(part.sizes, part.runs, strict=True):
        padding = -size % unit
        for start, end in runs if padding else []:
            for section in range(start, end):
                padded[section] += padding
                most_padding[section] = max(most_padding[section], padding)
    return max([total - spared for total, spared in zip(padded, most_padding, strict=True)])


@final
class Search:
    """After `FOUND`, `offsets` fit the capacity."""

    def __init__(self, part: Part) -> None:
        unit = granule(part)
        alignments = [each.alignment if unit % each.alignment else 1 for each in part.buffers]
        twins: dict[object, int] = {}
        kinds = zip(part.sizes, alignments, [tuple(runs) for runs in part.runs], strict=True)
        self._sections = len(part.totals)
        self._sizes, self._alignments = array("q", part.sizes), array("q", alignments)
        self._first_runs = array("q", accumulate([len(runs) for runs in part.runs], initial=0))
        self._runs = array("q", [end for runs in part.runs for run in runs for end in run])
        self._twins = array("q", [twins.setdefault(kind, len(twins)) for kind in kinds])
        self._priorities = array("q", _priorities(part))
        self.offsets = array("q", [0] * len(part.rows))

    def run(self, capacity: int, steps: int) -> tuple[int, int]:
        """The outcome, and the steps spent."""
        return _search.search(
            self._sizes,
            self._alignments,
            self._first_runs,
            self._runs,
            self._twins,
            self._priorities,
            self.offsets,
            self._sections,
            capacity,
            steps,
        )


def _priorities(part: Part) -> list[int]:
    """Three orders, by how long a buffer lives, its area, and its fullest section."""
    keys: list[list[tuple[int, int, int]]] = [[], [], []]
    for buffer, runs in zip(part.buffers, part.runs, strict=True):
        length = buffer.upper - buffer.lower if part.has_lifetimes else len(runs)
        area = length * buffer.size
        total = max([max(part.totals[start:end]) for start, end in runs])
        keys[0].append((-length, -area, -total))
        keys[1].append((-total, -area, -length))
        keys[2].append((-total, -length, -area))
    priorities = []
    for each in keys:
        order = sorted(range(len(each)), key=each.__getitem__)
        priorities += sorted(range(len(each)), key=order.__getitem__)
    return priorities
