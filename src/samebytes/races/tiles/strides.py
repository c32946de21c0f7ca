"""*Delinearizing* an address, where no launch has given the strides.

With a stride of 0, or a small one, the rows of any tile would meet. So two addresses are taken to
be equal only if they agree in what each stride multiplies, and in the rest. A part that is negative
counts from the end of the row before.
"""

from collections.abc import Iterable, Iterator
from math import gcd

from samebytes.races.polynomials import Factors, Monomial, Polynomial, combined
from samebytes.races.terms import VARIABLE
from samebytes.races.tiles.description import TileAccess, TileKernel, axis_key

Parts = dict[Monomial, Polynomial]  # What each stride multiplies. The rest is under `()`.


class Strides:
    """Those of one buffer: each product of arguments that its accesses multiply by a variable,
    or by several numbers, as an unrolled loop does. The longest come first."""

    def __init__(self, kernel: TileKernel, factors: Factors, accesses: list[TileAccess]) -> None:
        self._factors = factors
        tiles = {each: each.tile() for each in accesses}  # They bring in the arguments.
        self._addresses: dict[TileAccess, Polynomial] = {}
        found: set[Monomial] = set()
        multiples: dict[Monomial, int] = {}
        for access, tile in tiles.items() if kernel.arguments else ():
            self._addresses[access] = factors.polynomial(tile.address)
            for monomial, coefficient in self._addresses[access].items():
                own = [e for e in monomial if factors.terms[e].variables.issubset(kernel.arguments)]
                is_plain = all(factors.terms[each].op == VARIABLE for each in own)
                is_unrolled = (
                    is_plain and multiples.setdefault(monomial, coefficient) != coefficient
                )
                if len(own) < len(monomial) or is_unrolled:
                    found.add(tuple(own))
        self._all = sorted(found - {()}, key=lambda each: (-len(each), each))
        self._fixed = {*kernel.arguments, *kernel.programs}

    def between(self, first: TileAccess, second: TileAccess) -> list[Monomial]:
        """One that only the first has counts only if the second is just like a row of that."""
        if not self._all:
            return []
        both = self._addresses[first], self._addresses[second]
        strides = [s for s in self._all if any(_has(each, s) for each in both)]
        if not self._are_alike(first, second, strides):
            strides = [s for s in strides if all(_has(each, s) for each in both)]
        ours, theirs = [parts_of(each, strides).get((), {}) for each in both]
        if any(combined(ours, theirs, -1)) and not self._varies([*ours, *theirs]):
            return []  # A row has one element, so an offset can only lead to another row.
        return strides

    def borrowing(
        self, access: TileAccess, other: TileAccess, strides: list[Monomial]
    ) -> Iterator[tuple[Monomial, Monomial, Polynomial, int]]:
        """Each stride whose part in `access` may be negative, with a greater stride that it may
        borrow from. One row of that adds the polynomial to the part, and takes the number from its
        own."""
        ours, theirs = [parts_of(self._addresses[each], strides) for each in (access, other)]
        for lesser, part in ours.items():
            if min(part.values()) < 0 and part != theirs.get(lesser):
                for greater in strides:
                    if ratio := _divided(greater, lesser):
                        row = gcd(
                            *ours.get(greater, {}).values(), *theirs.get(greater, {}).values()
                        )
                        yield lesser, greater, {ratio: row}, row

    def _are_alike(self, first: TileAccess, second: TileAccess, strides: list[Monomial]) -> bool:
        def row_of(access: TileAccess) -> object:
            tile = access.tile()
            bases = {each for each in tile.spread.registers + tile.spread.threads if any(each)}
            axes = {axis_key(axis) for axis in range(tile.spread.rank)}
            masks = [each.spelling() for each in tile.guard.conjuncts() if each.variables & axes]
            return parts_of(self._addresses[access], strides).get(()), bases, masks

        return row_of(first) == row_of(second)

    def _varies(self, monomials: Iterable[Monomial]) -> bool:
        terms = self._factors.terms
        return any(terms[each].variables - self._fixed for m in monomials for each in m)


def parts_of(whole: Polynomial, strides: list[Monomial]) -> Parts:
    parts: Parts = {}
    for monomial, coefficient in whole.items():
        for stride in [*strides, ()]:
            if (quotient := _divided(monomial, stride)) is not None:
                parts.setdefault(stride, {})[quotient] = coefficient
                break
    return parts


def _has(whole: Polynomial, stride: Monomial) -> bool:
    return any(_divided(each, stride) is not None for each in whole)


def _divided(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for each in divisor:
        if each not in rest:
            return None
        rest.remove(each)
    return tuple(rest)
