"""Proving that statements write every byte of a buffer before they read it, by computing every
address that every thread touches.

Each thread index and loop counter is an axis of its own, so one NumPy operation serves them all.
Only a loop that both reads and writes the buffer is taken a trip at a time.
"""

from dataclasses import dataclass, replace
from math import gcd
from typing import Any

import numpy as np

from samebytes.races.footprints import Footprint, repeated
from samebytes.races.kernels import Extent
from samebytes.races.terms import THREAD, Term, UnknownError
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import Access, Allocation
from samebytes.tir.tilelang.read.statements import Statement
from samebytes.tir.tilelang.solve.contexts import Contexts

_MOST_POINTS = 1 << 21
_MOST_TRIPS = 16


class _StaleError(Exception):
    """A read may see bytes from before."""


@dataclass(frozen=True)
class _Place:
    """Which threads and trips are sure to come here, and which may."""

    values: dict[int, Any]
    sure: Any = True
    possible: Any = True
    axes: tuple[int, ...] = ()

    def under(self, sure: Any, possible: Any) -> "_Place":
        return replace(self, sure=self.sure & sure, possible=self.possible & possible)


def overwrites(contexts: Contexts, statements: list[Statement], buffer: Allocation) -> bool:
    """All threads must run `statements`."""
    if (indices := contexts.kernel.thread_indices()) is None:
        return False
    prover = _Prover(contexts, buffer, len(indices[THREAD]))
    try:
        return bool(
            prover.after(statements, _Place(indices), np.zeros(buffer.size or 0, bool)).all()
        )
    except _StaleError:
        return False


class _Prover:
    """`fresh` has, for each byte, whether it is sure to have been written."""

    def __init__(self, contexts: Contexts, buffer: Allocation, threads: int) -> None:
        self._contexts = contexts
        self._buffer = buffer
        self._threads = threads

    def after(self, statements: list[Statement], place: _Place, fresh: Any) -> Any:
        for statement in statements:
            if statement.touches & self._buffer.bit:
                fresh = self._after_one(statement, place, fresh)
                if fresh.all():
                    break
            if statement.has_jump or statement.has_return:
                raise _StaleError
        return fresh

    def _after_one(self, statement: Statement, place: _Place, fresh: Any) -> Any:
        if any(
            n.startswith(intrinsics.ALL_REDUCE) and b == self._buffer.bit
            for n, _, b in statement.calls
        ):
            return np.ones_like(fresh) if np.all(place.sure) else fresh  # It reads what it wrote.
        for access in statement.accesses:
            if access.buffer is self._buffer:
                fresh = self._after_access(access, statement, place, fresh)
        if statement.is_loop:
            return self._after_loop(statement, place, fresh)
        if not statement.bodies:
            return fresh
        bounds = [self._contexts.condition(statement, arm).bounds(place.values) for arm in (0, 1)]
        is_open = not np.array_equal(*bounds[0])
        if is_open and not statement.diverges:  # All threads take one arm, and we know not which.
            bounds = [(possible, possible) for _, possible in bounds]
        then, otherwise = [
            self.after(body, place.under(*arm), fresh)
            for body, arm in zip(statement.bodies, bounds, strict=True)
        ]
        return then & otherwise if is_open and not statement.diverges else then | otherwise

    def _after_loop(self, statement: Statement, place: _Place, fresh: Any) -> Any:
        loop, body, bit = self._contexts.loop(statement), statement.bodies[0], self._buffer.bit
        is_mixed = statement.reads & statement.writes & bit
        points = (loop.trips or _MOST_POINTS) * self._threads * np.prod(place.axes)
        if loop.trips and points <= _MOST_POINTS and not is_mixed and not statement.has_jump:
            axis = np.arange(loop.trips).reshape(-1, 1, *[1] * len(place.axes))
            values = place.values | {loop.trip: axis}
            return self.after(
                body, replace(place, values=values, axes=(*place.axes, loop.trips)), fresh
            )
        if (
            not is_mixed
        ):  # Its reads must be of fresh bytes in any trip, and its writes are not sure.
            return self.after(body, place.under(False, True), fresh)
        inside = fresh
        for trip in range(min(loop.trips or _MOST_TRIPS, _MOST_TRIPS)):
            if statement.diverges:
                break
            inside = self.after(
                body, replace(place, values=place.values | {loop.trip: trip}), inside
            )
            if inside.all() or trip + 1 == loop.trips:
                return inside if loop.trips and trip < loop.trips else fresh
        raise _StaleError

    def _after_access(self, access: Access, statement: Statement, place: _Place, fresh: Any) -> Any:
        only_writes = (
            access.is_write and not access.is_atomic and access.extent is not Extent.UNKNOWN
        )
        try:
            if access.extent is not Extent.EXACT:
                raise UnknownError
            sure, possible = self._resolved(access.guard, statement).bounds(place.values)
            happens = place.sure & sure if only_writes else place.possible & possible
            starts = self._resolved(access.start, statement).value(place.values)
        except UnknownError:
            if only_writes or not statement.reads & self._buffer.bit:
                return fresh
            raise _StaleError from None
        starts = repeated(starts, happens, access.repeats)
        footprint = Footprint(starts, happens, access.length, self._threads, self._buffer.size)
        grain = gcd(footprint.grain, len(fresh))
        cells = footprint.cells(grain)
        if only_writes:
            fresh = fresh.copy()
            fresh.reshape(-1, grain)[cells] = True
        elif not fresh.reshape(-1, grain)[cells].all():
            raise _StaleError
        return fresh

    def _resolved(self, term: Term, statement: Statement) -> Term:
        return self._contexts.resolve(term, statement.parent)
