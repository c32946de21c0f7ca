"""Whether conditions can hold together."""

from collections.abc import Iterable

from samebytes.races.terms import VARIABLE, Term, apply, variable
from samebytes.tir.tilelang.solve.contexts import Contexts


def usable(conditions: Iterable[Term]) -> list[Term]:
    """What we know of them."""
    return [each for condition in conditions for each in condition.conjuncts() if each.is_known]


def can_hold(contexts: Contexts, facts: list[Term]) -> bool:
    """False only on a proof."""
    if not any(each.variables for each in facts):
        return all(each.number != 0 for each in facts)
    return not contexts.solver.is_impossible(with_ranges(contexts, facts))


def with_ranges(contexts: Contexts, facts: list[Term], *others: Term) -> list[Term]:
    """With those of the trips and the blocks' indices that they or `others` mention."""
    parts = [part for each in [*facts, *others] for part in each.subterms()]
    limits, ranges = contexts.trips | contexts.blocks, []
    for key in dict.fromkeys(each.datum for each in parts if each.op == VARIABLE):
        if key in limits:
            ranges.append(apply("ge", variable(key), 0))
            ranges += [apply("lt", variable(key), limit)] if (limit := limits[key]) else []
    return [*facts, *ranges]
