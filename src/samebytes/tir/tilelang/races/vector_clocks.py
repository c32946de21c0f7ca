"""Who has waited for whom: vector clocks, through barriers and mbarriers.

A clock has, for each thread, the time up to which all that it did is known to be done. Each
mbarrier has a column too, which stands for the asynchronous work that signals it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samebytes.tir.tilelang.read.expressions import WARP

_MOST_MBARRIERS = 256


class StuckError(Exception):
    """The run cannot go on, for the reason given."""


@dataclass(eq=False)
class ThreadGroup:
    """Threads that go through the kernel in step, and so have one clock."""

    members: Any
    clock: Any


@dataclass
class _Gathering:
    clock: Any
    arrivals: int = 0
    is_over: bool = False


@dataclass
class _Mbarrier:
    column: int
    count: int
    gathering: _Gathering
    released: Any
    phase: int = 0
    bytes_due: int = 0


@dataclass
class Ordering:
    """`time` advances with each statement. `moves` counts what may let a waiting group go on."""

    threads: int
    time: int = 1
    moves: int = 0
    _barriers: dict[object, _Gathering] = field(default_factory=dict)
    _mbarriers: dict[object, _Mbarrier] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.alive = np.ones(self.threads, bool)
        self.converged = np.zeros(self.threads, np.int64)  # When each last met its warp.

    def new_clock(self) -> Any:
        return np.zeros(self.threads + _MOST_MBARRIERS, np.int64)

    def arrive(self, name: object, group: ThreadGroup, active: Any) -> _Gathering:
        gathering = self._barriers.get(name)
        if gathering is None or gathering.is_over:
            gathering = self._barriers[name] = _Gathering(self.new_clock())
        self._join(gathering, group, active)
        return gathering

    def wait(self, gathering: _Gathering, group: ThreadGroup, count: int | None) -> Iterator[None]:
        """For `count` threads, or else for all that have not ended."""
        while not gathering.is_over and gathering.arrivals < (count or self.alive.sum()):
            yield
        gathering.is_over = True
        group.clock = np.maximum(group.clock, gathering.clock)

    def start_mbarrier(self, name: object, count: int) -> None:
        if len(self._mbarriers) == _MOST_MBARRIERS:
            raise StuckError(f"it has over {_MOST_MBARRIERS} mbarriers")
        column = (
            self._mbarriers[name].column
            if name in self._mbarriers
            else self.threads + len(self._mbarriers)
        )
        self._mbarriers[name] = _Mbarrier(
            column, count, _Gathering(self.new_clock()), self.new_clock()
        )

    def signal(self, name: object, group: ThreadGroup, active: Any, bytes_due: int = 0) -> int:
        """The threads that are `active`, if any, arrive. Without `bytes_due`, or if that is
        negative, work that has begun ends with this phase. Returns the column for that work."""
        mbarrier = self._mbarrier(name)
        gathering = mbarrier.gathering
        if active is not None:
            self._join(gathering, group, active)
        gathering.clock[mbarrier.column] = self.time
        mbarrier.bytes_due += bytes_due
        if gathering.arrivals >= mbarrier.count and not mbarrier.bytes_due:
            mbarrier.released = np.maximum(mbarrier.released, gathering.clock)
            mbarrier.gathering = _Gathering(self.new_clock(), gathering.arrivals - mbarrier.count)
            mbarrier.phase += 1
            self.moves += 1
        return mbarrier.column

    def await_phase(self, name: object, parity: int, group: ThreadGroup) -> Iterator[None]:
        while name not in self._mbarriers or self._mbarriers[name].phase % 2 == parity % 2:
            yield
        group.clock = np.maximum(group.clock, self._mbarriers[name].released)

    def _mbarrier(self, name: object) -> _Mbarrier:
        if name not in self._mbarriers:
            raise StuckError("an mbarrier is used that we did not see set up")
        return self._mbarriers[name]

    def _join(self, gathering: _Gathering, group: ThreadGroup, active: Any) -> None:
        np.maximum(gathering.clock, group.clock, out=gathering.clock)
        own = gathering.clock[: self.threads]
        count = int(np.count_nonzero(active))
        if count < self.threads:  # Each speaks for its warp, up to when they last met.
            warps = np.repeat(
                np.maximum.reduceat(active * self.converged, np.arange(0, self.threads, WARP)), WARP
            )
            np.maximum(own, np.minimum(warps[: self.threads], self.converged), out=own)
        own[active] = self.time
        gathering.arrivals += count
        self.moves += 1
