"""Quick layouts, which give the search a height to beat."""

from bisect import bisect_left, insort
from collections.abc import Iterator

from samebytes.alignment import aligned
from samebytes.hints import Final, final
from samebytes.memory.parts import Part

_HOLES_TRIED: Final = 8


def greedy_layout(part: Part, good_enough: int) -> list[int]:
    """The lowest of several, or the first that is no higher than `good_enough`."""
    best: list[int] = []
    for offsets in _layouts(part):
        if not best or part.height(offsets) < part.height(best):
            best = offsets
        if part.height(best) <= good_enough:
            break
    return best


def _layouts(part: Part) -> Iterator[list[int]]:
    if part.neighbours is not None:
        lengths = [sum([end - start for start, end in runs]) for runs in part.runs]
        alignments = [buffer.alignment for buffer in part.buffers]
        areas = [size * length for size, length in zip(part.sizes, lengths, strict=True)]
        orders = [(part.sizes, lengths), (alignments, areas), (lengths, part.sizes)]
        paddings = [-buffer.size % buffer.alignment for buffer in part.buffers]
        if any(paddings):  # The buffer on top needs none.
            orders.append(([-each for each in paddings], areas))
        for major, minor in orders:
            keys = [(-a, -b) for a, b in zip(major, minor, strict=True)]
            order = sorted(range(len(keys)), key=keys.__getitem__)
            yield _first_fit(part, part.neighbours, order)
    if part.has_lifetimes:
        yield _linear_scan(part, [runs[0] for runs in part.runs])
        yield _linear_scan(part, [(-runs[0][1], -runs[0][0]) for runs in part.runs])


def _first_fit(part: Part, neighbours: list[list[int]], order: list[int]) -> list[int]:
    """Put each buffer in the lowest gap between those of its conflicts that are placed."""
    offsets, sizes = [-1] * len(order), part.sizes
    for buffer in order:
        offset, alignment = 0, part.buffers[buffer].alignment
        placed = [other for other in neighbours[buffer] if offsets[other] >= 0]
        for other in sorted(placed, key=offsets.__getitem__):
            if offset + sizes[buffer] <= offsets[other]:
                break
            offset = max(offset, aligned(offsets[other] + sizes[other], alignment))
        offsets[buffer] = offset
    return offsets


def _linear_scan(part: Part, lifetimes: list[tuple[int, int]]) -> list[int]:
    """Allocate and free in order of time, which takes no longer however many conflicts there are.
    Of buffers that begin together, the one that lasts longest goes lowest."""
    events = [(end, 0, 0, buffer) for buffer, (_, end) in enumerate(lifetimes)]
    events += [(start, 1, -end, buffer) for buffer, (start, end) in enumerate(lifetimes)]
    offsets, heap = [0] * len(lifetimes), _Heap()
    for _, begins, _, buffer in sorted(events):
        if begins:
            offsets[buffer] = heap.allocate(part.sizes[buffer], part.buffers[buffer].alignment)
        else:
            heap.free(offsets[buffer], offsets[buffer] + part.sizes[buffer])
    return offsets


@final
class _Heap:
    """Best fit. Everything from `top` up is free, and so are the holes below it."""

    def __init__(self) -> None:
        self.top = 0
        self.by_size: list[tuple[int, int]] = []
        self.end_of: dict[int, int] = {}
        self.start_of: dict[int, int] = {}

    def allocate(self, size: int, alignment: int) -> int:
        tightest = bisect_left(self.by_size, (size, 0))
        roomy = bisect_left(self.by_size, (size + alignment - 1, 0))
        holes = self.by_size[tightest : min(roomy, tightest + _HOLES_TRIED)]
        for length, start in holes + self.by_size[roomy : roomy + 1]:
            offset = aligned(start, alignment)
            if offset + size <= start + length:
                self._remove(start)
                self.free(offset + size, start + length)
                break
        else:
            start, offset = self.top, aligned(self.top, alignment)
            self.top = offset + size
        self.free(start, offset)
        return offset

    def free(self, start: int, end: int) -> None:
        if start == end:
            return
        if end in self.end_of:
            end = self._remove(end)
        if start in self.start_of:
            start = self.start_of[start]
            self._remove(start)
        if end == self.top:
            self.top = start
        else:
            self.end_of[start], self.start_of[end] = end, start
            insort(self.by_size, (end - start, start))

    def _remove(self, start: int) -> int:
        end = self.end_of.pop(start)
        del self.start_of[end]
        del self.by_size[bisect_left(self.by_size, (end - start, start))]
        return end
