"""The value that a loop carries into a trip, from its first value and the rule for the next."""

from samebytes.races.polynomials import difference
from samebytes.races.terms import Term, apply, constant

_UNFOLDED_TRIPS = 3


def solved(first: Term, following: Term, own: Term, trip: Term, unknown: Term) -> Term:
    """`following` is its value in the next trip. That may mention `own`, a load from a table of its
    values by trip. Without a closed form, only the first few are known."""
    if own.datum not in following.variables:  # A pipeliner makes many such.
        later = following.replacing({trip.datum: apply("sub", trip, 1)})
        if difference(later.replacing({trip.datum: constant(0)}), first).number == 0:
            return later
        return apply("if_then_else", apply("eq", trip, 0), first, later)
    if following.op == "if_then_else" and _is_swap(following, own, trip):
        return apply("if_then_else", apply("floormod", trip, 2), following.parts[1], first)
    step = difference(following, own)
    if not step.variables & {own.datum, trip.datum}:
        return apply("add", first, apply("mul", trip, step))
    values = [first]
    for number in range(_UNFOLDED_TRIPS - 1):
        at_trip = following.replacing({trip.datum: constant(number)})
        value = at_trip.replacing({own.datum: lambda at: values[max(0, at.number or 0)]})
        if not value.is_known:
            break
        values.append(value)
    for number, value in reversed(list(enumerate(values))):
        unknown = apply("if_then_else", apply("eq", trip, number), value, unknown)
    return unknown


def _is_swap(following: Term, own: Term, trip: Term) -> bool:
    """Whether it is another value in the first trip, and after that its own of the trip before."""
    other, before = following.parts[1], own.replacing({trip.datum: apply("sub", trip, 1)})
    swap = apply("if_then_else", apply("eq", trip, 0), other, before)
    return trip.datum not in other.variables and following.spelling() == swap.spelling()
