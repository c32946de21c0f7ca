"""The bytes that an access touches, thread by thread, and where two such sets meet."""

from functools import cached_property
from math import gcd
from typing import Any

import numpy as np

Repeats = tuple[tuple[int, int], ...]  # Each is a count, and the bytes from one to the next.


def repeated(starts: Any, happens: Any, repeats: Repeats) -> Any:
    """`starts` with an axis in front for each of `repeats`."""
    for count, stride in repeats:
        rank = max(1, np.ndim(starts), np.ndim(happens))
        starts = starts + np.arange(count).reshape(-1, *[1] * rank) * stride
    return starts


class Footprint:
    """A piece of `length` bytes from each of `starts`, where `happens`. Their last axis is that of
    the threads, of which there are `count`. A piece that is not within the buffer's `size` is left
    out, and the thread and the start of the first such is the `stray`."""

    def __init__(
        self, starts: Any, happens: Any, length: int, count: int, size: int | None
    ) -> None:
        starts, happens, threads = np.broadcast_arrays(starts, happens, np.arange(count))
        self.taken = happens & (starts >= 0) & (starts + length <= (size or np.inf))
        self.starts, self.threads = starts[self.taken].astype(np.int64), threads[self.taken]
        self.length = length
        self.stray: tuple[int, int] | None = None
        if len(self.starts) < np.count_nonzero(happens):
            outside = happens & ~self.taken
            self.stray = int(threads[outside][0]), int(starts[outside][0])
        self._count = count
        self._meetings: dict[tuple[Footprint, int, bool], tuple[Any, Any, Any]] = {}

    @cached_property
    def grain(self) -> int:
        """The largest cell that it touches wholly or not at all."""
        return gcd(self.length, int(np.gcd.reduce(self.starts)))

    def cells(self, grain: int) -> Any:
        """The number of each cell that a thread touches."""
        return (self.starts[:, None] // grain + np.arange(self.length // grain)).ravel()

    @cached_property
    def bits(self) -> int:
        """One for each byte that it touches."""
        if not len(self.starts):
            return 0
        firsts, run = self.starts // self.grain, self.length // self.grain
        cells = int(firsts.max()) + run + 1
        edges = np.bincount(firsts, minlength=cells) - np.bincount(firsts + run, minlength=cells)
        touched = np.repeat(edges.cumsum() > 0, self.grain)
        return int.from_bytes(np.packbits(touched, bitorder="little").tobytes(), "little")

    def thread_at(self, byte: int) -> int:
        return int(
            self.threads[((self.starts <= byte) & (byte < self.starts + self.length)).argmax()]
        )

    @cached_property
    def twins(self) -> tuple[Any, Any]:
        """Places in `starts` that have one address and two threads, as two arrays."""
        if self.bits.bit_count() == len(self.starts) * self.length:
            return _NONE, _NONE
        order = np.argsort(self.starts, kind="stable")
        ones, others = order[:-1], order[1:]
        are_twins = self.starts[ones] == self.starts[others]
        are_twins &= self.threads[ones] != self.threads[others]
        return ones[are_twins], others[are_twins]

    def meetings(self, other: "Footprint", distance: int, but_own: bool) -> tuple[Any, Any, Any]:
        """Each thread of this with each of `other` that it shares a byte with, and one such byte,
        as three arrays.

        The buffer of `other` begins `distance` bytes later. With `but_own`, a piece does not count
        against a thread that has the same piece here.
        """
        if not self.bits & shifted(other.bits, distance):
            return _NONE, _NONE, _NONE
        if (key := (other, distance, but_own)) not in self._meetings:
            self._meetings[key] = self._joined(other, distance, but_own)
        return self._meetings[key]

    @cached_property
    def _pieces(self) -> Any:
        """Each start with its thread as one number, sorted."""
        return np.unique(self.starts * self._count + self.threads)

    def _joined(self, other: "Footprint", distance: int, but_own: bool) -> tuple[Any, Any, Any]:
        starts, threads = np.divmod(self._pieces, self._count)
        their_starts, their_threads = np.divmod(other._pieces, self._count)
        their_starts = their_starts + distance
        lowest = np.searchsorted(starts, their_starts - self.length, "right")
        counts = np.searchsorted(starts, their_starts + other.length) - lowest
        theirs = np.repeat(np.arange(len(counts)), counts)
        ours = np.arange(len(theirs)) + np.repeat(lowest + counts - counts.cumsum(), counts)
        if but_own:
            foreign = ~np.isin(starts[ours] * self._count + their_threads[theirs], self._pieces)
            ours, theirs = ours[foreign], theirs[foreign]
        pairs = threads[ours] * self._count + their_threads[theirs]
        firsts = np.unique(pairs, return_index=True)[1]
        ours, theirs = ours[firsts], theirs[firsts]
        return threads[ours], their_threads[theirs], np.maximum(starts[ours], their_starts[theirs])


def shifted(bits: int, distance: int) -> int:
    return bits << distance if distance >= 0 else bits >> -distance


_NONE = np.zeros(0, np.int64)
