"""Terms as sums of products, so that what two of them have in common cancels."""

from collections.abc import Iterable

from samebytes.races.terms import Term, apply, constant, sum_of

Monomial = tuple[int, ...]  # The numbers of its factors, sorted.
Polynomial = dict[Monomial, int]  # No coefficient is 0.

_MOST_PRODUCTS = 256


class Factors:
    """Numbers for the terms that are neither sums nor products."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self._numbers: dict[object, int] = {}

    def polynomial(self, term: Term) -> Polynomial:
        if term.number is not None:
            return {(): int(term.number)} if term.number else {}
        if term.op in ("add", "sub", "mul"):
            left, right = map(self.polynomial, term.parts)
            if term.op != "mul":
                return combined(left, right, 1 if term.op == "add" else -1)
            if len(left) * len(right) <= _MOST_PRODUCTS:
                return collected(
                    (tuple(sorted(a + b)), x * y) for a, x in left.items() for b, y in right.items()
                )
        key = term.spelling() if term.is_known else object()
        if key not in self._numbers:
            self._numbers[key] = len(self.terms)
            self.terms.append(term)
        return {(self._numbers[key],): 1}

    def term(self, polynomial: Polynomial) -> Term:
        products = []
        for monomial, coefficient in polynomial.items():
            product = constant(coefficient)
            for each in monomial:
                product = apply("mul", self.terms[each], product)
            products.append(product)
        return sum_of(products)


def collected(products: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total: Polynomial = {}
    for monomial, coefficient in products:
        total[monomial] = total.get(monomial, 0) + coefficient
    return {monomial: each for monomial, each in total.items() if each}


def combined(left: Polynomial, right: Polynomial, sign: int) -> Polynomial:
    return collected([*left.items(), *[(each, sign * by) for each, by in right.items()]])


def difference(left: Term, right: Term) -> Term:
    factors = Factors()
    return factors.term(combined(factors.polynomial(left), factors.polynomial(right), -1))
