"""Shared memory during a run: what has been done to it, and what each new access races with."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from samebytes.races.block.ordering import Ordering, by_team
from samebytes.races.block.suspicions import Event, Reason, Suspicion, Trips
from samebytes.races.findings import IN_FLIGHT, NEVER_WRITTEN, OVERWRITTEN, UNORDERED, WARP
from samebytes.races.footprints import Footprint, shifted
from samebytes.races.kernels import Access, Buffer

_MOST_COMMITS = 64  # No wait leaves so many groups in flight.


class Record(NamedTuple):
    """An access by the threads that are `active`. Without a `footprint`, it is to unknown bytes.

    It is done at `time`, which is 0 while it is in flight. A clock says so in the column of each
    thread, or else in `column`. `doubt` is why it may not really happen. The run had passed that
    many `blind_spots`.
    """

    access: Access
    footprint: Footprint | None
    active: Any
    time: int
    doubt: Reason | None
    trips: Trips
    blind_spots: int
    column: int = 0
    commits: int = 0

    def event(self, thread: int) -> Event:
        access = self.access
        return Event(access.origin, thread, self.trips, access.buffer, access.is_write)

    def is_known_to(self, clock: Any) -> bool:
        if self.column or not self.time:
            return bool(0 < self.time <= clock[self.column])
        return bool(self._known(clock)[self.active].min() >= self.time)

    def _known(self, clock: Any) -> Any:
        """Whoever of a team has seen it end speaks for all."""
        known = clock[: len(self.active)]
        return by_team(known, self.access.team) if self.access.team > 1 else known


class Collision(NamedTuple):
    kind: str
    first: Record
    second: Record
    threads: tuple[int, int]
    address: int

    def suspicion(self, doubt: Reason | None) -> Suspicion:
        first, second = self.first, self.second
        events = first.event(self.threads[0]), second.event(self.threads[1])
        return Suspicion(self.kind, events, self.address, first.doubt or second.doubt or doubt)


class Records:
    """The accesses that a later one may race with. One takes the place of an earlier that is just
    like it, since whatever races with that races with it too."""

    def __init__(self, rivals: dict[Buffer, list[Buffer]]) -> None:
        self._rivals = rivals
        self._of: dict[Buffer, dict[object, Record]] = {each: {} for each in rivals}

    def copy(self) -> "Records":
        other = copy(self)
        other._of = {buffer: dict(records) for buffer, records in self._of.items()}
        return other

    def all(self) -> list[Record]:
        return [each for records in self._of.values() for each in records.values()]

    def count_near(self, buffer: Buffer) -> int:
        return sum(len(self._of[each]) for each in self._rivals[buffer])

    def add(self, record: Record) -> None:
        key = record.access, record.footprint, record.active.tobytes()
        self._of[record.access.buffer][key] = record

    def collisions(self, record: Record, clock: Any, ordering: Ordering) -> Iterator[Collision]:
        access = record.access
        for rival in self._rivals[access.buffer]:
            for earlier in self._of[rival].values():
                old = earlier.access
                is_harmless = not (old.is_write or access.is_write)
                if is_harmless or (old.is_atomic and access.is_atomic):
                    continue
                if collision := _collision(earlier, record, clock, ordering):
                    yield collision

    def commit(self, queue: str, active: Any) -> None:
        self._change(queue, active, lambda r: r._replace(commits=min(r.commits + 1, _MOST_COMMITS)))

    def end(self, queue: str, active: Any, time: int, left: int = -1, column: int = 0) -> None:
        """Of the work that more than `left` commits have followed."""

        def ended(record: Record) -> Record:
            is_due = record.commits > left
            return record._replace(time=time, column=column, commits=0) if is_due else record

        self._change(queue, active, ended)

    def _change(self, queue: str, active: Any, change: Callable[[Record], Record]) -> None:
        """Each thread has a queue of its own."""
        for records in self._of.values():
            for key, each in list(records.items()):
                if (
                    each.time
                    or each.access.queue != queue
                    or not (own := each.active & active).any()
                ):
                    continue
                if (others := each.active & ~active).any():
                    del records[key]
                    self.add(each._replace(active=others))
                self.add(change(each._replace(active=own)))

    def forget_known_to(self, clock: Any) -> None:
        for buffer, records in self._of.items():
            self._of[buffer] = {k: r for k, r in records.items() if not r.is_known_to(clock)}

    def renumber(self, times: list[int]) -> None:
        """`times` are in the order of `all`."""
        pending = iter(times)
        for records in self._of.values():
            for key, each in records.items():
                records[key] = each._replace(time=next(pending))

    def key(self) -> object:
        pairs = (each for records in self._of.values() for each in records.items())
        return frozenset((key, r.time, r.column, r.commits) for key, r in pairs)


def _collision(first: Record, second: Record, clock: Any, ordering: Ordering) -> Collision | None:
    old, new = first.footprint, second.footprint
    distance = first.access.buffer.distance_to(second.access.buffer)
    if (old and new and not old.bits & shifted(new.bits, distance)) or first.is_known_to(clock):
        return None
    if old and new:  # A thread that has written a byte itself, as others did, reads what it wrote.
        is_read_back = first.access.is_write and not second.access.is_write
        ones, others, addresses = old.meetings(
            new, distance, is_read_back and not first.access.queue
        )
    else:
        ones, others = _some_pairs(first.active, second.active)
        addresses = np.zeros_like(ones)
    racing = first.active[ones]
    is_done = first.time and not first.column
    if is_done:
        team = max(first.access.team, min(second.access.team, WARP))
        met = np.minimum(ordering.converged[ones], ordering.converged[others])
        racing &= (first._known(clock)[ones] < first.time) & (ones // team != others // team)
        racing &= (met < first.time) | (ones // WARP != others // WARP)
    elif first.access.queue == second.access.queue:  # A thread's own keep their order.
        racing &= ones != others
    if not racing.any():
        return None
    of_two_warps = racing & (ones // WARP != others // WARP)
    at = (of_two_warps if of_two_warps.any() else racing).argmax()
    threads = int(ones[at]), int(others[at])
    return Collision(
        UNORDERED if is_done else IN_FLIGHT, first, second, threads, int(addresses[at])
    )


def _some_pairs(first: Any, second: Any) -> tuple[Any, Any]:
    """Each thread of `first` with the lowest and the highest of `second`, and conversely."""
    ones, others = np.flatnonzero(first), np.flatnonzero(second)
    return (
        np.append(np.tile(ones, 2), np.repeat(ones[[0, -1]], len(others))),
        np.append(np.repeat(others[[0, -1]], len(ones)), np.tile(others, 2)),
    )


class _Bytes(NamedTuple):
    """Of a buffer, as bits. They are `valid` if they surely hold what was written to it, and
    `possible` if they may. They are `lost` if a buffer that shares them may have taken them."""

    valid: int = 0
    possible: int = 0
    lost: int = 0
    takers: tuple[Record, ...] = ()


class Contents:
    """Which bytes hold a value of their buffer's."""

    def __init__(self, rivals: dict[Buffer, list[Buffer]]) -> None:
        self._rivals = rivals
        self._of = dict.fromkeys(rivals, _Bytes())
        self._fetched = self._changed = frozenset[Buffer]()

    def copy(self) -> "Contents":
        other = copy(self)
        other._of = dict(self._of)
        return other

    def key(self) -> object:
        return tuple((b.valid, b.lost) for b in self._of.values()), self._fetched, self._changed

    def is_as_first_fetched(self, buffer: Buffer) -> bool:
        """Asking counts as a fetch."""
        self._fetched |= {buffer}
        return buffer not in self._changed

    def is_full(self, buffer: Buffer) -> bool:
        return (
            self._of[buffer].valid.bit_length() == self._of[buffer].valid.bit_count() == buffer.size
        )

    def write(self, record: Record, is_sure: bool) -> None:
        buffer, bits = record.access.buffer, _bits_of(record)
        own, sure = self._of[buffer], bits if is_sure else 0
        self._of[buffer] = _Bytes(
            own.valid | sure, own.possible | bits, own.lost & ~sure, own.takers
        )
        self._changed |= self._fetched & {buffer}
        for rival in self._rivals[buffer]:
            other, taken = self._of[rival], shifted(bits, rival.distance_to(buffer))
            if rival is not buffer and taken & other.possible:
                takers = [each for each in other.takers if each.footprint is not record.footprint]
                possible = other.possible & ~taken if is_sure else other.possible
                lost = other.lost | (taken & other.possible)
                self._of[rival] = _Bytes(other.valid & ~taken, possible, lost, (record, *takers))

    def read(self, record: Record) -> Suspicion | None:
        buffer, footprint = record.access.buffer, record.footprint
        own = self._of[buffer]
        if not (missing := _bits_of(record) & ~own.valid):
            return None
        doubt = record.doubt
        if missing & ~own.possible:
            missing &= ~own.possible
        else:
            doubt = doubt or Reason("we cannot tell whether the write to those bytes happens")
        missing = missing & own.lost or missing
        address = (missing & -missing).bit_length() - 1
        event = record.event(footprint.thread_at(address) if footprint else 0)
        for taker in own.takers if own.lost >> address & 1 else ():
            theirs = address + taker.access.buffer.distance_to(buffer)
            if theirs >= 0 and _bits_of(taker) >> theirs & 1:
                thread = taker.footprint.thread_at(theirs) if taker.footprint else 0
                return Suspicion(OVERWRITTEN, (taker.event(thread), event), theirs, doubt)
        return Suspicion(NEVER_WRITTEN, (event,), address, doubt)


def _bits_of(record: Record) -> int:
    return (
        record.footprint.bits if record.footprint else (1 << (record.access.buffer.size or 1)) - 1
    )
