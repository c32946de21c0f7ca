"""Two runs of accesses to one buffer, the first no later than the second, by any two threads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from samebytes.races.kernels import Branch, Step
from samebytes.races.terms import TRUE, Term, all_of, apply, sum_of, variable
from samebytes.races.tiles.description import Spread, TileAccess, TileLoop, axis_key, own_key

_FIRST_DIGITS, _SECOND_DIGITS, _SECOND_TRIPS = 1, 2, 3


@dataclass(frozen=True)
class Level:
    """The step at `index` of `steps`, which are run if `condition` holds."""

    steps: list[Step]
    index: int
    condition: Term
    loop: TileLoop | None


Path = tuple[Level, ...]  # From the kernel's body down to a step.


def paths_of(
    steps: list[Step], above: Path = (), condition: Term = TRUE, loop: TileLoop | None = None
) -> Iterator[tuple[TileAccess, Path]]:
    """In the program's order."""
    for index, step in enumerate(steps):
        if isinstance(step, TileAccess | Branch | TileLoop):
            path = (*above, Level(steps, index, condition, loop))
            if isinstance(step, TileAccess):
                yield step, path
            elif isinstance(step, Branch):
                yield from paths_of(step.then, path, step.condition)
                yield from paths_of(step.otherwise, path, apply("not", step.condition))
            else:
                runs = apply("and", apply("ge", variable(step.trip), 0), step.goes_on)
                yield from paths_of(step.body, path, runs, step)


@dataclass(frozen=True)
class Digit:
    """Adjacent bits of a register's or a thread's number, from `bit` on, that are adjacent bits of
    the index too. With those as its variables, a layout is linear over the integers."""

    of_thread: bool
    bit: int
    size: int
    basis: tuple[int, ...]


@cache
def digits_of(spread: Spread, idle: int, warp_size: int) -> list[Digit]:
    digits: list[Digit] = []
    for of_thread, bases in (False, spread.registers), (True, spread.threads):
        for bit, basis in enumerate(bases):
            if idle >> bit & 1 if of_thread else not any(basis):
                continue
            last = digits[-1] if digits and digits[-1].of_thread == of_thread else None
            if (
                last
                and last.size << last.bit == 1 << bit
                and basis == tuple(each * last.size for each in last.basis)
                and not (of_thread and 1 << bit == warp_size)
            ):
                digits[-1] = Digit(of_thread, last.bit, 2 * last.size, last.basis)
            else:
                digits.append(Digit(of_thread, bit, 2, basis))
    return digits


class Event:
    """One element of an access, in some trip of each loop. The second of a pair has trips of its
    own in the loops from the level `apart` on, and the first has None for that."""

    def __init__(self, access: TileAccess, path: Path, apart: int | None, warp_size: int) -> None:
        self.access = access
        self.path = path
        self.tile = tile = access.tile()
        kind = _FIRST_DIGITS if apart is None else _SECOND_DIGITS
        digits = digits_of(tile.spread, tile.idle, warp_size)
        self.digits = {own_key(kind, number): each for number, each in enumerate(digits)}
        self.loops = [each.loop for each in path if each.loop]
        own = [each.loop.trip for each in path[apart:] if each.loop and apart is not None]
        self._values = {key: variable(own_key(_SECOND_TRIPS, key)) for key in own}
        for axis in range(tile.spread.rank):
            steps = {key: each.basis[axis] for key, each in self.digits.items()}
            self._values[axis_key(axis)] = _weighted(steps)
        self.index = [self._values[axis_key(axis)] for axis in range(tile.spread.rank)]
        self._warp_size = warp_size

    def of(self, term: Term) -> Term:
        return term.replacing(self._values)

    def trip(self, loop: TileLoop) -> Term:
        return self.of(variable(loop.trip))

    @cached_property
    def address(self) -> Term:
        return self.of(self.tile.address)

    @cached_property
    def happens(self) -> Term:
        conditions = [self.of(each.condition) for each in self.path]
        for key, digit in self.digits.items():
            conditions += [apply("ge", variable(key), 0), apply("lt", variable(key), digit.size)]
        return all_of([*conditions, self.of(self.tile.guard)])

    @cached_property
    def thread(self) -> Term:
        return _weighted({k: 1 << d.bit for k, d in self.digits.items() if d.of_thread})

    @cached_property
    def warp(self) -> Term:
        threads = {k: 1 << d.bit for k, d in self.digits.items() if d.of_thread}
        return _weighted({key: each // self._warp_size for key, each in threads.items()})

    @cached_property
    def register(self) -> Term:
        return _weighted({k: 1 << d.bit for k, d in self.digits.items() if not d.of_thread})


def _weighted(weights: dict[int, int]) -> Term:
    return sum_of([apply("mul", variable(key), each) for key, each in weights.items() if each])


@dataclass(frozen=True)
class Pair:
    """Their paths part at `level`: in the trips of its `loop` if that is given, or else in one run
    of its steps."""

    first: Event
    second: Event
    level: int
    loop: TileLoop | None

    @property
    def is_of_one_run(self) -> bool:
        return self.first.access is self.second.access and self.loop is None

    @cached_property
    def happens(self) -> list[Term]:
        facts = [self.first.happens, self.second.happens]
        if self.loop:
            facts.append(apply("lt", self.first.trip(self.loop), self.second.trip(self.loop)))
        return facts


def partings(first: Path, second: Path) -> Iterator[tuple[int, TileLoop | None]]:
    """Each way in which the second can come no earlier than the first, the nearest first."""
    level = 0
    while (
        level + 1 < min(len(first), len(second))
        and first[level + 1].steps is second[level + 1].steps
    ):
        level += 1
    if first is second or first[level].index < second[level].index:
        yield level, None
    for outer in reversed(range(level + 1)):
        if first[outer].loop:
            yield outer, first[outer].loop
