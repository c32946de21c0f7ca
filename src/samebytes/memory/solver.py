"""The whole method: a bound, greedy layouts, an exact search, and a check of the result."""

from samebytes.alignment import aligned
from samebytes.errors import InputError
from samebytes.hints import Final, final
from samebytes.memory.exact import FOUND, IMPOSSIBLE, Search, can_search, granule, lower_bound
from samebytes.memory.greedy import greedy_layout
from samebytes.memory.parts import Part, split
from samebytes.memory.pinned import PinnedSearch
from samebytes.memory.problem import (
    MOST_BYTES,
    Buffer,
    Layout,
    Problem,
    overlapping,
    status_of,
)
from samebytes.memory.validator import first_overlap, validate

# A step takes some 20 ns. Whether buffers fit at all is worth more than the last few bytes.
STEPS_TO_MINIMIZE: Final = 100_000_000
STEPS_TO_FIT: Final = 2_000_000_000


def solve(problem: Problem, capacity: int | None = None, steps: int | None = None) -> Layout:
    """A layout that fits `capacity`, or without one the lowest, as far as `steps` allow.

    Names and the order of the buffers change nothing, beyond swapping identical buffers.
    """
    _check(problem)
    if steps is None:
        steps = STEPS_TO_MINIMIZE if capacity is None else STEPS_TO_FIT
    is_pinned = any(each.offset is not None for each in problem.buffers)
    layout = (_solve_pinned if is_pinned else _solve_free)(problem, capacity, steps)
    validate(problem, layout)
    return layout


def _solve_free(problem: Problem, capacity: int | None, steps: int) -> Layout:
    """Pays no heed to pins."""
    if problem.conflicts is None and any(each.gaps for each in problem.buffers):
        problem = Problem(problem.buffers, overlapping(problem.buffers))
    solver = _Solver(split(problem), capacity, min(steps, MOST_BYTES))
    offsets = [0] * len(problem.buffers)
    for part, part_offsets in zip(solver.parts, solver.layouts, strict=True):
        for row, offset in zip(part.rows, part_offsets, strict=True):
            offsets[row] = offset
    height = max(solver.heights, default=0)
    peak = max(solver.parts, key=lambda part: max(part.totals)).peak() if solver.parts else []
    return Layout(offsets, height, solver.bound, status_of(height, solver.bound, capacity), peak)


def _solve_pinned(problem: Problem, capacity: int | None, steps: int) -> Layout:
    """A layout without the pins gives a bound, and an order to start from."""
    search = PinnedSearch(problem)
    is_settled = search.height <= max(search.least, capacity or 0)
    free = _solve_free(problem, capacity, 0 if is_settled else steps // 2)
    search.follow(free.offsets)
    bound = max(free.bound, search.least)
    if capacity is not None and bound > capacity:
        steps = min(steps, STEPS_TO_MINIMIZE)
    if search.run(max(bound, capacity or 0), steps // 2):
        bound = search.height
    status = status_of(search.height, bound, capacity)
    return Layout(search.offsets, search.height, bound, status, free.peak)


def fault_in(buffer: Buffer) -> str:
    if buffer.size < 0:
        return f"its size, {buffer.size}, is negative"
    if buffer.alignment < 1:
        return f"its alignment, {buffer.alignment}, is less than 1"
    if buffer.upper <= buffer.lower:
        return f"its lifetime is empty: upper, {buffer.upper}, must exceed lower, {buffer.lower}"
    if buffer.offset is not None and (buffer.offset < 0 or buffer.offset % buffer.alignment):
        return f"its offset, {buffer.offset}, is negative or no multiple of its alignment"
    for lower, upper in buffer.gaps:
        if not buffer.lower <= lower < upper <= buffer.upper:
            return f"its gap {lower}-{upper} is empty, or not within its lifetime"
    return ""


def _check(problem: Problem) -> None:
    for buffer in problem.buffers:
        if fault := fault_in(buffer):
            raise InputError(f"buffer {buffer.name!r}: {fault}")
    pins = [buffer.offset for buffer in problem.buffers]
    highest = max([each or 0 for each in pins], default=0)
    if highest + sum([buffer.size + buffer.alignment for buffer in problem.buffers]) > MOST_BYTES:
        raise InputError("the buffers add up to more than 2^60 bytes, which is the limit")
    for pair in problem.conflicts or []:
        if min(pair) < 0 or max(pair) >= len(problem.buffers):
            raise InputError(f"the conflict {pair} names a buffer that is not there")
    if pinned := first_overlap(problem, pins):
        names = " and ".join([repr(each.name) for each in pinned])
        raise InputError(f"{names} are live together, and overlap at the offsets that they state")


@final
class _Solver:
    """Only the highest part matters, so the steps go to whichever that is."""

    def __init__(self, parts: list[Part], capacity: int | None, steps: int) -> None:
        self.parts = parts
        self.steps = steps
        self.bound = max([lower_bound(part) for part in parts], default=0)
        self.layouts = [greedy_layout(part, self.bound) for part in parts]
        self.heights = [part.height(each) for part, each in zip(parts, self.layouts, strict=True)]
        settled = 0  # No part need be lower than one that we have finished with.
        for index in sorted(range(len(parts)), key=lambda index: -self.heights[index]):
            goal = max(self.bound, settled, capacity or 0)
            if self.heights[index] > goal and self.steps > 0 and can_search(parts[index]):
                search = Search(parts[index])
                if capacity is not None and self.bound <= capacity:
                    self._try(index, search, capacity, self.steps)
                    goal = max(goal, self.bound)
                if capacity is None or self.bound > capacity:  # Say how much room it would take.
                    if capacity is not None:
                        self.steps = min(self.steps, STEPS_TO_MINIMIZE)
                    self._minimize(index, search, goal)
            settled = max(settled, self.heights[index])

    def _minimize(self, index: int, search: Search, goal: int) -> None:
        """Try the goal, which is most often the answer, and then bisect. A height at which the
        search gave up is not tried again."""
        unit = granule(self.parts[index])
        target = least = goal // unit * unit
        while least < self.heights[index] and self.steps > 0:
            is_last = target + unit >= self.heights[index]
            if not self._try(index, search, target, self.steps if is_last else self.steps // 3 + 1):
                least = target + unit
            target = (least + self.heights[index] - unit) // (2 * unit) * unit

    def _try(self, index: int, search: Search, capacity: int, steps: int) -> bool:
        outcome, spent = search.run(capacity, steps)
        part = self.parts[index]
        self.steps -= spent + len(part.rows) ** 2 // 8  # Setting up is work too.
        if outcome == FOUND:
            self.layouts[index] = list(search.offsets)
            self.heights[index] = part.height(self.layouts[index])
        elif outcome == IMPOSSIBLE:
            self.bound = max(self.bound, aligned(capacity + 1, granule(part)))
        return outcome == FOUND
