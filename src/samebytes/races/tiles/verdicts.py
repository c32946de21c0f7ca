"""A kernel's verdict: for each pair a proof, or else a witness or a doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from samebytes.races.findings import Doubt, Fault, Place
from samebytes.races.kernels import facts_of_inputs
from samebytes.races.solver import Solver
from samebytes.races.terms import FALSE, TRUE, Term, all_of, any_of, apply
from samebytes.races.tiles.addresses import Addresses, Meeting
from samebytes.races.tiles.between import Waits, has_ended, is_emptied
from samebytes.races.tiles.description import Scope, TileAccess, TileKernel
from samebytes.races.tiles.pairs import Event, Pair, partings, paths_of
from samebytes.races.tiles.witnesses import Search, Suspicion

_STEPS = 200_000
_MOST_SEARCHES = 4  # For two lines, of which unrolling may have made many pairs.


@dataclass(frozen=True)
class Race:
    fault: Fault
    first: TileAccess
    second: TileAccess


@dataclass
class Verdict:
    races: list[Race] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def examine(kernel: TileKernel, steps: int = _STEPS) -> Verdict:
    """Its races come in the order of their second accesses, one for each two lines in each
    order, since each order needs a barrier of its own."""
    return _Examination(kernel).verdict(steps)


class _Examination:
    def __init__(self, kernel: TileKernel) -> None:
        self._kernel = kernel
        self._solver = Solver()
        self._paths = dict(paths_of(kernel.body))
        self._by_buffer: dict[object, list[TileAccess]] = {}
        for each in self._paths:
            self._by_buffer.setdefault(each.buffer, []).append(each)
        self._addresses = Addresses(kernel, self._by_buffer)
        self._authors, self._block = Waits(None), Waits(Scope.BLOCK)
        self._warp = Waits(Scope.WARP)
        self._races: dict[tuple[Place, Place], Race] = {}
        self._doubts: dict[frozenset[Place], list[Doubt]] = {}
        self._notes: dict[object, str] = {}
        self._strides: set[int] = set()

    def verdict(self, steps: int) -> Verdict:
        gaps = self._kernel.gaps
        for pair in self._pairs():
            steps -= 1 + self._solver.work_since_asked()
            if steps < 0:
                gaps = [*gaps, "it has too many pairs of accesses to one buffer"]
                break
            if not self._is_settled(pair):
                self._decide(pair)
        racing = {frozenset(each) for each in self._races}
        doubts = [each[0] for lines, each in self._doubts.items() if lines not in racing]
        notes = list(self._notes.values())
        if self._strides:
            names = ", ".join(self._kernel.inputs[key].name for key in sorted(self._strides))
            notes.append(f"No launch gave {names}, so we took strides to keep rows apart.")
        return Verdict(list(self._races.values()), [*doubts, *map(Doubt, gaps)], notes)

    def _pairs(self) -> Iterator[Pair]:
        paths = self._paths

        @cache
        def event(access: TileAccess, apart: int | None) -> Event:
            return Event(access, paths[access], apart, self._kernel.warp_size)

        for second, path in paths.items():
            for first in self._by_buffer[second.buffer]:
                is_atomic = first.is_atomic and second.is_atomic
                if (first.is_write or second.is_write) and not is_atomic:
                    for level, loop in partings(paths[first], path):
                        apart = level if loop else level + 1
                        yield Pair(event(first, None), event(second, apart), level, loop)

    def _is_settled(self, pair: Pair) -> bool:
        """Whether enough is known of its two lines."""
        if not (self._races or self._doubts):
            return False
        searches = len(self._doubts.get(_lines(pair), []))
        return _in_order(pair) in self._races or searches >= _MOST_SEARCHES

    def _decide(self, pair: Pair) -> None:
        meeting = self._addresses.meeting(pair)
        self._strides.update(meeting.strides)
        if meeting.is_plainly_impossible or not self._is_left_in_order(pair, meeting):
            return
        if pair.first.access.queue and not pair.is_of_one_run:
            self._decide_if_queued(pair, meeting)
            return
        if (barrier := self._authors.between(pair)).number:
            return
        facts = [*pair.happens, *meeting.facts, apply("not", barrier)]
        strangers = _are_strangers(pair, meeting)
        if self._is_impossible([*facts, strangers]):
            if self._may_surprise(pair, meeting) and not self._is_impossible(facts):
                self._note(pair, "this layout gives both to one thread")
            return
        facts += [strangers, matters := _order_matters(pair)]
        if not matters.number and self._is_impossible(facts):
            return
        facts.append(apply("not", self._added_wait(pair)))
        if not self._is_impossible(facts):
            self._search(Suspicion(pair, facts, meeting.strides))
        elif self._may_surprise(pair, meeting):
            self._note(pair, "the compiler has added a barrier between them, for its own ends")

    def _decide_if_queued(self, pair: Pair, meeting: Meeting) -> None:
        facts = [*pair.happens, *meeting.facts]
        if not self._is_impossible(facts):
            facts += [_order_matters(pair), apply("not", self._has_ended(pair, meeting))]
            if not self._is_impossible(facts):
                self._search(Suspicion(pair, facts, meeting.strides))

    def _added_wait(self, pair: Pair) -> Term:
        """Lanes that exchange values have done their reads, but may miss each other's writes."""
        if pair.is_of_one_run:
            return FALSE
        barrier = self._block.between(pair)
        if pair.first.access.is_write or pair.second.access.is_bulk:
            return barrier
        in_one_warp = apply("eq", pair.first.warp, pair.second.warp)
        return apply("or", barrier, apply("and", in_one_warp, self._warp.between(pair)))

    def _has_ended(self, pair: Pair, meeting: Meeting) -> Term:
        if (emptied := is_emptied(pair, self._block)).number:
            return emptied
        own = apply("and", apply("not", _are_strangers(pair, meeting)), has_ended(pair, None))
        return any_of([emptied, own, has_ended(pair, self._block)])

    def _is_left_in_order(self, pair: Pair, meeting: Meeting) -> bool:
        """False if a pipeliner may have moved the first, a read, before a write that it needs."""
        read, write = pair.first.access, pair.second.access
        early, late = (None, None) if read.is_write else (read.turn(), write.turn())
        if not early or not late or early.loop != late.loop or early.ahead <= late.ahead:
            return True
        if pair.loop and pair.loop.trip != early.loop:
            return True
        trips = pair.second.of(late.trip), early.trip
        comes_first = self._kernel.comes_first(write, read)
        facts = [*pair.happens, *meeting.facts]
        is_early = apply("le" if comes_first else "lt", *trips)
        if not self._is_impossible([*facts, is_early]):
            self._search(Suspicion(pair, [*facts, is_early], meeting.strides, is_moved=True))
            return False
        if comes_first is None and not self._is_impossible([*facts, apply("eq", *trips)]):
            self._doubt(pair, "a pipeliner may have moved the read before the write")
        return True

    def _is_impossible(self, facts: list[Term]) -> bool:
        if any(each.number == 0 for each in facts):
            return True
        facts = [*facts, *self._kernel.assumptions]
        return self._solver.is_impossible([*facts, *facts_of_inputs(self._kernel, facts)])

    def _search(self, suspicion: Suspicion) -> None:
        pair = suspicion.pair
        search = Search(self._kernel, self._solver, suspicion)
        if fault := search.fault():
            self._races[_in_order(pair)] = Race(fault, pair.first.access, pair.second.access)
        else:
            self._doubt(pair, search.reason_to_doubt())

    def _doubt(self, pair: Pair, why: str) -> None:
        both = pair.first.access, pair.second.access
        names = tuple(dict.fromkeys(each.name for each in both))
        places = tuple(dict.fromkeys(each.origin.place for each in both))
        doubt = Doubt(f"we cannot rule out a race: {why}", names, places)
        self._doubts.setdefault(_lines(pair), []).append(doubt)

    def _may_surprise(self, pair: Pair, meeting: Meeting) -> bool:
        """Whether another layout could make it a race, and no note says so yet."""
        first, second = pair.first, pair.second
        if first.access is second.access or not (first.index or second.index):
            return False
        if _lines(pair) in self._notes:
            return False
        if first.access.is_write or not self._kernel.follows(first.access, second.access):
            return True
        moves = any_of([meeting.differ(*e) for e in zip(first.index, second.index, strict=False)])
        return not self._is_impossible([*pair.happens, *meeting.facts, moves])

    def _note(self, pair: Pair, why: str) -> None:
        first, second = pair.first.access, pair.second.access
        self._notes[_lines(pair)] = (
            f"On {first.name}, these are safe only because {why}. Another num_warps may break it."
            f"\n    {first.origin.place}\n    {second.origin.place}"
        )


def _in_order(pair: Pair) -> tuple[Place, Place]:
    return pair.first.access.origin.place, pair.second.access.origin.place


def _lines(pair: Pair) -> frozenset[Place]:
    return frozenset(_in_order(pair))


def _are_strangers(pair: Pair, meeting: Meeting) -> Term:
    """Whether two threads make them."""
    if (pair.first.access.is_bulk or pair.second.access.is_bulk) and not pair.is_of_one_run:
        return TRUE
    return meeting.differ(pair.first.thread, pair.second.thread)


def _order_matters(pair: Pair) -> Term:
    """It does not for two writes of one value."""
    if not (pair.first.access.is_write and pair.second.access.is_write):
        return TRUE
    ours, theirs = pair.first.access.stored(), pair.second.access.stored()
    if len(ours) != len(theirs):
        return TRUE
    both = zip(map(pair.first.of, ours), map(pair.second.of, theirs), strict=True)
    return apply("not", all_of([apply("eq", *each) for each in both]))
