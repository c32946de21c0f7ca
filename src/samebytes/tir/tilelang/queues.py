"""Making each asynchronous access last until its wait."""

from typing import Any

from tilelang import tvm

from samebytes.memory.flow import members
from samebytes.tir.tilelang.intrinsics import COMMITS, COPIES, LOADS, TENSOR_CORE, WAITS, queue_of
from samebytes.tir.tilelang.statements import Statement

# For each queue and buffer, the fewest groups that were committed since it was last put to work.
Pending = dict[tuple[str, int], int]


def prolong_accesses(body: list[Statement]) -> None:
    """Let each statement read or write whatever may be in flight while it runs."""
    in_flight: dict[Statement, Pending] = {}
    _follow(body, {}, in_flight)
    _mark(body, {}, in_flight)


def _follow(
    body: list[Statement], pending: Pending, in_flight: dict[Statement, Pending]
) -> Pending:
    for statement in body:
        in_flight[statement] = _joined(in_flight.get(statement, {}), pending)
        if not statement.bodies or not statement.has_queues:
            pending = _after(statement, pending)
        elif statement.is_election:  # The thread that waits is the one that began.
            pending = _follow(statement.bodies[0] + statement.bodies[1], pending, in_flight)
        elif statement.is_specialised:
            pending = _after_roles(statement, pending, in_flight)
        elif statement.is_loop:
            pending = _after_loop(statement, pending, in_flight)
        else:
            pending = _joined(*[_follow(arm, pending, in_flight) for arm in statement.bodies])
    return pending


def _after_roles(
    branch: Statement, pending: Pending, in_flight: dict[Statement, Pending]
) -> Pending:
    ends = [_follow(role, pending, in_flight) for role in branch.bodies]
    return _without_loads(_joined(*ends), branch.reads)


def _after_loop(loop: Statement, pending: Pending, in_flight: dict[Statement, Pending]) -> Pending:
    head = pending
    while (again := _joined(head, end := _follow(loop.bodies[0], head, in_flight))) != head:
        head = again
    if loop.has_jump:  # It may be left at any point.
        return _joined(_joined(head, end), _all_inside(loop, in_flight))
    return _without_loads(end if loop.runs_its_body else head, loop.reads)


def _all_inside(statement: Statement, in_flight: dict[Statement, Pending]) -> Pending:
    pending = in_flight.get(statement, {})
    for inner in [each for body in statement.bodies for each in body]:
        pending = _joined(pending, _all_inside(inner, in_flight))
    return pending


def _after(statement: Statement, pending: Pending) -> Pending:
    pending = _without_loads(pending, statement.reads)
    for name, call, buffers in statement.calls:
        if queue := queue_of(name):
            pending |= {(queue, number): 0 for number in members(buffers)}
        elif name in COMMITS:
            pending = {key: age + (key[0] == COMMITS[name]) for key, age in pending.items()}
        elif name in WAITS and (left := _count(call.args[0] if call.args else 0)) is not None:
            pending = {k: age for k, age in pending.items() if k[0] != WAITS[name] or age <= left}
        elif name.startswith("ptx_cp_async_barrier"):
            pending = {(LOADS if q == COPIES else q, n): age for (q, n), age in pending.items()}
        elif name.startswith("mbarrier_wait"):
            pending = {key: age for key, age in pending.items() if key[0] != TENSOR_CORE}
    return pending


def _count(argument: Any) -> int | None:
    return int(argument) if isinstance(argument, (int, tvm.tirx.IntImm)) else None


def _without_loads(pending: Pending, read: int) -> Pending:
    """A kernel waits for a load before it reads it, and loads nothing that it will not read."""
    return {key: age for key, age in pending.items() if key[0] != LOADS or not read >> key[1] & 1}


def _joined(a: Pending, b: Pending) -> Pending:
    return a | {key: min(age, a.get(key, age)) for key, age in b.items()}


def _mark(body: list[Statement], around: Pending, in_flight: dict[Statement, Pending]) -> None:
    for statement in body:
        pending = in_flight.get(statement, around)
        for queue, number in pending:
            if queue in (COPIES, LOADS):
                statement.busy_writing |= 1 << number
            else:
                statement.busy_reading |= 1 << number
        for inner in statement.bodies:
            _mark(inner, pending, in_flight)
            for each in inner:
                statement.busy_reading |= each.busy_reading
                statement.busy_writing |= each.busy_writing
