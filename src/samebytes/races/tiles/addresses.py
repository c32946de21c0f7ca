"""When the two of a pair touch one byte."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from samebytes.races.polynomials import Factors, Monomial, Polynomial, combined, difference
from samebytes.races.terms import FALSE, VARIABLE, Term, all_of, any_of, apply
from samebytes.races.tiles.description import TileAccess, TileKernel
from samebytes.races.tiles.equations import Sizes, may_equal, split
from samebytes.races.tiles.pairs import Event, Pair
from samebytes.races.tiles.ranges import Range, Ranges, without_remainders
from samebytes.races.tiles.strides import Parts, Strides, parts_of

_LARGEST_SIZE = 1 << 24


@dataclass(frozen=True)
class Meeting:
    """`strides` are the keys of the arguments that were taken to keep rows apart. `alike` has some
    variables that the `facts` make equal to others."""

    facts: list[Term]
    strides: list[int]
    alike: dict[int, Term] = field(default_factory=dict)

    @property
    def is_plainly_impossible(self) -> bool:
        return any(each.number == 0 for each in self.facts)

    def differ(self, ours: Term, theirs: Term) -> Term:
        if difference(ours.replacing(self.alike), theirs.replacing(self.alike)).number == 0:
            return FALSE
        return apply("ne", ours, theirs)


class Addresses:
    def __init__(self, kernel: TileKernel, by_buffer: Mapping[object, list[TileAccess]]) -> None:
        self._kernel = kernel
        self._by_buffer = by_buffer
        self._factors = Factors()
        self._polynomials: dict[Event, tuple[Polynomial, Sizes]] = {}
        self._strides: dict[object, Strides] = {}

    def meeting(self, pair: Pair) -> Meeting:
        if (buffer := pair.first.access.buffer) not in self._strides:
            self._strides[buffer] = Strides(self._kernel, self._factors, self._by_buffer[buffer])
        strides = self._strides[buffer].between(pair.first.access, pair.second.access)
        (first, ours), (second, theirs) = map(self._polynomial, [pair.first, pair.second])
        distance, sizes = parts_of(combined(first, second, -1), strides), {**ours, **theirs}
        terms = self._factors.terms
        keys = sorted({key for each in distance for n in each for key in terms[n].variables})
        facts, equations = self._vanishing(pair, distance, sizes)
        if others := list(self._by_borrowing(pair, distance, strides, sizes)) if strides else []:
            return Meeting([any_of([all_of(facts), *others])], keys)
        return Meeting(facts, keys, self._alike(equations))

    def _vanishing(
        self, pair: Pair, distance: Parts, sizes: Sizes
    ) -> tuple[list[Term], list[Polynomial]]:
        """When each of its parts is too small to keep them apart, and the equations in that."""
        rest, wholes = distance.get((), {}), [each for key, each in distance.items() if key]
        lengths = pair.first.access.length, pair.second.access.length
        if not may_equal(rest, sizes, range(1 - lengths[0], lengths[1])):
            return [FALSE], []
        is_aligned = all(each % max(lengths) == 0 for each in rest.values())
        equations = []
        for each in [*wholes, rest] if is_aligned else wholes:
            if (parts := split(each, sizes)) is None:
                return [FALSE], []
            equations += parts
        facts = [apply("eq", without_remainders(self._factors.term(e)), 0) for e in equations]
        return facts if is_aligned else [*facts, overlap(pair, self._factors.term(rest))], equations

    def _by_borrowing(
        self, pair: Pair, distance: Parts, strides: list[Monomial], sizes: Sizes
    ) -> Iterator[Term]:
        of_buffer, term = self._strides[pair.first.access.buffer], self._factors.term
        for sign, one, other in (1, pair.first, pair.second), (-1, pair.second, pair.first):
            for lesser, greater, gain, loss in of_buffer.borrowing(
                one.access, other.access, strides
            ):
                changed = {
                    lesser: combined(distance.get(lesser, {}), gain, sign),
                    greater: combined(distance.get(greater, {}), {(): loss}, -sign),
                }
                ours, theirs = [
                    term(parts_of(self._polynomial(each)[0], strides).get(lesser, {}))
                    for each in (one, other)
                ]
                facts, _ = self._vanishing(pair, distance | changed, sizes)
                yield all_of([apply("lt", ours, 0), apply("ge", theirs, 0), *facts])

    def _alike(self, equations: list[Polynomial]) -> dict[int, Term]:
        alike = {}
        for each in equations:
            if list(map(len, each)) == [1, 1] and not sum(each.values()):
                ours, theirs = [self._factors.terms[number] for (number,) in each]
                if ours.op == theirs.op == VARIABLE:
                    alike[theirs.datum] = ours
        return alike

    def _polynomial(self, event: Event) -> tuple[Polynomial, Sizes]:
        """Its address, with the sizes that its factors have if it happens."""
        if event not in self._polynomials:
            inputs, factors = self._kernel.inputs.items(), self._factors
            variables: dict[int, Range] = {key: (e.lowest, e.highest) for key, e in inputs}
            variables |= {key: (0, each.size - 1) for key, each in event.digits.items()}
            variables |= {event.trip(each).datum: (0, inf) for each in event.loops}
            ranges = Ranges(variables, event.of(event.tile.guard))
            address = factors.polynomial(ranges.floored(event.address))
            sizes: dict[Monomial, int] = {}
            for number in [each for monomial in address for each in monomial]:
                least, most = ranges.of(factors.terms[number])
                if 0 <= least <= most < _LARGEST_SIZE:
                    sizes[(number,)] = int(most) + 1
            self._polynomials[event] = address, sizes
        return self._polynomials[event]


def overlap(pair: Pair, distance: Term) -> Term:
    """`distance` is the first's address less the second's."""
    is_above = apply("gt", distance, -pair.first.access.length)
    return apply("and", is_above, apply("lt", distance, pair.second.access.length))
