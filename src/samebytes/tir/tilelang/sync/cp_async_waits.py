"""Adding the wait for a `cp.async` that a kernel reads but never waits for.

The epilogue of a pipeline in TileLang 0.1.9 may lack it. One that a later wait covers is left
alone, since a pipeline reads one stage of a buffer while the next is in flight.
"""

from collections.abc import Iterator
from typing import Any

from samebytes.dataflow import members
from samebytes.tir.tilelang.read.intrinsics import COPIES, WAITS, queue_of
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir


def drains_needed(body: list[Statement], unawaited: int) -> list[tuple[Statement, Any]]:
    """Each statement that needs one before it, with that wait. The buffers `unawaited` have a copy
    in flight where the kernel ends."""
    places = [place for number in members(unawaited) for place in _places(body, 1 << number)]
    drain = tir.stmt_seq(tir.Evaluate(tir.ptx_commit_group()), tir.Evaluate(tir.ptx_wait_group(0)))
    return [(place, drain) for place in dict.fromkeys(places)]


def _places(body: list[Statement], buffer: int) -> Iterator[Statement]:
    copying = [n for n, each in enumerate(body) if _copies_to(each, buffer)]
    is_due = False
    for index, statement in enumerate(body):
        if index in copying:
            is_due = index == copying[-1] or not _waits(body)
            if is_due and not _waits([statement]):
                yield from (p for inner in statement.bodies for p in _places(inner, buffer))
        elif is_due and statement.reads & statement.busy_writing & buffer:
            is_due = False
            yield body[index - 1] if body[index - 1].is_barrier else statement


def _copies_to(statement: Statement, buffer: int) -> bool:
    calls = (call for each in nested([statement]) for call in each.calls)
    return any(queue_of(name) == COPIES and buffers & buffer for name, _, buffers in calls)


def _waits(body: list[Statement]) -> bool:
    return any(WAITS.get(name) == COPIES for each in nested(body) for name, _, _ in each.calls)
