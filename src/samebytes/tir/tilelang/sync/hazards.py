"""Finding an access that can follow another with no barrier between, on any path.

TileLang's `ThreadSync` takes a barrier in a branch or a loop as sure, does not follow a `while`
round, and ends an asynchronous access where it begins. Here each access stays *pending* along every
path until a barrier that its threads and the later one's both pass.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from samebytes.races.findings import WARP
from samebytes.races.terms import Term, apply, variable
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.nodes import constant_of
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.solve.conditions import usable
from samebytes.tir.tilelang.solve.contexts import Contexts, Loop
from samebytes.tir.tilelang.sync.roles import Roles
from samebytes.tir.tilelang.sync.sites import Site, Visit, clash, is_flat

_MOST_PATHS = 6  # From one site. More are joined, and what is known of them is forgotten.


@dataclass(frozen=True)
class _Pending:
    """`depth` is that of the outermost body that it has been in since.

    Once a handshake may have ordered it, or a barrier was passed while it was in flight, it
    `is_only_for_others`: we still keep other buffers off its bytes, but leave its own buffer to the
    kernel's author.
    """

    visit: Visit
    depth: int
    is_only_for_others: bool = False

    def knowing(self, *facts: Term) -> "_Pending":
        return self.visiting(facts=(*self.visit.facts, *facts))

    def having_met(self, threads: bytes) -> "_Pending":
        return self if threads in self.visit.met else self.visiting(met=(*self.visit.met, threads))

    def visiting(self, **changes: Any) -> "_Pending":
        return replace(self, visit=replace(self.visit, **changes))


@dataclass(frozen=True)
class Hazard:
    """A barrier before `place` would come between the two. A *handover* is between two buffers."""

    first: Site
    second: Site
    place: Statement

    @property
    def is_handover(self) -> bool:
        return self.first.access.buffer is not self.second.access.buffer


class _FoundError(Exception):
    def __init__(self, hazard: Hazard) -> None:
        self.hazard = hazard


class Hazards:
    """In its methods, a body that `is_new` is one whose own accesses have yet to be followed."""

    def __init__(self, contexts: Contexts, roles: Roles) -> None:
        self._contexts = contexts
        self._roles = roles
        self._met_at = cache(roles.met_at)
        buffers = contexts.kernel.buffers
        self._sharing = [a for a in buffers if any(a is not b and a.overlaps(b) for b in buffers)]
        self._sites: dict[Statement, list[Site]] = {}
        self._added: Mapping[Statement, Statement] = {}
        self._is_wanted: Callable[[Hazard], bool] = bool
        self._jumping: list[tuple[bool, _Pending]] = []  # With whether each leaves its loop.
        # For each branch that we are in and that threads part at, what all in it have waited for.
        self._parked: list[tuple[Statement, dict[Site, _Pending]]] = []

    def first(
        self, added: Mapping[Statement, Statement], is_wanted: Callable[[Hazard], bool]
    ) -> Hazard | None:
        """Each key of `added` has a barrier before it, for the threads that run its value."""
        self._added, self._is_wanted, self._parked = added, is_wanted, []
        try:
            self._body(self._contexts.kernel.body, [], 0, True)
        except _FoundError as found:
            return found.hazard
        return None

    def _body(
        self, body: list[Statement], pending: list[_Pending], depth: int, is_new: bool
    ) -> list[_Pending]:
        for statement in body:
            if not (pending or is_new):
                break
            if statement in self._added:
                pending = self._after_barrier(self._added[statement], statement.busy, pending)
            if not (statement.has_accesses or statement.orders or statement.converges):
                continue
            if statement.bodies and not is_flat(statement, self._contexts):
                pending = self._control(statement, pending, depth, is_new)
            else:
                pending = self._whole(statement, pending, depth, is_new)
        return pending

    def _whole(
        self, statement: Statement, pending: list[_Pending], depth: int, is_new: bool
    ) -> list[_Pending]:
        sites = [site for each in nested([statement]) for site in self._sites_of(each)]
        if statement.has_barrier and self._roles.is_plain_barrier(statement):
            pending = self._after_barrier(statement, statement.busy, pending)
            self._check(sites[:1], pending)  # A reduction has another between its write and read.
            sites = sites[1:]
        elif statement.has_barrier or statement.has_handshake or statement.calls_foreign:
            pending = self._left_to_the_author(pending, statement)
        self._check(sites, pending)
        if is_new:
            pending = pending + self._begun(sites, depth)
        if statement.converges:
            pending = [p if p.visit.team >= WARP else p.visiting(team=WARP) for p in pending]
        if statement.has_wait or statement.has_handshake:
            pending = [_after_wait(statement, each, depth) for each in pending]
        if not (statement.has_jump or statement.has_return):
            return pending
        leaves = all(name != "continue_loop" for name, _, _ in statement.calls)
        facts = self._uniform(self._contexts.conditions_around(statement))
        for each in pending if statement.has_jump else []:
            self._jumping.append((leaves, each.knowing(*facts)))
        return pending if any(each.diverges for each in statement.ancestry()) else []

    def _control(
        self, statement: Statement, pending: list[_Pending], depth: int, is_new: bool
    ) -> list[_Pending]:
        self._check(sites := self._sites_of(statement), pending)
        if is_new:
            pending = pending + self._begun(sites, depth + 1)
        follow = self._loop if statement.is_loop else self._branch
        paths: dict[Site, dict[_Pending, None]] = {}
        for each in follow(statement, pending, depth + 1, is_new):
            paths.setdefault(each.visit.site, {})[_within(each, depth)] = None
        pending = [each for many in paths.values() for each in self._joined(list(many))]
        is_handshake = statement.may_spin and not statement.has_barrier
        return self._left_to_the_author(pending, statement) if is_handshake else pending

    def _branch(
        self, branch: Statement, pending: list[_Pending], depth: int, is_new: bool
    ) -> Iterator[_Pending]:
        parked: dict[Site, _Pending] = {}
        if branch.diverges:
            self._parked.append((branch, parked))
        ends = [self._body(body, pending, depth, is_new) for body in branch.bodies]
        if branch.diverges:
            self._parked.pop()
        yield from parked.values()
        for arm, end in enumerate(ends):
            only_here = set(pending).difference(ends[1 - arm])
            for each in end:
                if each not in only_here:
                    yield each
                elif not self._roles.is_role(branch):  # Or the other arm has it, with who has met.
                    facts = self._uniform([self._contexts.condition(branch, arm)])
                    skips = branch.has_barrier or branch.has_jump or branch.has_return
                    yield each.knowing(*facts) if skips else each

    def _loop(
        self, statement: Statement, pending: list[_Pending], depth: int, is_new: bool
    ) -> Iterator[_Pending]:
        """Follows the first trip, the one after any trip, and one that is later still."""
        loop, body = self._contexts.loop(statement), statement.bodies[0]
        if not statement.orders:  # All that is pending meets every trip.
            passed = self._body(body, pending, depth, False)
            yield from passed if loop.trips else pending
            begun = self._body(body, [], depth, is_new)
            self._body(body, [self._later(each, loop, False) for each in begun], depth, False)
            yield from (self._left(each, loop, False) for each in begun)
            return
        skipped = self._uniform([apply("not", loop.runs(0))])
        for each in [] if loop.trips else pending:
            yield each.knowing(*skipped)
        pending = [each.knowing(apply("eq", variable(loop.trip), 0)) for each in pending]
        for turn in range(min(3, loop.trips or 3)):
            outer, self._jumping = self._jumping, []
            ended = self._body(body, pending, depth, is_new and not turn)
            jumping, self._jumping = self._jumping, outer
            ended += [_within(each, depth) for leaves, each in jumping if not leaves]
            ended = [each.knowing(*self._uniform([loop.goes_on])) for each in ended]
            yield from (self._left(each, loop, False) for leaves, each in jumping if leaves)
            yield from (self._left(each, loop, True) for each in ended)
            pending = [self._later(each, loop, not turn) for each in ended]

    def _left(self, pending: _Pending, loop: Loop, is_from_last_trip: bool) -> _Pending:
        last = variable(self._contexts.new_trip(loop.trips))
        pending = replace(pending, visit=pending.visit.replacing(loop.trip, last))
        ends = apply("not", loop.runs(apply("add", last, 1)))
        return pending.knowing(*self._uniform([ends] if is_from_last_trip else []))

    def _later(self, pending: _Pending, loop: Loop, is_next: bool) -> _Pending:
        trip = variable(loop.trip)
        earlier = (
            apply("sub", trip, 1) if is_next else variable(self._contexts.new_trip(loop.trips))
        )
        visit = pending.visit.replacing(loop.trip, earlier)
        return replace(pending, visit=visit).knowing(apply("gt", trip, 0 if is_next else earlier))

    def _after_barrier(
        self, statement: Statement, busy: int, pending: list[_Pending]
    ) -> list[_Pending]:
        """For the threads that run `statement`."""
        role, left = self._roles.of(statement), []
        met = () if role.all() else (role.tobytes(),)
        for each in pending:
            site = each.visit.site
            if site.access.queue and site.access.buffer.bit & busy:
                left.append(replace(each, is_only_for_others=True))
            elif site.access.queue == intrinsics.LOADS:
                continue  # Whoever has read it has waited for it.
            elif met and not self._park(each, statement, met):
                left.append(each.having_met(*met))
        return left

    def _park(self, pending: _Pending, barrier: Statement, met: tuple[bytes, ...]) -> bool:
        """An access within a role that has since met matters again only after the role."""
        site = pending.visit.site
        for branch, parked in self._parked[-1:]:
            if branch in site.statement.ancestry()[:-1] and branch in barrier.ancestry()[:-1]:
                if site not in parked or not pending.is_only_for_others:
                    parked[site] = self._joined([pending.visiting(met=met)], most=0)[0]
                return True
        return False

    def _joined(self, paths: list[_Pending], most: int = _MOST_PATHS) -> list[_Pending]:
        """Those that come from one site."""
        if len(paths) <= most:
            return paths
        site, contexts = paths[0].visit.site, self._contexts
        loops = [contexts.loop(each) for each in site.statement.ancestry()[:-1] if each.is_loop]
        trips = tuple((each.trip, variable(contexts.new_trip(each.trips))) for each in loops)
        met = tuple(m for m in paths[0].visit.met if all(m in each.visit.met for each in paths))
        visit = Visit(site, trips, (), min(each.visit.team for each in paths), met)
        is_only_for_others = all(each.is_only_for_others for each in paths)
        return [_Pending(visit, max(p.depth for p in paths), is_only_for_others)]

    def _left_to_the_author(self, pending: list[_Pending], handshake: Statement) -> list[_Pending]:
        """What every thread did stays with us, but for the threads that `handshake` may order."""
        left = []
        for each in pending:
            site = each.visit.site
            if each.is_only_for_others:
                left.append(each)
            elif (
                not site.access.queue
                and self._roles.of(site.statement).all()
                and not np.all(met := self._met_at(handshake))
            ):
                is_same = met is None or site.access.buffer in self._sharing
                left.append(each if is_same else each.having_met(met.tobytes()))
            elif site.access.buffer in self._sharing or site.access.queue == intrinsics.STORES:
                left.append(replace(each, is_only_for_others=True))
        return left

    def _begun(self, sites: list[Site], depth: int) -> list[_Pending]:
        return [_Pending(Visit(site, team=site.access.team), depth) for site in sites]

    def _check(self, sites: list[Site], pending: list[_Pending]) -> None:
        for site in sites:
            for each in pending:
                earlier = each.visit.site
                is_authors = each.is_only_for_others or earlier.access.queue == intrinsics.LOADS
                is_authors &= earlier.access.buffer is site.access.buffer
                if is_authors or not earlier.access.may_clash_with(site.access):
                    continue
                if each.visit.met and self._have_met(each.visit, site):
                    continue
                if clash(each.visit, site, self._contexts):
                    hazard = Hazard(earlier, site, site.statement.ancestry()[each.depth])
                    if self._is_wanted(hazard):
                        raise _FoundError(hazard)

    def _have_met(self, visit: Visit, site: Site) -> bool:
        threads = self._roles.of(visit.site.statement) | self._roles.of(site.statement)
        return any(np.frombuffer(each, bool)[threads].all() for each in visit.met)

    def _uniform(self, conditions: list[Term]) -> list[Term]:
        indices = self._contexts.indices
        return [each for each in usable(conditions) if each.variables.isdisjoint(indices)]

    def _sites_of(self, statement: Statement) -> list[Site]:
        if statement not in self._sites:
            self._sites[statement] = [
                Site(access, statement, self._contexts, self._roles.indices)
                for access in statement.accesses
            ]
        return self._sites[statement]


def _within(pending: _Pending, depth: int) -> _Pending:
    return pending if pending.depth <= depth else replace(pending, depth=depth)


def _after_wait(statement: Statement, pending: _Pending, depth: int) -> _Pending:
    """An access in flight may end here, so a barrier is of use only from here on."""
    access = pending.visit.site.access
    if not (access.queue and access.buffer.bit & statement.busy):
        return pending
    waits = [
        call for name, call, _ in statement.calls if intrinsics.WAITS.get(name) == access.queue
    ]
    if not waits and (access.queue in intrinsics.WAITS.values() and not statement.has_handshake):
        return pending
    pending = replace(pending.visiting(met=(), team=access.team), depth=depth)
    ends_all = any(not call.args or constant_of(call.args[0]) == 0 for call in waits)
    return replace(pending, is_only_for_others=False) if ends_all else pending
