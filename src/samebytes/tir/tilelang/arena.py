"""The layout of one kernel's dynamic shared memory."""

from dataclasses import replace
from itertools import combinations

from samebytes.memory import Layout, Problem, solve
from samebytes.memory.flow import meeting, members
from samebytes.memory.sharing import ALWAYS, Arena, LiveBuffer, pack, problem_of
from samebytes.tir.tilelang.intrinsics import SWIZZLE_ALIGNMENT
from samebytes.tir.tilelang.liveness import StepLiveness

_STEPS = 5_000_000
_STEPS_TO_KEEP_APART = 20_000
_MOST_TRIES = 64


def arena_of(liveness: StepLiveness, alignment: int, may_share: bool) -> Arena:
    """It has the buffers that the kernel touches, in the order in which it first does."""
    stated = liveness.kernel.function.attrs.get("tl.smem_alignment_map", {})
    touched = [number for step in liveness.steps.values() for number in members(step.touches)]
    buffers = {}
    for number in dict.fromkeys(touched):
        each = liveness.kernel.buffers[number]
        name, live = each.variable.name, _times_of(number, liveness.moments)
        needed = int(stated.get(name, SWIZZLE_ALIGNMENT if each.is_swizzled else 1))
        buffers[number] = LiveBuffer(name, each.size or 0, max(alignment, needed), live)
    if not may_share:
        unshared = {number: replace(each, live=ALWAYS) for number, each in buffers.items()}
        return Arena(buffers, pack(unshared, _STEPS).layout)
    return Arena(buffers, _with_fewest_overlaps(pack(buffers, _STEPS), liveness.loosely))


def _times_of(number: int, moments: list[int]) -> int:
    """A moment at which nothing is live takes no time."""
    return sum(1 << time for time, now in enumerate(filter(None, moments)) if now >> number & 1)


def _with_fewest_overlaps(arena: Arena, loosely: list[int]) -> Layout:
    """An overlap may cost a barrier, so those that save nothing are undone: all at once, or all
    inside loops, and then the others one at a time."""
    problem, best = problem_of(arena.buffers), arena.layout
    apart, tried = dict.fromkeys(problem.conflicts or []), set[tuple[int, int]]()
    in_loops = meeting([_times_of(number, loosely) for number in arena.buffers])
    groups = [in_loops, list(combinations(range(len(arena.buffers)), 2))]
    for _ in range(_MOST_TRIES):
        untried = [pair for pair in arena.overlaps(best.offsets) if pair not in tried]
        if not untried:
            break
        if not groups:
            tried.add(untried[0])
        more = apart | dict.fromkeys(groups.pop() if groups else untried[:1])
        layout = solve(Problem(problem.buffers, list(more)), best.height, _STEPS_TO_KEEP_APART)
        if layout.height <= best.height:
            apart, best = more, replace(best, offsets=layout.offsets)
    return best
