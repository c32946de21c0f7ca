"""What barriers, mbarriers and the queues of asynchronous work do in a run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.shadow_memory import Memory, Record
from samebytes.tir.tilelang.races.vector_clocks import Ordering, StuckError, ThreadGroup
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.expressions import WARP, Term, term_of
from samebytes.tir.tilelang.read.nodes import mbarrier_of

_ARRIVALS = ("ptx_arrive_barrier", "ptx_arrive_barrier_expect_tx")
_COPY_ARRIVALS = {
    "ptx_cp_async_barrier": intrinsics.COPIES,
    "ptx_cp_async_barrier_noinc": intrinsics.COPIES,
    "tcgen05_mma_arrive": intrinsics.TENSOR_CORE,
}
_HARMLESS = ("ptx_fence_barrier_init", "get_mbarrier", "tcgen05_before", "tcgen05_after")


class SplitError(Exception):
    """Only the threads that are `active` wait here, so they need a group of their own."""

    def __init__(self, active: Any) -> None:
        self.active = active


@dataclass(frozen=True)
class SyncCall:
    """The `numbers` are its integer arguments other than the `mbarrier`."""

    name: str
    mbarrier: tuple[int, Term] | None
    numbers: list[Term]

    @staticmethod
    def of(name: str, node: Any) -> "SyncCall":
        arguments = list(node.args) if node is not None else []
        found = next(filter(None, map(mbarrier_of, arguments)), None)
        plain = [a for a in arguments if "int" in str(a.dtype) and not mbarrier_of(a)]
        numbers = [] if intrinsics.queue_of(name) else [*map(term_of, plain)]
        return SyncCall(name, found and (found[0], term_of(found[1])), numbers)


class Signals:
    """`number` gives the value of a term, which must be the same in all active threads."""

    def __init__(
        self,
        group: ThreadGroup,
        ordering: Ordering,
        memory: Memory,
        number: Callable[[Term, Any], int],
    ) -> None:
        self._group = group
        self._ordering = ordering
        self._memory = memory
        self._number = number

    def barrier(self, name: object, count: int | None, active: Any) -> Iterator[None]:
        ordering, group = self._ordering, self._together(active)
        yield from ordering.wait(ordering.arrive(name, group, active), group, count)
        ordering.time += 1
        if np.array_equal(active, ordering.alive):
            self._memory.settle(group)

    def run(self, call: SyncCall, records: list[Record], active: Any) -> Iterator[None]:
        """`records` are those of its statement. Raises `NotImplementedError` for a call that may
        order accesses in a way that we do not know."""
        name, ordering, group = call.name, self._ordering, self._group
        numbers = (self._number(each, active) for each in call.numbers)
        if name == intrinsics.SYNC:
            yield from self.barrier(next(numbers, 0), next(numbers, None), active)
        elif name.startswith(intrinsics.BLOCK_BARRIERS):
            yield from self.barrier(0, None, active)
        elif name == "named_barrier_arrive":
            gathering = ordering.arrive(next(numbers), group, active)
            gathering.is_over = gathering.arrivals >= next(numbers)
        elif name in intrinsics.COMMITS:
            for each in self._in_flight(intrinsics.COMMITS[name], active):
                each.commits += 1
        elif name in intrinsics.WAITS:
            left = next(numbers, 0)
            self._end(
                [r for r in self._in_flight(intrinsics.WAITS[name], active) if r.commits > left]
            )
        elif name == "sync_warp" and self._memory.splits_warps:
            for warp in np.unique(np.flatnonzero(active) // WARP).tolist():
                lanes = np.arange(ordering.threads) // WARP == warp
                if (lanes & ~group.members).any():
                    gathering = ordering.arrive(
                        ("warp", warp), self._together(active), active & lanes
                    )
                    yield from ordering.wait(gathering, group, int(lanes.sum()))
        elif call.mbarrier:
            mbarrier = call.mbarrier[0], self._number(call.mbarrier[1], active)
            yield from self._on_mbarrier(name, mbarrier, list(numbers), records, active)
        elif intrinsics.is_handshake(name) and not name.startswith(_HARMLESS):
            raise NotImplementedError(name)

    def _on_mbarrier(
        self, name: str, mbarrier: object, numbers: list[int], records: list[Record], active: Any
    ) -> Iterator[None]:
        ordering, group, count = self._ordering, self._group, int(np.count_nonzero(active))
        if name == intrinsics.MBARRIER_SETUP:
            ordering.start_mbarrier(mbarrier, numbers[0])
        elif name.startswith("mbarrier_wait"):
            yield from ordering.await_phase(mbarrier, numbers[0], self._together(active))
        elif name == "mbarrier_expect_tx":
            ordering.signal(mbarrier, group, None, numbers[0] * count)
        elif name in _ARRIVALS and len(numbers) == _ARRIVALS.index(name):
            ordering.signal(mbarrier, group, active, sum(numbers) * count)
        elif name in _COPY_ARRIVALS:
            arriving = None if name == "ptx_cp_async_barrier" else active
            column = ordering.signal(mbarrier, group, arriving)
            self._end(self._in_flight(_COPY_ARRIVALS[name], active), column)
        elif name.startswith("tma_load") and records and all(r.footprint for r in records):
            size = sum(each.access.length for each in records) * count
            self._end(records, ordering.signal(mbarrier, group, None, -size))
        else:
            raise StuckError(f"we do not know what {name} does to its mbarrier")

    def _together(self, active: Any) -> ThreadGroup:
        if active is not self._group.members and not np.array_equal(active, self._group.members):
            raise SplitError(active)
        return self._group

    def _in_flight(self, queue: str, active: Any) -> list[Record]:
        records = self._memory.in_flight
        return [
            each for each in records if each.access.queue == queue and (each.active & active).any()
        ]

    def _end(self, records: list[Record], column: int | None = None) -> None:
        for each in records:
            each.time, each.column = self._ordering.time, column
        self._memory.in_flight = [each for each in self._memory.in_flight if each.time is None]
