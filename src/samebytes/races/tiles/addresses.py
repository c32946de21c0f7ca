"""When the two of a pair touch one byte.

With a stride of 0, or a small one, the rows of any tile would meet. So where no launch has given
the strides, an address is *delinearized*: two are equal only if they agree in what each stride
multiplies, and in the rest.
"""

from dataclasses import dataclass, field
from math import inf

from samebytes.races.polynomials import Factors, Monomial, Polynomial, combined, difference
from samebytes.races.terms import FALSE, VARIABLE, Term, apply
from samebytes.races.tiles.description import TileKernel
from samebytes.races.tiles.equations import Sizes, may_equal, split
from samebytes.races.tiles.pairs import Event, Pair
from samebytes.races.tiles.ranges import Range, Ranges, without_remainders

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
    def __init__(self, kernel: TileKernel) -> None:
        self._kernel = kernel
        self._factors = Factors()
        self._polynomials: dict[Event, tuple[Polynomial, Sizes]] = {}

    def meeting(self, pair: Pair) -> Meeting:
        (first, ours), (second, theirs) = map(self._polynomial, [pair.first, pair.second])
        distance = combined(first, second, -1)
        strides = self._strides(pair, first, second)
        axes = self._by_stride(distance, strides)
        rest = axes.pop((), {})
        terms = self._factors.terms
        keys = sorted({key for each in axes for n in each for key in terms[n].variables})
        sizes = {**ours, **theirs}
        near = range(1 - pair.first.access.length, pair.second.access.length)
        if not may_equal(rest, sizes, near):
            return Meeting([FALSE], keys)
        wholes, facts = list(axes.values()), []
        if all(each % max(-near.start + 1, near.stop) == 0 for each in rest.values()):
            wholes.append(rest)
        else:
            facts.append(overlap(pair, self._factors.term(rest)))
        equations = []
        for each in wholes:
            if (parts := split(each, sizes)) is None:
                return Meeting([FALSE], keys)
            equations += parts
        facts += [apply("eq", without_remainders(self._factors.term(e)), 0) for e in equations]
        return Meeting(facts, keys, self._alike(equations))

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

    def _strides(self, pair: Pair, first: Polynomial, second: Polynomial) -> list[Monomial]:
        """The products of arguments that multiply an index or a trip, the longest first. There are
        none unless both addresses have the same shape."""
        events = pair.first, pair.second
        varying = {key for each in events for key in each.digits}
        varying |= {each.trip(loop).datum for each in events for loop in each.loops}

        def varies(monomial: Monomial) -> bool:
            return any(self._factors.terms[each].variables & varying for each in monomial)

        found = [self._of_arguments(each) for each in [*first, *second] if varies(each)]
        strides = sorted(set(filter(None, found)), key=lambda each: (-len(each), each))
        ours, theirs = self._by_stride(first, strides), self._by_stride(second, strides)
        if ours.keys() - {()} != theirs.keys() - {()}:
            return []
        rest = combined(ours.get((), {}), theirs.get((), {}), -1)
        if any(rest) and not any(map(varies, [*ours.get((), {}), *theirs.get((), {})])):
            return []  # A row has one element, so an offset can only lead to another row.
        return strides

    def _of_arguments(self, monomial: Monomial) -> Monomial:
        terms, arguments = self._factors.terms, self._kernel.arguments
        return tuple(each for each in monomial if terms[each].variables.issubset(arguments))

    def _by_stride(self, whole: Polynomial, strides: list[Monomial]) -> dict[Monomial, Polynomial]:
        parts: dict[Monomial, Polynomial] = {}
        for monomial, coefficient in whole.items():
            for stride in [*strides, ()]:
                if (quotient := _divided(monomial, stride)) is not None:
                    parts.setdefault(stride, {})[quotient] = coefficient
                    break
        return parts


def overlap(pair: Pair, distance: Term) -> Term:
    """`distance` is the first's address less the second's."""
    is_above = apply("gt", distance, -pair.first.access.length)
    return apply("and", is_above, apply("lt", distance, pair.second.access.length))


def _divided(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for each in divisor:
        if each not in rest:
            return None
        rest.remove(each)
    return tuple(rest)
