"""The layout of one kernel's dynamic shared memory."""

from dataclasses import replace
from itertools import combinations

from samebytes.dataflow import meeting, members
from samebytes.memory import Layout, Problem, solve
from samebytes.memory.sharing import ALWAYS, Arena, LiveBuffer, pack, problem_of
from samebytes.tir.tilelang.layout.live_ranges import StepLiveness
from samebytes.tir.tilelang.read.intrinsics import SWIZZLE_ALIGNMENT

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
    return Arena(buffers, _with_fewest_barriers(pack(buffers, _STEPS), liveness))


def _times_of(number: int, moments: list[int]) -> int:
    """A moment at which nothing is live takes no time."""
    return sum(1 << time for time, now in enumerate(filter(None, moments)) if now >> number & 1)


def _with_fewest_barriers(arena: Arena, liveness: StepLiveness) -> Layout:
    """An overlap may cost a barrier, so those that save nothing are undone: all at once, or all
    inside loops, or all that look costly, and then the others one at a time, the costly first."""
    problem, best, numbers = problem_of(arena.buffers), arena.layout, list(arena.buffers)
    apart, tried = dict.fromkeys(problem.conflicts or []), set[tuple[int, int]]()
    pairs, followers = list(combinations(range(len(numbers)), 2)), _close_followers(liveness)
    costly = [
        (a, b)
        for a, b in pairs
        if followers[numbers[a]] >> numbers[b] & 1 or followers[numbers[b]] >> numbers[a] & 1
    ]
    groups = [costly, meeting([_times_of(number, liveness.loosely) for number in numbers]), pairs]
    for _ in range(_MOST_TRIES):
        overlaps = dict.fromkeys(arena.overlaps(best.offsets))
        untried = [pair for pair in overlaps if pair not in tried]
        if not untried:
            break
        if not groups:
            tried.add(chosen := min(untried, key=lambda pair: pair not in costly))
            if chosen not in costly:  # It must not give way to one that is.
                apart |= dict.fromkeys(pair for pair in costly if pair not in overlaps)
        more = apart | dict.fromkeys(groups.pop() if groups else [chosen])
        layout = solve(Problem(problem.buffers, list(more)), best.height, _STEPS_TO_KEEP_APART)
        if layout.height <= best.height:
            apart, best = more, replace(best, offsets=layout.offsets)
    return best


def _close_followers(liveness: StepLiveness) -> list[int]:
    """For each buffer, those that may be touched after it before the next barrier. We guess that
    there is one wherever a buffer is read after it was written, or the other way round."""
    barriers, read, written = {}, 0, 0
    for node, step in liveness.steps.items():
        if step.is_barrier or step.reads & written or step.writes & read:
            barriers[node], read, written = -1, 0, 0
        read, written = read | step.reads, written | step.writes
    touches = {node: step.touches for node, step in liveness.steps.items()}
    recent = liveness.flow.spread(touches, barriers, forwards=True)
    followers = [0] * len(liveness.kernel.buffers)
    for node, step in liveness.steps.items():
        for number in members(recent[node]):
            followers[number] |= step.touches
    return followers
