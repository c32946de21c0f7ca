"""When the two of a pair touch one byte.

With a stride of 0, or a small one, the rows of any tile would meet. So where no launch has given
the strides, an address is *delinearized*: two are equal only if they agree in what each stride
multiplies, and in the rest.
"""

from dataclasses import dataclass
from math import gcd, inf

from samebytes.races.polynomials import Factors, Monomial, Polynomial, combined
from samebytes.races.terms import FALSE, VARIABLE, Term, apply
from samebytes.races.tiles.description import TileKernel
from samebytes.races.tiles.pairs import Event, Pair


@dataclass(frozen=True)
class Meeting:
    """`strides` are the keys of the arguments that were taken to keep rows apart."""

    facts: list[Term]
    strides: list[int]

    @property
    def is_plainly_impossible(self) -> bool:
        return any(each.number == 0 for each in self.facts)


class Addresses:
    def __init__(self, kernel: TileKernel) -> None:
        self._kernel = kernel
        self._factors = Factors()
        self._polynomials: dict[Event, Polynomial] = {}

    def meeting(self, pair: Pair) -> Meeting:
        first, second = self._polynomial(pair.first), self._polynomial(pair.second)
        distance = combined(first, second, -1)
        strides = self._strides(pair, first, second)
        axes = self._by_stride(distance, strides)
        rest = axes.pop((), {})
        keys = {key for each in axes for n in each for key in self._factors.terms[n].variables}
        if self._is_out_of_reach(pair, rest):
            return Meeting([FALSE], sorted(keys))
        facts = [apply("eq", self._factors.term(each), 0) for each in axes.values()]
        return Meeting([*facts, overlap(pair, self._factors.term(rest))], sorted(keys))

    def _polynomial(self, event: Event) -> Polynomial:
        if event not in self._polynomials:
            self._polynomials[event] = self._factors.polynomial(event.address)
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

    def _is_out_of_reach(self, pair: Pair, distance: Polynomial) -> bool:
        """By its least and greatest value, and by what divides it."""
        digits, constant = pair.first.digits | pair.second.digits, distance.get((), 0)
        least: float = constant
        most: float = constant
        step = 0
        for monomial, coefficient in distance.items():
            if monomial:
                term, step = self._factors.terms[monomial[0]], gcd(step, coefficient)
                if len(monomial) == 1 and term.op == VARIABLE and term.datum in digits:
                    reach = coefficient * (digits[term.datum].size - 1)
                    least, most = least + min(0, reach), most + max(0, reach)
                else:
                    least, most = -inf, inf
        near = range(1 - pair.first.access.length, pair.second.access.length)
        return not any(least <= e <= most and not (e - constant) % (step or 1) for e in near)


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
