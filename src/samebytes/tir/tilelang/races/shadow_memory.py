"""Shared memory during one run: what has been done to it, and what each new access races with."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.findings import IN_FLIGHT, OVERWRITTEN, UNORDERED
from samebytes.tir.tilelang.races.vector_clocks import Ordering, ThreadGroup
from samebytes.tir.tilelang.read.accesses import Access, Allocation, Extent
from samebytes.tir.tilelang.read.expressions import WARP
from samebytes.tir.tilelang.read.footprints import Footprint
from samebytes.tir.tilelang.read.statements import Statement


@dataclass(eq=False)
class Record:
    """An access by the threads that are `active`. Without a `footprint`, it is to unknown bytes.

    It is done at `time`, which is None while it is in flight. A clock says so in the column of each
    thread, or else in `column`. `doubt` is why it may not really happen.
    """

    access: Access
    statement: Statement
    footprint: Footprint | None
    active: Any
    time: int | None
    team: int
    doubt: str
    began: int
    column: int | None = None
    commits: int = 0


@dataclass(frozen=True)
class Collision:
    """At byte `address` of the first one's buffer, where that is known."""

    kind: str
    first: Record
    second: Record
    threads: tuple[int, int] = (0, 0)
    address: int | None = None


Meetings = dict[tuple[Footprint, Footprint], tuple[Any, Any, Any]]


class Memory:
    """`meetings` are kept between runs. `together` gains each two accesses that were compared."""

    def __init__(
        self,
        ordering: Ordering,
        sharing: list[Allocation],
        meetings: Meetings,
        together: set[tuple[Access, Access]],
    ) -> None:
        self.collisions: dict[tuple[Statement, Statement, bool], Collision] = {}
        self.in_flight: list[Record] = []
        self.splits_warps = False
        self._ordering = ordering
        self._meetings = meetings
        self._together = together
        self._records: dict[Allocation, dict[object, Record]] = {}
        self._rivals: dict[Allocation, list[Allocation]] = {}
        size = max([(each.offset or 0) + (each.size or 0) for each in sharing], default=0)
        self._writers = np.full(size, -1, np.int32)  # For each byte, a place in `_writes`.
        self._writes: list[Record] = []
        self._owners = {each: np.zeros(each.size or 0, bool) for each in sharing}
        self._lost = {each: np.zeros(each.size or 0, bool) for each in sharing}

    def add(self, record: Record, group: ThreadGroup) -> None:
        """A later record takes the place of one that is just like it."""
        access, buffer = record.access, record.access.buffer
        if buffer not in self._records:
            self._records[buffer], self._rivals[buffer] = {}, []
            for other in filter(buffer.overlaps, self._records):
                self._rivals[buffer].append(other)
                if other is not buffer:
                    self._rivals[other].append(buffer)
        for rival in self._rivals[buffer]:
            for earlier in self._records[rival].values():
                old = earlier.access
                if (old.is_write or access.is_write) and not (old.is_atomic and access.is_atomic):
                    self._together.add((old, access))
                    self._compare(earlier, record, group)
        self._records[buffer][record.footprint or (access, record.active.tobytes())] = record
        if record.time is None:
            self.in_flight.append(record)
        if buffer in self._owners:
            self._follow_values(record)

    def note(self, collision: Collision) -> None:
        first, second = collision.first, collision.second
        is_sure = collision.address is not None and not (first.doubt or second.doubt)
        self.collisions.setdefault((first.statement, second.statement, is_sure), collision)

    def settle(self, group: ThreadGroup) -> None:
        """All threads have just met, and have the clock of `group`."""
        for records in self._records.values():
            for key, each in list(records.items()):
                if each.time is not None and (
                    each.column is None or group.clock[each.column] >= each.time
                ):
                    del records[key]

    def forget(self) -> None:
        """Some trips were skipped."""
        self._records.clear()
        for bytes_ in [*self._owners.values(), *self._lost.values()]:
            bytes_[:] = False

    def _compare(self, first: Record, second: Record, group: ThreadGroup) -> None:
        if first.column is not None and group.clock[first.column] >= (first.time or 0):
            return
        if first.footprint is None or second.footprint is None:
            ones, others = _some_pairs(first.active, second.active)
            addresses = None
        else:
            ones, others, addresses = self._meeting(
                first, second, first.footprint, second.footprint
            )
        if not len(ones):
            return
        is_done = first.time is not None and first.column is None
        racing = self._unordered(first, second, ones, others, group) if is_done else ones >= 0
        if (
            not is_done and first.access.queue == second.access.queue
        ):  # A thread's own keep their order.
            racing &= ones != others
        if racing.any():
            at = int(
                (racing * (1 + (ones // WARP != others // WARP))).argmax()
            )  # Two warps if we can.
            address = None if addresses is None else int(addresses[at])
            threads = int(ones[at]), int(others[at])
            self.note(
                Collision(UNORDERED if is_done else IN_FLIGHT, first, second, threads, address)
            )

    def _meeting(
        self, first: Record, second: Record, old: Footprint, new: Footprint
    ) -> tuple[Any, Any, Any]:
        """A thread that has written a byte itself, as others did, reads what it wrote."""
        if (old, new) not in self._meetings:
            distance = (second.access.buffer.offset or 0) - (first.access.buffer.offset or 0)
            if first.access.is_write:
                found = old.meetings(new, distance, but_own=not second.access.is_write)
            else:
                others, ones, addresses = new.meetings(old, -distance, but_own=False)
                found = ones, others, addresses + distance
            self._meetings[old, new] = found
        return self._meetings[old, new]

    def _unordered(
        self, first: Record, second: Record, ones: Any, others: Any, group: ThreadGroup
    ) -> Any:
        ordering = self._ordering
        known = group.clock[: ordering.threads]
        if first.access.team > 1:  # Whoever of them has seen it end speaks for all.
            starts = np.arange(0, ordering.threads, first.access.team)
            known = np.repeat(np.maximum.reduceat(known, starts), first.access.team)
        racing = known[ones] < first.time
        if racing.any():
            team = max(first.team, min(second.team, WARP), WARP if self.splits_warps else 0)
            have_met = (
                np.minimum(ordering.converged[ones], ordering.converged[others]) >= first.time
            )
            racing &= (ones // team != others // team) & ~(
                have_met & (ones // WARP == others // WARP)
            )
        return racing

    def _follow_values(self, record: Record) -> None:
        """A buffer owns the bytes that it has written, and loses them to one that shares them."""
        buffer, footprint = record.access.buffer, record.footprint
        owned, lost = self._owners[buffer], self._lost[buffer]
        is_whole = footprint and not record.doubt and record.access.extent is Extent.EXACT
        if record.access.is_write and not is_whole:  # It may have won any back.
            owned[:] = lost[:] = False
        if footprint is None or not len(footprint.starts):
            return
        if not record.access.is_write:
            if lost[footprint.low : footprint.high].any():
                self._check_read(record, footprint)
            return
        if record.doubt:
            return
        grain = gcd(footprint.grain, len(owned))
        written = np.zeros_like(owned)
        written.reshape(-1, grain)[footprint.cells(grain)[0]] = True
        owned |= written
        lost &= ~written
        start = buffer.offset or 0
        self._writers[start : start + len(written)][written] = len(self._writes)
        self._writes.append(record)
        for other in self._owners:
            if other is not buffer and other.overlaps(buffer):
                shift = start - (other.offset or 0)
                low, high = max(0, shift), min(other.size or 0, shift + len(written))
                self._lost[other][low:high] |= (
                    self._owners[other][low:high] & written[low - shift : high - shift]
                )

    def _check_read(self, record: Record, footprint: Footprint) -> None:
        buffer = record.access.buffer
        addresses, threads = footprint.cells(1)
        if (gone := self._lost[buffer][addresses]).any():
            offset = (buffer.offset or 0) + int(addresses[gone.argmax()])
            writer = self._writes[self._writers[offset]]
            address = offset - (writer.access.buffer.offset or 0)
            assert writer.footprint
            cells, writers = writer.footprint.cells(1)
            pair = int(writers[(cells == address).argmax()]), int(threads[gone.argmax()])
            self.note(Collision(OVERWRITTEN, writer, record, pair, address))


def _some_pairs(first: Any, second: Any) -> tuple[Any, Any]:
    """Each thread of `first`, with the lowest and the highest of `second`."""
    ones, others = np.flatnonzero(first), np.flatnonzero(second)
    return np.tile(ones, 2), np.repeat(others[[0, -1]], len(ones))
