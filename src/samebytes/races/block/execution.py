"""Running a block's steps. Threads go in step, with a mask for those that are active, until some
must wait for others. Those then get a group of their own, and the groups take turns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from samebytes.races.block.accesses import carry_out, out_of_bounds
from samebytes.races.block.choices import Choices
from samebytes.races.block.groups import AFTER_TRIP, BEFORE_TEST, Frame, Group, Local, in_any_trip
from samebytes.races.block.memory import Record
from samebytes.races.block.ordering import by_team
from samebytes.races.block.program import Program, is_bounded
from samebytes.races.block.state import State
from samebytes.races.block.suspicions import Event, Reason, StuckError, Suspicion
from samebytes.races.block.synchronization import Synchronization
from samebytes.races.findings import WARP
from samebytes.races.kernels import (
    Access,
    Assign,
    Await,
    Barrier,
    BlindSpot,
    Branch,
    Commit,
    Converge,
    Drain,
    Extent,
    Fetch,
    Jump,
    Loop,
    Obstacle,
    Setup,
    Signal,
    Step,
    Target,
)
from samebytes.races.terms import CONSTANT, LOAD, UNKNOWN, Table, Term, all_of, apply, constant

_ALL_LANES = (1 << WARP) - 1
_GUESSED_TRIPS = 2
_PIECES_PER_STEP, _RECORDS_PER_STEP = 1000, 20  # So many take about as long as a step.
_TRIPS_TO_RUN = {False: 16, True: 256}  # Of a loop that needs no choice, by whether we are precise.

_UNDECIDED = "it depends on `{}`, which we cannot compute"
_NO_ADDRESSES = Reason("we cannot compute the addresses")
_AT_MOST = Reason("we do not know just which bytes the instruction touches")


class Budget:
    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise StuckError(Reason("it has too many steps or ways to follow them all"))


class _RetryError(Exception):
    """The group has been split, and its parts take the step again."""


class Run:
    """It changes `state`. The methods for steps say whether the group got past them."""

    def __init__(self, program: Program, state: State, choices: Choices, budget: Budget) -> None:
        self.suspicions: list[Suspicion] = []
        self.is_coarse = False  # Whether precise choices would have known more.
        self._program = program
        self._state = state
        self._choices = choices
        self._budget = budget
        self._sync = Synchronization(state, self._suspect)
        self._awaited: dict[Group, tuple[Event, object]] = {}

    def advance(self, backwards: bool = False) -> bool:
        """Until each group has ended, waits, or is parked. Returns whether some are parked."""
        state = self._state
        for group in state.groups:
            group.is_parked = False
        while state.groups:
            steps = self._budget.steps
            for group in state.groups[:: -1 if backwards else 1]:
                self._run(group)
            if steps != self._budget.steps:
                continue
            if any(each.is_parked for each in state.groups):
                return True
            if not self._sync.release_a_warp():
                stuck = self._sync.deadlock([self._awaited_by(each) for each in state.groups])
                self._suspect(replace(stuck, doubt=next(iter(state.blind_spots), None)))
                break
        return False

    def _awaited_by(self, group: Group) -> tuple[Event, object]:
        if group.waiting is None:
            return self._awaited[group]
        return group.event(group.last_step().origin), group.waiting

    def _suspect(self, suspicion: Suspicion) -> None:
        self.suspicions.append(replace(suspicion, doubt=suspicion.doubt or self._state.doubt))

    def _run(self, group: Group) -> None:
        try:
            while group.frames and group.waiting is None and not group.is_parked:
                if not self._take_step(group, group.frames[-1]):
                    return
                self._budget.spend(1)
        except _RetryError:
            self._budget.spend(1)
            return
        if not group.frames and group in self._state.groups:
            self._state.groups.remove(group)
            self._sync.open_if_complete()

    def _take_step(self, group: Group, frame: Frame) -> bool:
        is_over = not frame.loop and frame.index == len(frame.body)
        if is_over or not (frame.active is group.members or frame.active.any()):
            self._leave(group)
        elif frame.loop:
            self._at_head(frame.loop, group, frame)
        else:
            step = frame.body[frame.index]
            if _HANDLERS[type(step)](self, step, group, frame) is False:
                return False
            frame.index += 1
        return True

    def _leave(self, group: Group) -> None:
        frame, ordering = group.frames.pop(), self._state.ordering
        if frame.loop:
            group.locals.pop(frame.loop.trip, None)
        if frame.converged is not None:
            ordering.converged = np.where(group.members, frame.converged, ordering.converged)

    def _split(self, group: Group, some: Any) -> None:
        """Unless they are all of it."""
        if not group.is_all(some):
            self._state.split(group, some)
            raise _RetryError

    def _evaluate(self, group: Group, frame: Frame, term: Term) -> Term:
        term = frame.axes.folded(term)
        return term.replacing(self._bindings(group, frame, term)) if term.variables else term

    def _bindings(self, group: Group, frame: Frame, term: Term) -> dict[int, Term | Table]:
        inputs = self._program.kernel.inputs
        locals = {key: group.get(key, frame) for key in term.variables if key not in inputs}
        return {**locals, **self._choices.inputs}

    def _in_any_thread(self, group: Group, frame: Frame, term: Term) -> Term:
        """What it is in one thread and one trip of each flat loop, which may be any."""
        pick = self._choices.any_number
        axes = {k: apply("floormod", pick(), v.datum.size) for k, v in frame.axes.values.items()}
        term = term.replacing(self._bindings(group, frame, term) | axes)
        return term.with_arrays(
            lambda each: apply("add", apply("floormod", pick(), np.ptp(each) + 1), each.min())
        )

    def _number(self, step: Step, group: Group, frame: Frame, term: Term) -> int:
        """What synchronises must be sure to happen, and its numbers alike in all active threads."""
        if frame.doubt:
            raise StuckError(
                Reason(f"threads wait or signal where {frame.doubt.text}", frame.doubt.origin)
            )
        term = self._choices.settled(self._evaluate(group, frame, term), is_bounded)
        term = self._choices.settled(term, lambda _: True)
        if term.op != CONSTANT:
            raise StuckError(Reason("we cannot compute the numbers in `{}`", step.origin))
        if term.is_scalar:
            return int(term.datum)
        first = term.datum[frame.active.argmax()]
        if (term.datum[frame.active] != first).any():
            self._split(group, frame.active & (term.datum == first))
        return int(first)

    def _condition(self, group: Group, frame: Frame, term: Term, must_decide: bool) -> Term:
        choices, condition = self._choices, self._evaluate(group, frame, term)
        if condition.op == CONSTANT:
            return condition
        if must_decide or choices.is_precise or not choices.is_of_inputs(condition):
            condition = choices.decided(condition, frame.active)
        elif condition.is_known:
            self.is_coarse = True
        if condition.op != CONSTANT:
            choices.leaves_open(condition)
        return condition

    def _branch(self, branch: Branch, group: Group, frame: Frame) -> None:
        traits = self._program.traits[branch]
        condition = self._condition(group, frame, branch.condition, traits.steers)
        sure, possible = condition.bounds({})
        takers = [_among(frame.active, each) for each in (possible, np.logical_not(sure))]
        is_open = sure is not possible and np.any((sure != possible) & frame.active)
        if traits.blocks and not is_open and takers[0] is not None and takers[1] is not None:
            self._split(group, takers[0])
        holds = [branch.condition, apply("not", branch.condition)] if is_open else []
        for arm in (1, 0):
            if (body := branch.bodies()[arm]) and takers[arm] is not None:
                group.frames.append(inner := frame.inner(body, takers[arm]))
                if is_open:
                    self._put_in_doubt(inner, branch, holds[arm])

    def _put_in_doubt(self, frame: Frame, control: Step, condition: Term) -> None:
        frame.doubt = Reason(_UNDECIDED, control.origin)
        frame.undecided = (*frame.undecided, condition)
        frame.converged = self._state.ordering.converged

    def _loop(self, loop: Loop, group: Group, frame: Frame) -> None:
        program, contents = self._program, self._state.contents
        if program.can_flatten(loop, frame.axes) and (
            frame.active.ndim > 1 or all(map(contents.is_full, program.traits[loop].in_order))
        ):
            group.frames.append(inner := frame.inner(loop.body, frame.active))
            inner.axes = frame.axes.within(loop)
        else:
            group.frames.append(inner := frame.inner([], frame.active))
            inner.loop = loop
            group.locals[loop.trip] = Local(constant(-1), group.members)

    def _at_head(self, loop: Loop, group: Group, frame: Frame) -> None:
        trip = group.locals[loop.trip].value
        if frame.index == AFTER_TRIP:
            group.locals[loop.trip] = Local(apply("add", trip, 1), group.members)
            frame.index, group.is_parked = BEFORE_TEST, self._should_park(loop, group, frame)
            return
        condition = self._condition(group, frame, loop.goes_on, must_decide=True)
        sure, possible = condition.bounds({})
        takers = _among(frame.active, possible)
        is_open = np.any((sure != possible) & frame.active) or (
            frame.may_be_left and not loop.trips
        )
        if takers is not None and is_open:
            if not self._may_go_on(loop, group, frame):
                takers = None
            elif frame.converged is None:
                self._put_in_doubt(frame, loop, constant(True))
        if takers is None:
            self._leave(group)
            return
        frame.active, frame.index = takers, AFTER_TRIP
        group.frames.append(inner := frame.inner(loop.body, takers))
        if condition.op != CONSTANT:
            inner.undecided = (*frame.undecided, loop.goes_on)

    def _should_park(self, loop: Loop, group: Group, frame: Frame) -> bool:
        choices = self._choices
        if choices.is_plain or loop.trip not in self._program.counters:
            return False
        if self._evaluate(group, frame, loop.goes_on).op != CONSTANT or loop.goes_on.op == CONSTANT:
            return True
        trips = loop.trips or group.locals[loop.trip].value.number
        if loop.trips and not choices.is_precise:
            self.is_coarse = True
            return True
        return trips is None or trips > _TRIPS_TO_RUN[choices.is_precise]

    def _may_go_on(self, loop: Loop, group: Group, frame: Frame) -> bool:
        """Whether any thread does, where we cannot tell which."""
        if self._choices.is_plain:
            self._state.doubt = self._state.doubt or Reason(_UNDECIDED, loop.origin)
            return (group.locals[loop.trip].value.number or 0) < _GUESSED_TRIPS
        needs = self._in_any_thread(group, frame, loop.goes_on).conjuncts()
        needs = [apply("ne", self._choices.any_number(), 0), *[e for e in needs if e.is_known]]
        return bool(self._choices.value(all_of(needs)))

    def _assign(self, step: Assign, group: Group, frame: Frame) -> None:
        choices = self._choices
        if step.key in self._program.counters and not frame.doubt:
            self._split(group, frame.active)
        value = self._evaluate(group, frame, step.value)
        if isinstance(step, Fetch):
            value = self._fetched(step, value)
        value = choices.settled(value, lambda t: is_bounded(t) and not choices.is_of_inputs(t))
        group.set(step.key, UNKNOWN if frame.doubt else value, frame.active)

    def _fetched(self, step: Fetch, index: Term) -> Term:
        """Until its buffer is next written, all that fetch one element get the same."""
        if self._choices.is_plain or not (index.is_scalar and index.is_known):
            return UNKNOWN
        if step.buffer and self._state.contents.is_as_first_fetched(step.buffer):
            return Term(LOAD, index, datum=step.table)
        return self._choices.any_number()

    def _access(self, access: Access, group: Group, frame: Frame) -> None:
        choices, state, doubt = self._choices, self._state, frame.doubt
        is_for_proofs = access.extent is Extent.AT_MOST and not access.is_write
        if is_for_proofs if choices.is_plain else access.extent is Extent.AT_LEAST:
            return
        sure, possible = self._condition(group, frame, access.guard, False).bounds({})
        if (happens := _among(frame.active, possible)) is None:
            return
        if sure is not possible and np.any((sure != possible) & frame.active):
            doubt = doubt or Reason("it depends on a condition within the statement")
        start = self._start(access, group, frame)
        footprint = None
        if start.op == CONSTANT:
            footprint = self._program.footprint(access, start.datum, happens)
        if footprint is None or access.extent is Extent.AT_MOST:
            doubt = doubt or _AT_MOST if footprint else _NO_ADDRESSES
        time, passed = 0 if access.queue else state.ordering.time, len(state.blind_spots)
        record = Record(access, footprint, in_any_trip(happens), time, doubt, group.trips(), passed)
        pieces, earlier = (
            len(footprint.starts) if footprint else 0,
            state.records.count_near(access.buffer),
        )
        self._budget.spend(pieces // _PIECES_PER_STEP + earlier // _RECORDS_PER_STEP)
        if footprint is None:
            self._check_bounds(record, group, frame)
        for each in carry_out(record, state, group, partial(self._evaluate, group, frame)):
            self._suspect(each)
        if footprint and footprint.stray and not (choices.is_plain or len(footprint.starts)):
            raise StuckError(None)  # Or a loop over ever later bytes would have no end.

    def _start(self, access: Access, group: Group, frame: Frame) -> Term:
        if access.extent is Extent.UNKNOWN:
            return UNKNOWN
        choices, start = self._choices, self._evaluate(group, frame, access.start)
        if start.op == CONSTANT or not start.is_known:
            return start
        start = choices.settled(start, is_bounded)
        if start.op != CONSTANT and not _has_loads(start):
            self.is_coarse = True
            return choices.settled(start, lambda _: True) if choices.is_precise else start
        return start

    def _check_bounds(self, record: Record, group: Group, frame: Frame) -> None:
        access = record.access
        if (
            access.extent is Extent.UNKNOWN
            or access.buffer.size is None
            or access.is_indexed_by_data()
        ):
            return
        last = access.length + sum((count - 1) * stride for count, stride in access.repeats)
        within = [
            apply("ge", access.start, 0),
            apply("le", access.start, access.buffer.size - last),
        ]
        strays = all_of([*frame.undecided, access.guard, apply("not", all_of(within))])
        suspicion = out_of_bounds(record, 0, 0)
        self._choices.suspects_if(self._in_any_thread(group, frame, strays), suspicion)

    def _jump(self, jump: Jump, group: Group, frame: Frame) -> None:
        if jump.target is Target.END_OF_KERNEL and not frame.doubt:
            self._split(group, frame.active)
            self._state.returned = self._state.returned | frame.active
        group.jump(jump.target)

    def _barrier(self, step: Barrier, group: Group, frame: Frame) -> None:
        number, count = (self._number(step, group, frame, t) for t in (step.number, step.count))
        if step.waits:
            self._split(group, frame.active)
        self._sync.barrier(step, group, number, count)

    def _converge(self, step: Converge, group: Group, frame: Frame) -> None:
        mask = step.mask and self._evaluate(group, frame, step.mask)
        if mask is None or mask.number == _ALL_LANES:
            if mask and not frame.doubt and (by_team(frame.threads, WARP) & ~frame.threads).any():
                self._split(group, frame.threads)
            if not self._sync.converge(step, group):
                raise _RetryError
        elif mask.op == CONSTANT and np.all((mask.datum == _lanes(frame.threads)) | ~frame.threads):
            self._state.ordering.converge(frame.threads)
        else:
            self._blind_spot(step, group, frame)

    def _setup(self, step: Setup, group: Group, frame: Frame) -> None:
        index, count = (self._number(step, group, frame, t) for t in (step.index, step.count))
        self._state.ordering.set_up((step.array, index), count)

    def _signal(self, step: Signal, group: Group, frame: Frame) -> None:
        index, due = (self._number(step, group, frame, t) for t in (step.index, step.bytes_due))
        self._sync.signal(step, group, index, due)

    def _await(self, step: Await, group: Group, frame: Frame) -> bool:
        index, parity = (self._number(step, group, frame, t) for t in (step.index, step.parity))
        self._split(group, frame.active)
        if self._sync.has_passed(step, group, index, parity):
            return True
        self._awaited[group] = group.event(step.origin), (step.array, index)
        return False

    def _commit(self, step: Commit, group: Group, frame: Frame) -> None:
        """Without one that may not happen, work only stays in flight longer."""
        self._state.doubt = self._state.doubt or frame.doubt
        if not frame.doubt:
            self._state.records.commit(step.queue, frame.active)

    def _drain(self, step: Drain, group: Group, frame: Frame) -> None:
        state = self._state
        state.doubt = state.doubt or frame.doubt
        if not frame.doubt:
            left = self._number(step, group, frame, step.left)
            state.records.end(step.queue, frame.active, state.ordering.time, left)

    def _blind_spot(self, step: Step, group: Group, frame: Frame) -> None:
        self._state.blind_spots += (Reason("`{}` may order them", step.origin),)

    def _obstacle(self, step: Obstacle, group: Group, frame: Frame) -> None:
        raise StuckError(Reason(step.reason, step.origin))


_HANDLERS: dict[type, Callable[..., bool | None]] = {
    Access: Run._access,
    Assign: Run._assign,
    Await: Run._await,
    Barrier: Run._barrier,
    BlindSpot: Run._blind_spot,
    Branch: Run._branch,
    Commit: Run._commit,
    Converge: Run._converge,
    Drain: Run._drain,
    Fetch: Run._assign,
    Jump: Run._jump,
    Loop: Run._loop,
    Obstacle: Run._obstacle,
    Setup: Run._setup,
    Signal: Run._signal,
}


def _among(active: Any, holds: Any) -> Any:
    """None if it holds for no active thread."""
    if type(holds) is not np.ndarray:
        return active if holds else None
    both = active & holds
    return None if not both.any() else active if np.array_equal(both, active) else both


def _lanes(active: Any) -> Any:
    """For each thread, the active lanes of its warp as bits."""
    threads = np.arange(len(active))
    return np.bincount(threads // WARP, active << threads % WARP)[threads // WARP]


def _has_loads(term: Term) -> bool:
    return any(each.op == LOAD for each in term.subterms())
