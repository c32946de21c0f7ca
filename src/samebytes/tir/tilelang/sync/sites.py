"""An access where it stands in a kernel, and whether two of them can come to one byte."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samebytes.tir.tilelang.read.accesses import Access, Extent
from samebytes.tir.tilelang.read.expressions import (
    THREAD,
    WARP,
    Term,
    UnknownError,
    all_of,
    apply,
    constant,
    variable,
)
from samebytes.tir.tilelang.read.footprints import Footprint
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.conditions import can_hold, solutions, usable
from samebytes.tir.tilelang.solve.contexts import Contexts
from samebytes.tir.tilelang.solve.proofs import is_impossible

_MOST_POINTS = 1 << 18
_MOST_PAIRS = 64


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
        self._footprints: dict[tuple[int, ...], Footprint | None] = {}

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
    def _all_conditions(self) -> list[Term]:
        own = self._contexts.resolve(self.access.guard, self.statement.parent)
        return [*self._contexts.conditions_around(self.statement), own]

    @cached_property
    def _conditions(self) -> list[Term]:
        return usable(self._all_conditions)

    def has_known_conditions(self) -> bool:
        """Otherwise `touches` holds for more threads than do."""
        return all(each.is_known for each in self._all_conditions)

    @cached_property
    def facts(self) -> list[Term]:
        """What holds, for all threads alike, whenever it runs."""
        return [each for each in self._conditions if each.variables.isdisjoint(self._axes)]

    @cached_property
    def _terms(self) -> tuple[Term, Term]:
        start = self._contexts.resolve(self.access.start, self.statement.parent)
        guard = all_of([each for each in self._conditions if each not in self.facts])
        return start.replacing(self._axes), guard.replacing(self._axes)

    @cached_property
    def parameters(self) -> list[int] | None:
        """The variables that its footprint depends on, or None if we cannot compute that."""
        if self.access.extent is Extent.UNKNOWN or not self._terms[0].is_known:
            return None
        keys = [each.datum for term in self._terms for each in term.subterms() if each.variables]
        return list(dict.fromkeys(key for key in keys if key is not None))

    def new_axes(self) -> dict[int, Term]:
        """A variable of its own for the trip of each flat loop around it."""
        trips = [key for key in self._axes if key not in self._indices]
        return {key: variable(self._contexts.new_key()) for key in trips}

    def reaches(self, byte: Term) -> Term:
        """As a condition, with an array of values wherever threads or flat trips differ."""
        start = self._terms[0]
        return _within(byte, start, apply("add", start, self.access.length))

    def touches(self, byte: Term, thread: Term, trips: dict[int, Term]) -> Term:
        """As a condition, on the thread of that number in those trips."""
        others = trips | self._contexts.kernel.indices_of(thread)
        start = self._contexts.resolve(self.access.start, self.statement.parent).replacing(others)
        end = apply("add", start, self.access.length)
        holds = [each.replacing(others) for each in self._conditions if each not in self.facts]
        holds += [_within(thread, 0, len(self._indices[THREAD])), _within(byte, start, end)]
        if self.access.buffer.size is not None:
            holds += [apply("ge", start, 0), apply("le", end, self.access.buffer.size)]
        return all_of(holds)

    def footprint(self, values: tuple[int, ...]) -> Footprint | None:
        """For those of `parameters`."""
        if values not in self._footprints:
            (start, guard), named = (
                self._terms,
                dict(zip(self.parameters or [], values, strict=True)),
            )
            try:
                shape = self.access.length, len(self._indices[THREAD]), self.access.buffer.size
                self._footprints[values] = Footprint(
                    start.value(named), guard.bounds(named)[1], *shape
                )
            except UnknownError:
                self._footprints[values] = None
        return self._footprints[values]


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


def clash(first: Visit, second: Site, contexts: Contexts) -> bool | None:
    """Whether two threads can come to one byte. None if we cannot compute their addresses.

    A no is a proof. Small values are tried first, since that finds most that do meet.
    """
    site, trips = first.site, dict(first.trips)
    is_handover = site.access.buffer is not second.access.buffer
    is_computed = site.parameters is not None and second.parameters is not None
    is_fixed = site.parameters == [] == second.parameters
    if is_handover:
        is_fixed &= site.access.extent is Extent.EXACT and second.access.extent is Extent.EXACT
    if is_fixed and not _threads_meet(first, (), second, ()):
        return False
    facts = [*first.facts, *[each.replacing(trips) for each in site.facts], *second.facts]
    if is_handover:
        return can_hold(contexts, facts)
    if not is_computed:
        return None if can_hold(contexts, facts) else False
    earlier = [trips.get(key, variable(key)) for key in site.parameters or []]
    rows = solutions(contexts, facts, [*earlier, *map(variable, second.parameters or [])])
    pairs = [(row[: len(earlier)], row[len(earlier) :]) for row in rows[:_MOST_PAIRS]]
    if any(_threads_meet(first, a, second, b) for a, b in pairs):
        return True
    byte = variable(contexts.new_key())
    if is_impossible([*facts, site.reaches(byte).replacing(trips), second.reaches(byte)]):
        return False  # As for two stages of a pipeline, which is far quicker to prove.
    return not is_impossible([*facts, *_meeting(first, second, contexts)])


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
    if before.is_write and not after.is_write and first.site.has_known_conditions():
        # One that wrote the byte itself may read it.
        holds.append(apply("not", first.site.touches(byte, other, trips | old_axes)))
    team = max(first.team, min(after.team, WARP))
    holds.append(apply("ne", apply("floordiv", one, team), apply("floordiv", other, team)))
    for members in first.met:
        have_met = np.frombuffer(members, bool)
        holds.append(apply("not", apply("and", _among(one, have_met), _among(other, have_met))))
    counters = {key for each in holds for key in each.variables if key in contexts.trips}
    return holds + [apply("ge", variable(key), 0) for key in sorted(counters)]


def _among(thread: Term, members: Any) -> Term:
    edges = np.flatnonzero(np.diff(members, prepend=False, append=False)).tolist()
    spans = zip(edges[::2], edges[1::2], strict=True)
    return apply("not", all_of([apply("not", _within(thread, *each)) for each in spans]))


def _within(number: Term, start: Term | int, end: Term | int) -> Term:
    return apply("and", apply("ge", number, start), apply("lt", number, end))


def _threads_meet(first: Visit, a: tuple[int, ...], second: Site, b: tuple[int, ...]) -> bool:
    old, new, before, after = (
        first.site.footprint(a),
        second.footprint(b),
        first.site.access,
        second.access,
    )
    if old is None or new is None:
        return True
    distance = (after.buffer.offset or 0) - (before.buffer.offset or 0)
    if before.is_write:
        ones, others, _ = old.meetings(new, distance, but_own=not after.is_write)
    else:
        ones, others, _ = new.meetings(old, -distance, but_own=False)
    team = max(first.team, min(after.team, WARP)) if before.buffer is after.buffer else 1
    strangers = ones // team != others // team
    for members in first.met:
        have_met = np.frombuffer(members, bool)
        strangers &= ~(have_met[ones] & have_met[others])
    return bool(strangers.any())
