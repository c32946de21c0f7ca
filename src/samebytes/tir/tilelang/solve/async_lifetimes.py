"""Making each asynchronous access last until its wait."""

from functools import cache, partial, reduce
from typing import Any, NamedTuple

from samebytes.dataflow import members, or_all
from samebytes.races.terms import Term, apply
from samebytes.tir.tilelang.read.intrinsics import (
    COMMITS,
    COPIES,
    LOADS,
    TENSOR_CORE,
    WAITS,
    queue_of,
)
from samebytes.tir.tilelang.read.nodes import constant_of, mbarrier_of
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.solve.conditions import can_hold, usable
from samebytes.tir.tilelang.solve.contexts import Contexts


class Work(NamedTuple):
    """`facts` held where it began, and still do."""

    queue: str
    buffer: int
    facts: tuple[Term, ...] = ()


# For each, the fewest groups that were committed since it was last begun.
Pending = dict[Work, int]
InFlight = dict[Statement, Pending]


def prolong_accesses(contexts: Contexts) -> int:
    """Let each statement read or write whatever may be in flight while it runs. Gives the buffers
    that a `cp.async` may still be writing at the end."""
    body = contexts.kernel.body
    if not any(each.has_queues for each in body):
        return 0
    follower = _Follower(contexts)
    at_the_end = follower.follow(body, {}, ())
    for each in [body, *[inner for statement in nested(body) for inner in statement.bodies]]:
        _await_unread_loads(each, follower.in_flight)
    _mark(body, {}, follower.in_flight)
    return or_all([1 << work.buffer for work in at_the_end if work.queue == COPIES])


class _Follower:
    def __init__(self, contexts: Contexts) -> None:
        self.in_flight: InFlight = {}
        self._contexts = contexts
        self._can_hold = cache(lambda facts: can_hold(contexts, list(facts)))
        self._facts = cache(partial(_facts_of, contexts))

    def follow(self, body: list[Statement], pending: Pending, facts: tuple[Term, ...]) -> Pending:
        for statement in body:
            self.in_flight[statement] = _joined(self.in_flight.get(statement, {}), pending)
            if not statement.bodies or not statement.has_queues:
                pending = _after(statement, pending, facts)
            elif statement.is_election:  # The thread that waits is the one that began.
                pending = self.follow(statement.bodies[0] + statement.bodies[1], pending, facts)
            elif statement.is_specialised:
                ends = [self.follow(role, pending, facts) for role in statement.bodies]
                pending = _without_loads(_joined(*ends), statement.reads)
            elif statement.is_loop:
                pending = self._after_loop(statement, pending, facts)
            else:
                pending = _joined(*[self._after_arm(statement, n, pending, facts) for n in (0, 1)])
        return pending

    def _after_arm(
        self, branch: Statement, arm: int, pending: Pending, facts: tuple[Term, ...]
    ) -> Pending:
        own = self._facts(branch, arm)
        pending = self._under(own, pending) if branch.has_wait else pending
        return self.follow(branch.bodies[arm], pending, facts + own)

    def _after_loop(self, loop: Statement, pending: Pending, facts: tuple[Term, ...]) -> Pending:
        trip, head = self._contexts.loop(loop).trip, pending
        while True:
            end = self.follow(loop.bodies[0], head, facts + self._facts(loop, 0))
            end = _forgetting(trip, end)
            if (again := _joined(head, end)) == head:
                break
            head = again
        if loop.has_jump:  # It may be left at any point.
            inside = [self.in_flight.get(each, {}) for each in nested([loop])]
            return _forgetting(trip, reduce(_joined, inside, _joined(head, end)))
        skipping = {} if loop.runs_its_body else self._under(self._facts(loop, 1), pending)
        return _without_loads(_joined(skipping, end), loop.reads)

    def _under(self, facts: tuple[Term, ...], pending: Pending) -> Pending:
        """What began under a condition is not in flight where that is false."""
        return {
            work: age
            for work, age in pending.items()
            if not (work.facts and facts) or self._can_hold(work.facts + facts)
        }


def _facts_of(contexts: Contexts, statement: Statement, arm: int) -> tuple[Term, ...]:
    """For a loop, arm 1 is the way past it. Of the thread, we keep nothing."""
    if statement.is_loop:
        runs = contexts.loop(statement).runs(0)
        condition = apply("not", runs) if arm else runs
    else:
        condition = contexts.condition(statement, arm)
    facts = usable([condition])
    return tuple(
        each for each in facts if each.variables and each.variables.isdisjoint(contexts.indices)
    )


def _forgetting(trip: int, pending: Pending) -> Pending:
    forgotten: Pending = {}
    for work, age in pending.items():
        work = work._replace(facts=tuple(each for each in work.facts if trip not in each.variables))
        forgotten[work] = min(age, forgotten.get(work, age))
    return forgotten


def _await_unread_loads(body: list[Statement], in_flight: InFlight) -> None:
    """A wait that no read follows is for a load too many, such as the last of a prefetching loop.
    That load has been in flight ever since its buffer was last touched."""
    loaded: dict[int, int] = {}  # For each mbarrier, the buffers whose loads signal it.
    for position, statement in enumerate(body):
        inside = nested([statement]) if statement.has_handshake else []
        for name, call, buffers in [call for each in inside for call in each.calls]:
            if queue_of(name) == LOADS:
                loaded |= {key: loaded.get(key, 0) | buffers for key in _mbarriers_of(call)}
            elif name.startswith("mbarrier_wait"):
                awaited = or_all([loaded.get(key, 0) for key in _mbarriers_of(call)])
                if not any(each.reads & awaited for each in body[position:]):
                    _keep_loading(body[: position + 1], awaited, in_flight)


def _keep_loading(body: list[Statement], buffers: int, in_flight: InFlight) -> None:
    for statement in reversed(body):
        buffers &= ~statement.touches
        loads = {Work(LOADS, number): 0 for number in members(buffers)}
        for each in nested([statement]):
            if each in in_flight:
                in_flight[each] = in_flight[each] | loads


def _mbarriers_of(call: Any) -> list[int]:
    return [found[0] for found in map(mbarrier_of, call.args) if found]


def _after(statement: Statement, pending: Pending, facts: tuple[Term, ...]) -> Pending:
    pending = _without_loads(pending, statement.reads)
    for name, call, buffers in statement.calls:
        if queue := queue_of(name):
            pending |= {Work(queue, number, facts): 0 for number in members(buffers)}
        elif name in COMMITS:
            pending = {
                work: age + 1 if work.queue == COMMITS[name] else age
                for work, age in pending.items()
            }
        elif name in WAITS and (left := constant_of(call.args[0] if call.args else 0)) is not None:
            pending = {
                w: age for w, age in pending.items() if w.queue != WAITS[name] or age <= left
            }
        elif name.startswith("ptx_cp_async_barrier"):
            pending = {
                work._replace(queue=LOADS) if work.queue == COPIES else work: age
                for work, age in pending.items()
            }
        elif name.startswith("mbarrier_wait"):
            pending = {work: age for work, age in pending.items() if work.queue != TENSOR_CORE}
    return pending


def _without_loads(pending: Pending, read: int) -> Pending:
    """A kernel waits for a load before it reads it."""
    return {w: age for w, age in pending.items() if w.queue != LOADS or not read >> w.buffer & 1}


def _joined(a: Pending, b: Pending) -> Pending:
    return a | {key: min(age, a.get(key, age)) for key, age in b.items()}


def _mark(body: list[Statement], around: Pending, in_flight: InFlight) -> None:
    for statement in body:
        pending = in_flight.get(statement, around)
        for queue, number, _ in pending:
            if queue in (COPIES, LOADS):
                statement.busy_writing |= 1 << number
            else:
                statement.busy_reading |= 1 << number
        for inner in statement.bodies:
            _mark(inner, pending, in_flight)
            for each in inner:
                statement.busy_reading |= each.busy_reading
                statement.busy_writing |= each.busy_writing
