"""The bytes that an access touches, thread by thread, and where two such sets meet."""

from functools import cached_property
from math import gcd
from typing import Any

import numpy as np


class Footprint:
    """`length` bytes of a buffer from each of `starts`, where `happens`. Their last axis is that of
    the threads, of which there are `count`. What is outside the buffer's `size` is left out."""

    def __init__(
        self, starts: Any, happens: Any, length: int, count: int, size: int | None
    ) -> None:
        starts, happens, threads = np.broadcast_arrays(starts, happens, np.arange(count))
        self.taken = happens & (starts >= 0) & (starts + length <= (size or np.inf))
        self.starts, self.threads = starts[self.taken].astype(np.int64), threads[self.taken]
        self.length = length
        self.low = int(self.starts.min()) if len(self.starts) else 0
        self.high = int(self.starts.max()) + length if len(self.starts) else 0
        self._count = count
        self._cells: dict[int, tuple[Any, Any]] = {}

    @cached_property
    def grain(self) -> int:
        """The largest cell that it touches wholly or not at all."""
        return gcd(self.length, int(np.gcd.reduce(self.starts)))

    @cached_property
    def twins(self) -> tuple[Any, Any]:
        """Places in `starts` that have one address and two threads, as two arrays."""
        order = np.argsort(self.starts, kind="stable")
        ones, others = order[:-1], order[1:]
        are_twins = (self.starts[ones] == self.starts[others]) & (
            self.threads[ones] != self.threads[others]
        )
        return ones[are_twins], others[are_twins]

    def cells(self, grain: int) -> tuple[Any, Any]:
        """The number of each cell that a thread touches, and that thread."""
        if grain not in self._cells:
            run = np.arange(self.length // grain)
            cells = (self.starts[:, None] // grain + run).ravel()
            self._cells[grain] = cells, np.repeat(self.threads, len(run))
        return self._cells[grain]

    def meetings(self, other: "Footprint", distance: int, but_own: bool) -> tuple[Any, Any, Any]:
        """Threads of this and of `other` that touch one byte, and that byte, as three arrays.

        The buffer of `other` begins `distance` bytes later. Of many threads that touch a byte here,
        only the first and the last count. With `but_own`, none does against one of themselves.
        """
        if max(self.low, other.low + distance) >= min(self.high, other.high + distance):
            return _NONE, _NONE, _NONE
        grain = gcd(self.grain, other.grain, distance)
        (own_cells, own_threads), (cells, threads) = self.cells(grain), other.cells(grain)
        first, last = np.full((2, self.high // grain), -1)
        first[own_cells[::-1]], last[own_cells] = own_threads[::-1], own_threads
        cells = cells + distance // grain
        inside = np.flatnonzero((cells >= 0) & (cells < len(last)))
        inside = inside[last[cells[inside]] >= 0]
        cells, threads = cells[inside], threads[inside]
        if np.array_equal(first, last):
            return last[cells], threads, cells * grain
        if but_own:
            others = ~np.isin(cells * self._count + threads, own_cells * self._count + own_threads)
            cells, threads = cells[others], threads[others]
        return np.append(first[cells], last[cells]), np.tile(threads, 2), np.tile(cells, 2) * grain


_NONE = np.zeros(0, np.int64)
