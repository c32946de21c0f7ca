"""Laying out buffers around those whose offsets are given."""

from samebytes.alignment import aligned
from samebytes.hints import Final, final
from samebytes.memory.problem import Problem, overlapping

_STEPS_PER_LOOK: Final = 20  # What a look at one neighbour costs here, in steps of the C search.


@final
class PinnedSearch:
    """Take any layout, and put its free buffers down again from the lowest up, each in the lowest
    gap. None of them rises. So it is enough to try first fit in every order in which it gives
    offsets that never fall.

    `offsets` is the lowest layout so far. Ties go by lifetime, size and alignment."""

    def __init__(self, problem: Problem) -> None:
        buffers = self.buffers = problem.buffers
        self.offsets = [each.offset or 0 for each in buffers]
        self._placed = [each.offset for each in buffers]
        self._floor = max([each.offset + each.size for each in buffers if each.offset is not None])
        keys = [(-each.size, each.lower, -each.upper, -each.alignment) for each in buffers]
        free = [row for row, each in enumerate(buffers) if each.offset is None and each.size]
        self._free = sorted(free, key=keys.__getitem__)
        self._steps = 0
        self._neighbours: list[list[int]] = [[] for _ in buffers]
        conflicts = problem.conflicts
        for a, b in overlapping(buffers) if conflicts is None and free else conflicts or []:
            if a != b and buffers[a].size and buffers[b].size:
                self._neighbours[a].append(b)
                self._neighbours[b].append(a)
        self.height = self._floor + sum([buffers[r].size + buffers[r].alignment for r in free]) + 1
        self.least = max([self._floor, *[self._lowest(row) + buffers[row].size for row in free]])
        self._try(self._free)

    def follow(self, offsets: list[int]) -> None:
        """Try the order of a layout that paid no heed to the pins."""
        self._try(sorted(self._free, key=offsets.__getitem__))

    def run(self, goal: int, steps: int) -> bool:
        """Stop at a height of `goal`. Returns whether no layout is lower than the one found."""
        self._steps = steps
        path: list[int] = []
        choices = [self._choices(0, -1)]
        while choices and self.height > goal and self._steps > 0:
            if len(path) == len(choices):
                self._placed[path.pop()] = None
            if not choices[-1]:
                choices.pop()
                continue
            offset, rank = choices[-1].pop()
            path.append(self._free[rank])
            self._placed[path[-1]] = offset
            if len(path) == len(self._free):
                self._keep_if_lower()
            else:
                choices.append(self._choices(offset, rank))
        return not choices

    def _choices(self, last_offset: int, last_rank: int) -> list[tuple[int, int]]:
        """The offset and rank of each buffer that may come next, with the lowest last."""
        found = []
        for rank, row in enumerate(self._free):
            if self._placed[row] is None:
                offset = self._lowest(row)
                if max(offset, last_offset) + self.buffers[row].size >= self.height:
                    return []
                if (offset, rank) > (last_offset, last_rank):
                    found.append((offset, rank))
        return sorted(found, reverse=True)

    def _try(self, order: list[int]) -> None:
        for row in order:
            self._placed[row] = self._lowest(row)
        self._keep_if_lower()
        for row in order:
            self._placed[row] = None

    def _keep_if_lower(self) -> None:
        offsets = [each or 0 for each in self._placed]
        height = max([self._floor, *[offsets[row] + self.buffers[row].size for row in self._free]])
        if height < self.height:
            self.offsets, self.height = offsets, height

    def _lowest(self, row: int) -> int:
        buffer, neighbours = self.buffers[row], self._neighbours[row]
        self._steps -= _STEPS_PER_LOOK * (len(neighbours) + 1)
        taken = [
            (start, start + self.buffers[other].size)
            for other in neighbours
            if (start := self._placed[other]) is not None
        ]
        offset = 0
        for low, high in sorted(taken):
            if offset + buffer.size <= low:
                break
            offset = max(offset, aligned(high, buffer.alignment))
        return offset
