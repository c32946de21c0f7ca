"""The least and the greatest value of a term, and divisions in the forms that z3 can relate."""

from collections.abc import Mapping
from math import inf

from samebytes.races.terms import VARIABLE, Term, apply

Range = tuple[float, float]

_ANY = (-inf, inf)
_FLOORED = {"div": "floordiv", "mod": "floormod"}


class Ranges:
    """Where `condition` holds, and each of the `variables` is in its range."""

    def __init__(self, variables: Mapping[int, Range], condition: Term) -> None:
        self._variables = variables
        self._known: dict[Term, Range] = {}
        self._ceilings = {
            each.parts[0].spelling(): ceiling - 1
            for each in condition.conjuncts()
            if each.op == "lt" and each.is_known and (ceiling := each.parts[1].number) is not None
        }

    def of(self, term: Term) -> Range:
        if term not in self._known:
            least, most = self._computed(term)
            self._known[term] = least, min(most, self._ceilings.get(term.spelling(), inf))
        return self._known[term]

    def floored(self, term: Term) -> Term:
        """Each division of what cannot be negative rounds down, and two in a row are one."""
        if not term.parts:
            return term
        parts = [self.floored(each) for each in term.parts]
        if term.op in _FLOORED and (parts[1].number or 0) > 0 and self.of(term.parts[0])[0] >= 0:
            if term.op == "div":
                return _quotient(parts[0], parts[1].datum)
            return apply("floormod", *parts)
        return term.with_parts(parts)

    def _computed(self, term: Term) -> Range:
        if term.number is not None:
            return term.number, term.number
        if term.op == VARIABLE:
            return self._variables.get(term.datum, _ANY)
        if len(term.parts) != 2:
            return _ANY
        (a, b), (c, d) = map(self.of, term.parts)
        if term.op == "add":
            return a + c, b + d
        if term.op == "sub":
            return a - d, b - c
        if term.op == "mul":
            products = [x and y and x * y for x in (a, b) for y in (c, d)]
            return min(products), max(products)
        if a < 0 or not 0 < c == d:
            return _ANY
        if term.op in ("div", "floordiv"):
            return 0, b if b == inf else b // c
        return (0, min(b, c - 1)) if term.op in ("mod", "floormod") else _ANY


def without_remainders(term: Term) -> Term:
    """`x // 16 % 15` becomes `x // 16 - 15 * (x // 240)`."""
    if not term.parts:
        return term
    parts = [without_remainders(each) for each in term.parts]
    if term.op == "floormod" and (parts[1].number or 0) > 0:
        return apply("sub", parts[0], apply("mul", _quotient(parts[0], parts[1].datum), parts[1]))
    if term.op == "mod" and parts[1].number is None:
        return apply("sub", parts[0], apply("mul", apply("div", *parts), parts[1]))
    return term.with_parts(parts)


def _quotient(dividend: Term, divisor: int) -> Term:
    if dividend.op == "floordiv" and (dividend.parts[1].number or 0) > 0:
        return apply("floordiv", dividend.parts[0], divisor * dividend.parts[1].datum)
    return apply("floordiv", dividend, divisor)
