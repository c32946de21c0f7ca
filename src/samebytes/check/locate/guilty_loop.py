"""Finding the loop that goes through objects in the order of their addresses.

The shim logs each visit to the objects of the guilty family. We find one object whose address alone
changes the result, and move it about. Many instructions then visit the objects in other orders. The
guilty one is the first whose order *decides* the result, which that of a harmless loop does not.
Two tables of the same keys have one order, so of two such loops we take the one that writes or
prints. If no order of the family decides, the address may be only a part of some key, and so we
watch the entries that were made for such keys.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, takewhile

from samebytes.check.causes.catalogue import HEAP
from samebytes.check.causes.variation import Variation, Watch
from samebytes.check.locate.symbolizer import Frame, frames_in
from samebytes.check.runs.result import Result
from samebytes.check.runs.runner import CompletedRun, Runner
from samebytes.check.runs.shim import Visit, visits_in

_SEEDS = range(1, 21)
_POSITIONS = range(31, 39)
_MOST_MEMBERS = 1 << 15  # As in native/watch.c.
_MOST_COMPARED = 40
_FEWEST_REPEATS = 6  # Of a result, lest a harmless order agree with them all by chance.
_NEAR_FRAMES = 5  # Two loops that share one of these are in one piece of work.

_Context = tuple[int, int]  # An instruction, and the stack pointer.
_Target = tuple[int, int]  # An object, and an offset in it.
_Orders = list[list[_Target]]  # Those of one context, in each run.


@dataclass(frozen=True, order=True)
class _Trip:
    """Two visits of one instruction that are a trip of some loop apart, counted from 1."""

    start: int
    end: int
    is_write: bool


@dataclass(frozen=True)
class _Trace:
    """`numbers` has the visits of each context, as indices of `visits`."""

    result: Result
    visits: list[Visit]
    numbers: dict[_Context, list[int]]

    def targets(self, context: _Context) -> list[_Target]:
        visits = [self.visits[each] for each in self.numbers.get(context, [])]
        return [(each.object, each.offset) for each in visits]

    def trip(self, start: int, end: int) -> _Trip:
        prints = any(each.follows_output for each in self.visits[start + 1 : end + 1])
        return _Trip(start + 1, end + 1, self.visits[start].is_write or prints)


def guilty_loop(runner: Runner, held: CompletedRun, family: int) -> list[Frame]:
    """Its call stack, or none if no loop is found."""

    def variation(seed: int, watch: Watch) -> Variation:
        return replace(held.variation.varying({HEAP: seed}), focus=watch)

    def differs(seed: int, moved: int, last_seed: int) -> bool:
        return runner.run(variation(seed, Watch(family, moved, last_seed))).result != placebo.result

    def stack_of(logged: Variation, trip: _Trip) -> list[Frame]:
        assert isinstance(logged.focus, Watch)
        runner.run(replace(logged, focus=replace(logged.focus, visits=(trip.start, trip.end))))
        return frames_in(runner.slot.shim.sites().get(family, []))

    placebo = runner.run(variation(_SEEDS[0], Watch(family)))
    objects = min(placebo.tally.watched_objects, _MOST_MEMBERS)
    if not objects or (placebo.result.failed and not held.result.failed):
        return []
    seed = next((each for each in _SEEDS if differs(each, objects, 0)), None)
    if seed is None:
        return []
    moved = bisect_left(range(objects - 1), True, key=lambda n: differs(seed, n, seed))
    for followers in (False, True):
        watches = [Watch(family, moved, each, True, followers) for each in (0, seed, *_POSITIONS)]
        variations = [variation(seed, each) for each in watches]
        traces = _traces(runner, variations)
        if traces[0].result.failed and not held.result.failed:  # The kernel met a watched page.
            break
        if trips := _trips(traces, _decides) or _trips(traces, _helps_to_decide):
            return _stack_of_guilty(trips, partial(stack_of, variations[0]))
    return []


def _traces(runner: Runner, variations: list[Variation]) -> list[_Trace]:
    traces: list[_Trace] = []
    while waiting := variations[len(traces) :][: runner.width]:
        for run in runner.run_together(waiting, runner.command.timeout):
            visits, numbers = visits_in(run.visit_log), dict[_Context, list[int]]()
            for number, each in enumerate(visits):
                numbers.setdefault((each.instruction, each.stack), []).append(number)
            traces.append(_Trace(run.result, visits, numbers))
    return traces


def _stack_of_guilty(trips: list[_Trip], stack_of: Callable[[_Trip], list[Frame]]) -> list[Frame]:
    reading, writing = stack_of(trips[0]), _first_that_writes(trips)
    if writing is None or writing == trips[0]:
        return reading
    later = stack_of(writing)
    near = {each.symbol or each for each in reading[:_NEAR_FRAMES]}
    return later if any((each.symbol or each) in near for each in later) else reading


def _trips(traces: list[_Trace], is_guilty: Callable[[_Orders, list[Result]], bool]) -> list[_Trip]:
    """In the first trace, the earliest of each instruction."""
    first, results, trips = traces[0], [each.result for each in traces], []
    for context, numbers in first.numbers.items():
        orders = [each.targets(context) for each in traces] if len(numbers) > 1 else []
        if any(each != orders[0] for each in orders) and is_guilty(orders, results):
            start = min(_common_length(orders), len(numbers) - 2)
            later = (n for n in range(start + 1, len(numbers)) if orders[0][n] != orders[0][start])
            trips.append(first.trip(numbers[start], numbers[next(later, start + 1)]))
    return sorted(trips)


def _first_that_writes(trips: list[_Trip]) -> _Trip | None:
    """The longest trip during which the first write comes."""
    write = next((each for each in trips if each.is_write), None)
    around = [each for each in trips if write and each.start <= write.start < each.end]
    return max(around, key=lambda each: each.end - each.start, default=None)


def _decides(orders: _Orders, results: list[Result]) -> bool:
    return _is_function(results, of=orders) and _shows_in_result(orders, results)


def _helps_to_decide(orders: _Orders, results: list[Result]) -> bool:
    """A loop may also go through objects of other families, whose order we do not see."""
    repeats = sum(each in results[:index] for index, each in enumerate(results))
    return repeats >= _FEWEST_REPEATS and _shows_in_result(orders, results)


def _shows_in_result(orders: _Orders, results: list[Result]) -> bool:
    """Whether the result tells which of some two targets came first."""
    start, end = _common_length(orders), _common_length([each[::-1] for each in orders])
    ranks = [list(dict.fromkeys(each[start : len(each) - end])) for each in orders]
    common = [each for each in ranks[0][:_MOST_COMPARED] if all(each in rank for rank in ranks)]
    for one, other in combinations(common, 2):
        precedes = [rank.index(one) < rank.index(other) for rank in ranks]
        if not all(precedes) and _is_function(precedes, of=results):
            return True
    return False


def _common_length(orders: _Orders) -> int:
    return len(list(takewhile(lambda row: len(set(row)) == 1, zip(*orders, strict=False))))


def _is_function(values: Sequence[object], of: Sequence[object]) -> bool:
    return all(
        value == values[of.index(argument)] for value, argument in zip(values, of, strict=True)
    )
