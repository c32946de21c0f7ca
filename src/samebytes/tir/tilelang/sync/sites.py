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
    constant,
    variable,
)
from samebytes.tir.tilelang.read.footprints import Footprint
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.conditions import can_hold, solutions, usable
from samebytes.tir.tilelang.solve.contexts import Contexts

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
    def _conditions(self) -> list[Term]:
        own = self._contexts.resolve(self.access.guard, self.statement.parent)
        return usable([*self._contexts.conditions_around(self.statement), own])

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

    For two buffers, a no is a proof. For one, it says that no values that we tried lead there.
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
        return None if solutions(contexts, facts, []) else False
    earlier = [trips.get(key, variable(key)) for key in site.parameters or []]
    rows = solutions(contexts, facts, [*earlier, *map(variable, second.parameters or [])])
    pairs = [(row[: len(earlier)], row[len(earlier) :]) for row in rows[:_MOST_PAIRS]]
    return any(_threads_meet(first, a, second, b) for a, b in pairs)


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
