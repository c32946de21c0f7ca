"""What surely comes between the two of a pair, as conditions on their trips and the inputs."""

from collections.abc import Iterator
from dataclasses import replace

from samebytes.races.kernels import Barrier, Branch, Commit, Drain, Step
from samebytes.races.terms import (
    FALSE,
    TRUE,
    UNKNOWN,
    ZERO,
    Term,
    any_of,
    apply,
    constant,
    sum_of,
    variable,
)
from samebytes.races.tiles.description import AddedWait, CommonDrain, Scope, TileLoop
from samebytes.races.tiles.pairs import Pair, Path


class Waits:
    """The author's barriers, and the compiler's waits of at least the scope `added`, if any."""

    def __init__(self, added: Scope | None) -> None:
        self._added = added
        self._known: dict[Step, Term] = {}

    def between(self, pair: Pair) -> Term:
        first, second, level, loop = pair.first, pair.second, pair.level, pair.loop
        here, there = first.path[level], second.path[level]
        after, before = [], []
        if loop:
            is_far = apply("gt", second.trip(loop), apply("add", first.trip(loop), 1))
            after += [self.among(here.steps[here.index + 1 :])]
            after += [apply("and", is_far, self._in_neighbour(loop, 1))]
            before += [self.among(there.steps[: there.index])]
        else:
            after += [self.among(here.steps[here.index + 1 : there.index])]
        for each in first.path[level + 1 :]:
            after.append(self.among(each.steps[each.index + 1 :]))
            after += [self._in_neighbour(each.loop, 1)] if each.loop else []
        for each in second.path[level + 1 :]:
            before.append(self.among(each.steps[: each.index]))
            if each.loop:
                is_later = apply("gt", variable(each.loop.trip), 0)
                before.append(apply("and", is_later, self._in_neighbour(each.loop, -1)))
        return apply("or", any_of(after), second.of(any_of(before)))

    def among(self, steps: list[Step]) -> Term:
        conditions = []
        for step in steps:
            if step not in self._known:
                self._known[step] = self._in(step)
            if (condition := self._known[step]).number:
                return TRUE
            if condition.number is None:
                conditions.append(condition)
        return any_of(conditions)

    def _in(self, step: Step) -> Term:
        if isinstance(step, Branch):
            then, otherwise = self.among(step.then), self.among(step.otherwise)
            otherwise = apply("and", apply("not", step.condition), otherwise)
            return apply("or", apply("and", step.condition, then), otherwise)
        if isinstance(step, TileLoop):
            return self._in_trip(step, ZERO)
        if isinstance(step, AddedWait):
            return constant(self._added is not None and step.scopes()[0] >= self._added)
        return constant(isinstance(step, Barrier))

    def _in_trip(self, loop: TileLoop, trip: Term) -> Term:
        return apply("and", loop.goes_on, self.among(loop.body)).replacing({loop.trip: trip})

    def _in_neighbour(self, loop: TileLoop, distance: int) -> Term:
        return self._in_trip(loop, apply("add", variable(loop.trip), distance))


def has_ended(pair: Pair, waits: Waits | None) -> Term:
    """Whether the first, which is of a queue, has been waited for by the time of the second. With
    `waits`, the news must also have reached all threads."""
    queue = pair.first.access.queue
    group = _commits_before(pair.first.path, queue)
    ways = []
    for drain, path, condition, since in _drains_before(pair.second.path, queue):
        done = apply("sub", _commits_before(path, queue), drain.left)
        if loop := path[-1].loop if condition is not TRUE else None:
            done = done.replacing({loop.trip: apply("sub", variable(loop.trip), 1)})
        if waits and not isinstance(drain, CommonDrain):
            condition = apply("and", condition, waits.among(since))
        is_done = apply("lt", group, pair.second.of(done))
        ways.append(apply("and", pair.second.of(condition), is_done))
    return any_of(ways)


def _drains_before(path: Path, queue: str) -> Iterator[tuple[Drain, Path, Term, list[Step]]]:
    """Those in the lists of steps along `path`. Each has its own path, a condition if it is of the
    trip before, and some of the steps that have run since."""
    later: list[Step] = []
    for depth in reversed(range(len(path))):
        level = path[depth]
        later = level.steps[: level.index] + later
        for index, step in enumerate(level.steps):
            if isinstance(step, Drain) and step.queue == queue:
                own = (*path[:depth], replace(level, index=index))
                if index < level.index:
                    yield step, own, TRUE, later[index:]
                elif level.loop:
                    rest = [each for each in level.steps[index:] if not each.bodies()]
                    yield step, own, apply("gt", variable(level.loop.trip), 0), rest + later


def _commits_before(path: Path, queue: str) -> Term:
    counts = [_commits(each.steps[: each.index], queue) for each in path]
    counts += [_commits_in(e.loop, variable(e.loop.trip), queue) for e in path if e.loop]
    return sum_of(counts)


def _commits(steps: list[Step], queue: str) -> Term:
    counts = []
    for step in steps:
        if isinstance(step, Commit) and step.queue == queue:
            counts.append(constant(1))
        elif isinstance(step, TileLoop):
            counts.append(_commits_in(step, step.count, queue))
        elif isinstance(step, Branch):
            arms = [_commits(each, queue) for each in step.bodies()]
            if any(each.number != 0 for each in arms):
                counts.append(apply("if_then_else", step.condition, *arms))
    return sum_of(counts)


def _commits_in(loop: TileLoop, trips: Term, queue: str) -> Term:
    each = _commits(loop.body, queue)
    if each.number == 0:
        return ZERO
    return UNKNOWN if loop.trip in each.variables else apply("mul", trips, each)


def is_emptied(pair: Pair, waits: Waits) -> Term:
    """Whether all of the first's queue is waited for, and then by all threads, as it leaves the
    loops that the second is not in. That needs no count of commits."""
    queue = pair.first.access.queue
    for level in reversed(pair.first.path[pair.level + (pair.loop is None) :]):
        for index in range(level.index + 1, len(level.steps)):
            step = level.steps[index]
            if isinstance(step, Drain) and step.queue == queue and step.left.number == 0:
                return TRUE if isinstance(step, CommonDrain) else waits.among(level.steps[index:])
    return FALSE
