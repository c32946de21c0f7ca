"""An access where it stands in a kernel, and whether two of them can come to one byte."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import count
from typing import Any

import numpy as np

from samebytes.races.block.choices import Choices
from samebytes.races.block.suspicions import StuckError
from samebytes.races.findings import WARP
from samebytes.races.footprints import Footprint, repeated
from samebytes.races.kernels import Extent
from samebytes.races.models import Model, holds_in_all_cases
from samebytes.races.terms import (
    CONSTANT,
    THREAD,
    UNKNOWN,
    ZERO,
    Term,
    all_of,
    apply,
    constant,
    variable,
)
from samebytes.tir.tilelang.read.accesses import Access, Cover
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.conditions import can_hold, usable, with_ranges
from samebytes.tir.tilelang.solve.contexts import Contexts

_MOST_POINTS = 1 << 18
_MOST_CASES = 64


def is_flat(statement: Statement, contexts: Contexts) -> bool:
    """Whether it is a loop with no place for a barrier, whose trips are taken all at once."""
    if not statement.is_loop or statement.orders or not contexts.loop(statement).trips:
        return False
    inside = (access for each in nested([statement]) for access in each.accesses)
    return statement.node.kind != tir.ForKind.SERIAL or not any(each.is_write for each in inside)


class Site:
    """The trips of the flat loops around it are axes of its footprint, as the threads are."""

    def __init__(
        self, access: Access, statement: Statement, contexts: Contexts, indices: dict[int, Any]
    ) -> None:
        self.access = access
        self.statement = statement
        self._contexts = contexts
        self._indices = indices
        self._footprints: dict[bytes, tuple[Footprint, int]] = {}

    @cached_property
    def _axes(self) -> dict[int, Term]:
        values, shape = dict(self._indices), [len(self._indices[THREAD])]
        for each in self.statement.ancestry()[-2::-1]:
            if is_flat(each, self._contexts):
                loop = self._contexts.loop(each)
                if np.prod(shape) * (trips := loop.trips or 0) <= _MOST_POINTS:
                    values[loop.trip] = np.arange(trips).reshape(-1, *[1] * len(shape))
                    shape.append(trips)
        return {key: constant(value) for key, value in values.items()}

    @cached_property
    def _cover(self) -> Cover:
        """A reduction orders its own accesses, so a few of its reads can stand for all."""
        access = self.access
        if access.extent is Extent.AT_LEAST and not access.queue:
            return Cover(access.start, access.length)
        return access.cover or Cover(UNKNOWN, 0)

    @cached_property
    def _span(self) -> int:
        return self._cover.length + sum((times - 1) * step for times, step in self.access.repeats)

    @cached_property
    def _all_conditions(self) -> list[Term]:
        own = self._contexts.resolve(self.access.guard, self.statement.parent)
        return [*self._contexts.conditions_around(self.statement), own]

    @cached_property
    def _conditions(self) -> list[Term]:
        return usable(self._all_conditions)

    def is_exact(self) -> bool:
        """Otherwise `touches` holds for more threads than do."""
        return not self.access.repeats and all(each.is_known for each in self._all_conditions)

    @cached_property
    def facts(self) -> list[Term]:
        """What holds, for all threads alike, whenever it runs."""
        return [each for each in self._conditions if each.variables.isdisjoint(self._axes)]

    @cached_property
    def _terms(self) -> tuple[Term, Term]:
        start = self._contexts.resolve(self._cover.start, self.statement.parent)
        guard = all_of([each for each in self._conditions if each not in self.facts])
        return start.replacing(self._axes), guard.replacing(self._axes)

    @cached_property
    def _parts(self) -> tuple[Term, Term]:
        """Its start as a sum: what is alike in all threads and flat trips, and the rest."""
        addends = self._terms[0].addends()
        moving = [each for each in addends if each.is_scalar and each.variables]
        rest = [each for each in addends if each not in moving]
        return reduce(partial(apply, "add"), moving, ZERO), reduce(
            partial(apply, "add"), rest, ZERO
        )

    @property
    def shift(self) -> Term:
        return self._parts[0]

    @property
    def is_computed(self) -> bool:
        return self._terms[0].is_known

    @property
    def is_fixed(self) -> bool:
        """Whether each thread touches the same bytes every time."""
        return not any(each.variables for each in self._terms)

    def new_axes(self) -> dict[int, Term]:
        """A variable of its own for the trip of each flat loop around it."""
        trips = [key for key in self._axes if key not in self._indices]
        return {key: variable(self._contexts.new_key()) for key in trips}

    def reaches(self, byte: Term) -> Term:
        """As a condition, with an array of values wherever threads or flat trips differ."""
        start = self._terms[0]
        return _within(byte, start, apply("add", start, self._span))

    def touches(self, byte: Term, thread: Term, trips: dict[int, Term]) -> Term:
        """As a condition, on the thread of that number in those trips."""
        others = trips | self._contexts.kernel.indices_of(thread)
        start = self._contexts.resolve(self._cover.start, self.statement.parent).replacing(others)
        end = apply("add", start, self._span)
        holds = [each.replacing(others) for each in self._conditions if each not in self.facts]
        holds += [_within(thread, 0, len(self._indices[THREAD])), _within(byte, start, end)]
        if self.access.buffer.size is not None:
            holds += [apply("ge", start, 0), apply("le", end, self.access.buffer.size)]
        return all_of(holds)

    def footprint(self, trips: dict[int, Term], choices: Choices) -> tuple[Footprint, int] | None:
        """Without its `shift`, and moved so that it begins at 0. Then where it really begins."""
        start = choices.settled(self._parts[1].replacing(trips), lambda _: True)
        if start.op != CONSTANT:
            return None
        if (key := np.asarray(start.datum).tobytes()) not in self._footprints:
            happens = self._terms[1].bounds({})[1]
            starts = repeated(start.datum, happens, self.access.repeats)
            lowest, shape = int(np.min(starts)), (self._cover.length, len(self._indices[THREAD]))
            self._footprints[key] = Footprint(starts - lowest, happens, *shape, None), lowest
        return self._footprints[key]

    @property
    def has_fixed_threads(self) -> bool:
        """Otherwise its footprint has all that may run it."""
        return not self._terms[1].variables


@dataclass(frozen=True)
class Visit:
    """A site as it was run earlier. `trips` give those that it ran in, where they are not the
    current ones, and `facts` hold on the way from there to here.

    Threads of one `team`, or of one of the sets `met`, have waited for each other since.
    """

    site: Site
    trips: tuple[tuple[int, Term], ...] = ()
    facts: tuple[Term, ...] = ()
    team: int = 1
    met: tuple[bytes, ...] = ()

    def replacing(self, trip: int, other: Term) -> "Visit":
        change = {trip: other}
        trips = {trip: variable(trip)} | dict(self.trips)
        changed = tuple((key, term.replacing(change)) for key, term in trips.items())
        facts = tuple(each.replacing(change) for each in self.facts)
        return Visit(self.site, changed, facts, self.team, self.met)


def clash(first: Visit, second: Site, contexts: Contexts) -> bool:
    """Whether two threads may come to one byte. A no is a proof."""
    site, trips = first.site, dict(first.trips)
    is_handover = site.access.buffer is not second.access.buffer
    is_fixed = site.is_fixed and second.is_fixed
    if is_handover:
        is_fixed &= site.access.extent is Extent.EXACT and second.access.extent is Extent.EXACT
    if is_fixed and not _threads_meet(first, second, Choices({})):
        return False
    facts = [*first.facts, *[each.replacing(trips) for each in site.facts], *second.facts]
    if is_handover or is_fixed or not (site.is_computed and second.is_computed):
        return can_hold(contexts, facts)
    byte = variable(contexts.new_key())
    near = with_ranges(
        contexts, [*facts, site.reaches(byte).replacing(trips), second.reaches(byte)]
    )
    if contexts.solver.is_impossible(near):
        return False  # As for two stages of a pipeline.
    if (answer := _clash_by_cases(first, second, contexts, near)) is not None:
        return answer
    return can_hold(contexts, [*facts, *_meeting(first, second, contexts)])


def _clash_by_cases(
    first: Visit, second: Site, contexts: Contexts, facts: list[Term]
) -> bool | None:
    """NumPy is far quicker than z3 with the indices of threads, so z3 only lists the distances that
    the two may have. None if those are too many, or if arguments decide which threads take part."""
    solver, tries = contexts.solver, count()

    def are_apart(model: Model) -> bool:
        return next(tries) < _MOST_CASES and not _threads_meet(first, second, model)

    try:
        if holds_in_all_cases(solver, facts, partial(Model, solver), are_apart):
            return False
    except StuckError:
        return None
    is_exact = first.site.has_fixed_threads and second.has_fixed_threads
    return True if is_exact and next(tries) <= _MOST_CASES else None


def _meeting(first: Visit, second: Site, contexts: Contexts) -> list[Term]:
    """What holds if two threads that nothing orders come to one byte of one buffer."""
    one, other, byte = (variable(contexts.new_key()) for _ in range(3))
    old_axes, new_axes = first.site.new_axes(), second.new_axes()
    trips = dict(first.trips)
    holds = [
        first.site.touches(byte, one, trips | old_axes),
        second.touches(byte, other, new_axes),
        *[apply("ge", each, 0) for each in [*old_axes.values(), *new_axes.values()]],
    ]
    before, after = first.site.access, second.access
    if before.is_write and not after.is_write and first.site.is_exact():
        # One that wrote the byte itself may read it.
        holds.append(apply("not", first.site.touches(byte, other, trips | old_axes)))
    team = max(first.team, min(after.team, WARP))
    holds.append(apply("ne", apply("floordiv", one, team), apply("floordiv", other, team)))
    for members in first.met:
        have_met = np.frombuffer(members, bool)
        holds.append(apply("not", apply("and", _among(one, have_met), _among(other, have_met))))
    return holds


def _among(thread: Term, members: Any) -> Term:
    edges = np.flatnonzero(np.diff(members, prepend=False, append=False)).tolist()
    spans = zip(edges[::2], edges[1::2], strict=True)
    return apply("not", all_of([apply("not", _within(thread, *each)) for each in spans]))


def _within(number: Term, start: Term | int, end: Term | int) -> Term:
    return apply("and", apply("ge", number, start), apply("lt", number, end))


def _threads_meet(first: Visit, second: Site, choices: Choices) -> bool:
    site, trips = first.site, dict(first.trips)
    old, new = site.footprint(trips, choices), second.footprint({}, choices)
    shift = choices.settled(apply("sub", second.shift, site.shift.replacing(trips)), lambda _: True)
    if old is None or new is None or shift.number is None:
        return True
    before, after = site.access, second.access
    distance = before.buffer.distance_to(after.buffer) + shift.number + new[1] - old[1]
    is_read_back = before.is_write and not after.is_write
    is_read_back &= site.is_exact() and site.has_fixed_threads
    ones, others, _ = old[0].meetings(new[0], distance, is_read_back)
    team = max(first.team, min(after.team, WARP)) if before.buffer is after.buffer else 1
    strangers = ones // team != others // team
    for members in first.met:
        have_met = np.frombuffer(members, bool)
        strangers &= ~(have_met[ones] & have_met[others])
    return bool(strangers.any())
