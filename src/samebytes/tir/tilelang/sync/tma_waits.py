"""Adding the waits that a TMA load at the top of a kernel lacks.

When TileLang parts a producer from consumers, it moves the wait for such a load into the first
trip of the consumers' loop. A read before that loop then comes too soon, and if the loop has no
trips, so does whatever takes the bytes next. The load's mbarrier ends just one phase, so a second
wait is safe.
"""

from collections.abc import Iterator
from typing import Any

from samebytes.races.terms import Term, apply, variable
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import Allocation
from samebytes.tir.tilelang.read.nodes import constant_of
from samebytes.tir.tilelang.read.statements import Mbarrier, Statement, nested
from samebytes.tir.tilelang.solve.conditions import can_hold, usable
from samebytes.tir.tilelang.solve.contexts import Contexts

_MOST_PATHS = 8

_Paths = list[list[Term]]  # What holds on each that has passed no wait.


def waits_needed(contexts: Contexts) -> Iterator[tuple[Statement, Any]]:
    """Each statement that needs one before it, with that wait."""
    body = contexts.kernel.body
    for index, statement in enumerate(body):
        if statement.is_election and statement.has_queues:
            for mbarrier, buffers in _loads_in(statement).items():
                if waits := _only_waits(body, statement, mbarrier):
                    walk = _Walk(contexts, buffers, waits)
                    walk.after(body[index + 1 :], [[]])
                    yield from ((place, waits[0].node) for place in walk.places)


def _loads_in(election: Statement) -> dict[Mbarrier, list[Allocation]]:
    """The buffers that it loads, by the mbarrier that says when they have come."""
    loads: dict[Mbarrier, list[Allocation]] = {}
    for each in nested(election.bodies[0]):
        if (use := each.mbarrier_use) and use[0] == "tma_load" and use[1].lowest == use[1].highest:
            loads.setdefault(use[1], []).extend(access.buffer for access in each.accesses)
    return loads


def _only_waits(body: list[Statement], election: Statement, mbarrier: Mbarrier) -> list[Statement]:
    """Those for its first phase, if nothing else outside `election` bears on it."""
    waits, arrivals = [], []
    for each in nested(body):
        if not ((use := each.mbarrier_use) and use[1].may_be(mbarrier)):
            continue
        name, number = use[0], constant_of(each.calls[-1][1].args[-1])
        if each.ancestry()[0] is election:
            if name.startswith("ptx_arrive"):
                arrivals.append(each.parent)
        elif name.startswith("mbarrier_wait") and number == 0 and use[1] == mbarrier:
            waits.append(each)
        elif (name, number) != (intrinsics.MBARRIER_SETUP, 1):
            return []
    return waits if arrivals == [election] else []


class _Walk:
    def __init__(
        self, contexts: Contexts, buffers: list[Allocation], waits: list[Statement]
    ) -> None:
        self.places: list[Statement] = []
        self._contexts = contexts
        self._buffers = buffers
        self._waits = waits

    def after(self, body: list[Statement], paths: _Paths) -> _Paths:
        for statement in body:
            if not paths or statement in self._waits:
                return []
            inside = nested([statement])
            if any(each in self._waits for each in inside):
                paths = self._after_control(statement, paths)
            elif any(self._touches(each) and self._can_reach(each, paths) for each in inside):
                self.places.append(statement)
                return []
        return paths

    def _after_control(self, statement: Statement, paths: _Paths) -> _Paths:
        contexts = self._contexts
        if statement.is_loop:
            loop = contexts.loop(statement)
            first = self._under(
                apply("eq", variable(loop.trip), 0), self._under(loop.goes_on, paths)
            )
            if self.after(statement.bodies[0], first) or statement.has_jump:
                return self.after(statement.bodies[0], paths) + paths  # Not sure in its first trip.
            return self._under(apply("not", loop.runs(0)), paths)
        if statement.is_election:  # The kernel's author must then let the others wait for that one.
            return []
        ends = [
            path
            for arm, body in enumerate(statement.bodies)
            for path in self.after(body, self._under(contexts.condition(statement, arm), paths))
        ]
        return [] if statement.diverges else ends if len(ends) <= _MOST_PATHS else [[]]

    def _under(self, condition: Term, paths: _Paths) -> _Paths:
        facts = [e for e in usable([condition]) if e.variables.isdisjoint(self._contexts.indices)]
        return [each + facts for each in paths if can_hold(self._contexts, each + facts)]

    def _touches(self, statement: Statement) -> bool:
        return any(a.buffer.overlaps(b) for a in statement.accesses for b in self._buffers)

    def _can_reach(self, statement: Statement, paths: _Paths) -> bool:
        for condition in self._contexts.conditions_around(statement):
            paths = self._under(condition, paths)
        return bool(paths)
