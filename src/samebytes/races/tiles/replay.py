"""Running a kernel from one event to another, with plain numbers, to see whether they race.

It shares nothing with the proof but the description: it reads the layouts bit by bit, takes each
branch and trip in turn, and counts a wait that only perhaps happens as one that does.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import count
from operator import xor

from samebytes.races.findings import IN_FLIGHT, UNORDERED
from samebytes.races.kernels import Barrier, BlindSpot, Branch, Commit, Drain, Step, nested
from samebytes.races.terms import Table, Term, constant
from samebytes.races.tiles.description import (
    AddedWait,
    CommonDrain,
    Scope,
    TileAccess,
    TileKernel,
    TileLoop,
    axis_key,
)

Values = Mapping[int, Term | Table]

_MOST_TRIPS = 4096


@dataclass(frozen=True)
class Moment:
    """`trips` has one for each loop around the access."""

    access: TileAccess
    trips: dict[TileLoop, int]
    thread: int
    register: int

    def value(self, term: Term, values: Values) -> int | None:
        return self.term(term, values).number

    def term(self, term: Term, values: Values) -> Term:
        spread = self.access.tile().spread
        bases = [each for bit, each in enumerate(spread.registers) if self.register >> bit & 1]
        bases += [each for bit, each in enumerate(spread.threads) if self.thread >> bit & 1]
        own = {axis_key(a): reduce(xor, [b[a] for b in bases], 0) for a in range(spread.rank)}
        own |= {loop.trip: trip for loop, trip in self.trips.items()}
        return term.replacing({**values, **{key: constant(n) for key, n in own.items()}})

    def takes_part(self, values: Values) -> bool:
        tile = self.access.tile()
        return not self.thread & tile.idle and bool(self.value(tile.guard, values))


class _LostError(Exception):
    """We cannot tell which way it goes."""


class Replay:
    def __init__(self, kernel: TileKernel, first: Moment, second: Moment, values: Values) -> None:
        self._kernel = kernel
        self._first = first
        self._second = second
        self._values = values
        self._trips: dict[TileLoop, int] = {}
        self._has_begun = False

    def outcome(self) -> str | None:
        """The kind of race between them, "" if they are ordered, or None if either may not run."""
        if self._first.takes_part(self._values) and self._second.takes_part(self._values):
            with suppress(_LostError):
                return self._outcome(self._steps(self._kernel.body))
        return None

    def _outcome(self, steps: Iterator[Step]) -> str | None:
        first, second = self._first, self._second
        if not any(self._is_at(first, each) for each in steps):
            return None
        self._has_begun = True
        is_in_flight, commits = bool(first.access.queue), 0
        needed = self._scope_needed()
        if self._is_at(second, first.access):
            return UNORDERED if first.thread != second.thread else ""
        waited = Scope.NOBODY
        for step in steps:
            if self._is_at(second, step):
                return IN_FLIGHT if is_in_flight else UNORDERED if waited < needed else ""
            if isinstance(step, Commit) and step.queue == first.access.queue:
                commits += 1
            elif isinstance(step, Drain) and step.queue == first.access.queue:
                if is_in_flight and commits > (step.left.number or 0):
                    is_in_flight = False
                    waited = Scope.BLOCK if isinstance(step, CommonDrain) else Scope.NOBODY
            else:
                waited = max(waited, _scope_of(step))
        return None

    def _scope_needed(self) -> Scope:
        threads = self._first.thread, self._second.thread
        if threads[0] == threads[1]:
            return Scope.NOBODY
        warps = {each // self._kernel.warp_size for each in threads}
        return Scope.WARP if len(warps) == 1 else Scope.BLOCK

    def _is_at(self, moment: Moment, step: Step) -> bool:
        return step is moment.access and self._trips == moment.trips

    def _steps(self, steps: list[Step]) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Branch):
                if (holds := self._holds(step.condition)) is None:
                    yield from self._perhaps(step)
                else:
                    yield from self._steps(step.then if holds else step.otherwise)
            elif isinstance(step, TileLoop):
                yield from self._loop(step)
                self._trips.pop(step, None)
            else:
                yield step

    def _loop(self, loop: TileLoop) -> Iterator[Step]:
        """Only the trips that may matter."""
        wanted = [each.trips[loop] for each in (self._first, self._second) if loop in each.trips]
        is_quiet = not any(_scope_of(e) or isinstance(e, Drain) for e in nested(loop.body))
        is_quiet &= not self._first.access.queue
        trip = 0
        for steps in count():
            if loop.count.is_known and (is_quiet or not self._has_begun):
                trip = min([each for each in wanted if each >= trip], default=-1)
            if trip < 0 or (not wanted and (is_quiet or not self._has_begun)):
                return
            self._trips[loop] = trip
            if (goes_on := self._holds(loop.goes_on)) is None or steps > _MOST_TRIPS:
                yield from self._perhaps(loop)
            if not goes_on or steps > _MOST_TRIPS:
                return
            yield from self._steps(loop.body)
            trip += 1

    def _perhaps(self, step: Step) -> Iterator[Step]:
        """All that might make them wait."""
        inside = [e for e in nested([step]) if not (e.bodies() or isinstance(e, TileAccess))]
        is_counting = self._has_begun and self._first.access.queue
        if is_counting and any(isinstance(each, Commit | Drain) for each in inside):
            raise _LostError
        yield from inside

    def _holds(self, condition: Term) -> bool | None:
        trips = {loop.trip: constant(trip) for loop, trip in self._trips.items()}
        number = condition.replacing({**self._values, **trips}).number
        return None if number is None else bool(number)


def _scope_of(step: Step) -> Scope:
    if isinstance(step, AddedWait):
        return step.scopes()[1]
    return Scope.BLOCK if isinstance(step, Barrier | BlindSpot) else Scope.NOBODY
