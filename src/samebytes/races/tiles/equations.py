"""Splitting a linear equation into small ones, as one compares two numbers digit by digit.

`512 t + x - y = 0`, with x and y under 512, holds only if `t = 0` and `x = y`. z3 may search long
for that, and most pairs need no more to be decided.
"""

from collections.abc import Mapping
from math import gcd

from samebytes.races.polynomials import Monomial, Polynomial, combined

Sizes = Mapping[Monomial, int]  # Each is at least 0, and under its size. Others are unbounded.


def split(whole: Polynomial, sizes: Sizes) -> list[Polynomial] | None:
    """Polynomials that are all 0 just when `whole` is, or None if it never is."""
    if not may_equal(whole, sizes, range(1)):
        return None
    monomials = sorted(filter(None, whole), key=lambda each: (each not in sizes, abs(whole[each])))
    for cut in range(1, len(monomials)):
        if monomials[cut - 1] not in sizes:
            break
        low = {each: whole[each] for each in [*monomials[:cut], ()] if each in whole}
        high = {each: whole[each] for each in monomials[cut:]}
        least, most = _bounds(low, sizes)
        step = gcd(*high.values())
        carries = range(least + -least % step, most + 1, step)
        if not carries:
            return None
        if carries[0] == carries[-1]:
            carry: Polynomial = {(): carries[0]}
            lower = split(combined(low, carry, -1), sizes)
            higher = split(combined(high, carry, 1), sizes)
            return None if lower is None or higher is None else lower + higher
    return [whole] if whole else []


def may_equal(whole: Polynomial, sizes: Sizes, values: range) -> bool:
    """By its least and greatest value, and by what divides it."""
    step = gcd(*[coefficient for monomial, coefficient in whole.items() if monomial])
    candidates = [each for each in values if not (each - whole.get((), 0)) % (step or 1)]
    if all(each in sizes for each in whole if each):
        least, most = _bounds(whole, sizes)
        return any(least <= each <= most for each in candidates)
    return bool(candidates)


def _bounds(whole: Polynomial, sizes: Sizes) -> tuple[int, int]:
    reaches = [coefficient * (sizes[each] - 1) for each, coefficient in whole.items() if each]
    constant = whole.get((), 0)
    least = constant + sum(each for each in reaches if each < 0)
    return least, constant + sum(each for each in reaches if each > 0)
