"""Running a kernel in several scenarios, and sorting what happened into races and doubts."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from samebytes.memory.flow import members
from samebytes.tir.tilelang.accesses import Access
from samebytes.tir.tilelang.kernel import TirKernel
from samebytes.tir.tilelang.races.execution import Run, run_block
from samebytes.tir.tilelang.races.findings import Doubt, Findings, Race
from samebytes.tir.tilelang.races.memory import Collision
from samebytes.tir.tilelang.races.program import Program
from samebytes.tir.tilelang.races.scenarios import Scenario, scenarios
from samebytes.tir.tilelang.statements import Statement, nested

STEPS = 60  # For each statement of a kernel, as lowering too takes longer for more of them.
_SOME_FOOTPRINTS = 4

_Pair = tuple[Statement, Statement]


def find_races(kernel: TirKernel, steps: int = STEPS) -> Findings:
    """The buffers of `kernel` have their offsets."""
    if not any(each.has_accesses for each in kernel.body):
        return Findings()
    if (indices := kernel.thread_indices()) is None:
        return Findings(open=[Doubt("the number of threads is not constant")])
    program, groups = Program(kernel, indices), [np.ones(len(indices[-1]), bool)]
    shown: dict[_Pair, Race] = {}
    doubts: dict[object, Doubt] = {}
    left, tried = steps * len(nested(kernel.body)), scenarios(program)
    for done, scenario in enumerate(tried):
        run = run_block(
            program, scenario.bound(), left if done + 1 == len(tried) else left * 2 // 3, groups
        )
        left -= (left if done + 1 == len(tried) else left * 2 // 3) - max(0, run.steps_left)
        for (first, second, _), collision in run.memory.collisions.items():
            if reason := _doubt_about(collision, run):
                accesses = collision.first.access, collision.second.access
                doubts.setdefault((first, second), _doubt(reason, accesses, (first, second)))
            elif (second, first) not in shown:
                shown.setdefault((first, second), _race(collision, scenario))
        doubts |= {gap: Doubt(gap) for gap in run.gaps}
    if kernel.reaches_other_blocks:
        doubts[None] = Doubt("other blocks of its cluster were not run")
    if not tried:
        doubts[None] = Doubt("we found no arguments that it may be launched with")
    elif tried[0].values:
        for pair, doubt in _untried(program):
            doubts.setdefault(pair, doubt)
        if any(each.has_handshake for each in kernel.body):
            doubts[None] = Doubt(f"its handshakes were run for only {len(tried)} sets of arguments")
    settled = {*shown, *[(second, first) for first, second in shown]}
    open_ = [doubt for key, doubt in doubts.items() if key not in settled]
    return Findings(list(shown.values()), list(dict.fromkeys(open_)))


def _doubt_about(collision: Collision, run: Run) -> str:
    first, second = collision.first, collision.second
    if collision.address is None:
        return "we cannot compute the addresses"
    for time, what in run.blind_spots:  # Another group's may come sooner or later in our run.
        if (
            time >= first.began
            or first.statement.ancestry()[0] is not second.statement.ancestry()[0]
            or any(s.diverges for s in first.statement.ancestry())
        ):
            if first is not second:
                return f"{what} may order them"
    return first.doubt or second.doubt


def _race(collision: Collision, scenario: Scenario) -> Race:
    first, second, address = collision.first, collision.second, collision.address or 0
    offset = first.access.buffer.offset
    return Race(
        collision.kind,
        first.access.buffer.variable.name,
        second.access.buffer.variable.name,
        address,
        None if offset is None else offset + address,
        collision.threads,
        (first.statement.text, second.statement.text),
        (first.access.is_write, second.access.is_write),
        scenario.shown(),
    )


def _doubt(reason: str, accesses: tuple[Access, Access], pair: _Pair) -> Doubt:
    names = dict.fromkeys(each.buffer.variable.name for each in accesses)
    return Doubt(reason, tuple(names), tuple(dict.fromkeys(each.text for each in pair)))


def _untried(program: Program) -> Iterator[tuple[_Pair, Doubt]]:
    """Accesses with a way from one to the other that has no barrier, and that no run took."""
    sites = [(a, s) for s in nested(program.kernel.body) for a in s.accesses]
    numbers = {access: number for number, (access, _) in enumerate(sites)}
    before = [0] * len(sites)

    def follow(body: list[Statement], pending: int) -> int:
        for statement in body:
            if not statement.bodies and (statement.has_barrier or statement.has_handshake):
                pending = 0
            for number in map(
                numbers.__getitem__,
                statement.accesses[statement.has_barrier and not statement.bodies :],
            ):
                before[number] |= pending
                pending |= 1 << number
            if not (statement.has_accesses or statement.orders) or not statement.bodies:
                jumped[-1] |= pending * statement.has_jump
            elif statement.is_loop:
                jumped.append(0)
                once = follow(statement.bodies[0], pending)
                again = (
                    follow(statement.bodies[0], once | jumped[-1])
                    if statement.orders or not statement.runs_its_body
                    else once
                )
                pending = once | again | jumped.pop() | pending * (not statement.runs_its_body)
            else:
                ends = [follow(arm, pending) for arm in statement.bodies]
                pending = ends[0] | ends[1]
        return pending

    jumped = [0]
    follow(program.kernel.body, 0)
    for (second, later), earlier in zip(sites, before, strict=True):
        for first, sooner in map(sites.__getitem__, members(earlier)):
            is_seen = (first, second) in program.together or (second, first) in program.together
            if first.may_clash_with(second) and not is_seen and _may_meet(program, first, second):
                reason = "a way from one to the other has no barrier, but no arguments that we tried lead there"
                yield (sooner, later), _doubt(reason, (first, second), (sooner, later))


def _may_meet(program: Program, first: Access, second: Access) -> bool:
    old, new = (
        list(islice(program.footprints.get(each, {}).values(), _SOME_FOOTPRINTS))
        for each in (first, second)
    )
    distance = (second.buffer.offset or 0) - (first.buffer.offset or 0)
    meetings = (a.meetings(b, distance, but_own=False) for a in old for b in new)
    return not (old and new) or any((ones != others).any() for ones, others, _ in meetings)
