"""Whether conditions can hold together: by trying values, and else by asking TVM for a proof."""

import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from tilelang import tvm

from samebytes.tir.tilelang.read.expressions import CONSTANT, VARIABLE, Term
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.contexts import Contexts

_MOST_POINTS = 1 << 16
_FIRST_TRIPS, _LAST_TRIPS, _MOST_SAMPLES = 6, 3, 28

_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    **{name.lower(): getattr(tir, name) for name in "EQ NE LT LE GT GE And Or Not Min Max".split()},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "floordiv": tir.floordiv,
    "floormod": tir.floormod,
}


def usable(conditions: Iterable[Term]) -> list[Term]:
    """What we know of them."""
    return [each for condition in conditions for each in condition.conjuncts() if each.is_known]


def solutions(contexts: Contexts, facts: list[Term], wanted: list[Term]) -> list[tuple[int, ...]]:
    """Values of `wanted` under which all `facts` can hold, as far as a grid of samples shows.

    A fact is left out if the grid would grow too large for it.
    """
    samples: dict[int, list[int]] = {}
    kept = []
    for term in [*wanted, *facts]:
        new = {key: _samples(contexts, key, facts) for key in _keys(term) if key not in samples}
        if prod(map(len, (samples | new).values())) <= _MOST_POINTS or term in wanted:
            samples |= new
            kept.append(term)
    if prod(map(len, samples.values())) > _MOST_POINTS:
        samples = {key: values[:2] for key, values in samples.items()}
    grid = dict(zip(samples, np.ix_(*samples.values()), strict=True))
    holds = np.ones([len(each) for each in samples.values()], bool)
    for fact in kept[len(wanted) :]:
        holds &= fact.bounds(grid)[1]
    if not holds.any():
        return []
    if not wanted:
        return [()]
    columns = [np.broadcast_to(term.value(grid), holds.shape)[holds].tolist() for term in wanted]
    return list(dict.fromkeys(zip(*columns, strict=True)))


def can_hold(contexts: Contexts, facts: list[Term]) -> bool:
    """False only on a proof."""
    if solutions(contexts, facts, []):
        return True
    variables: dict[int, Any] = {}
    claims = []
    for fact in facts:
        with suppress(Exception):  # An op that we lack, or a number used as a truth.
            claims += [each for each in [_expression(fact, variables)] if each.dtype == "bool"]
    claims += [each >= 0 for key, each in variables.items() if key in contexts.trips]
    return not (claims and tvm.arith.Analyzer().can_prove(tir.Not(tir.all(*claims))))


def _keys(term: Term) -> list[int]:
    return list(dict.fromkeys(each.datum for each in term.subterms() if each.op == VARIABLE))


def _samples(contexts: Contexts, key: int, facts: list[Term]) -> list[int]:
    """Small values, and those around the constants that it is compared with or divided by."""
    mentioning = [part for fact in facts if key in fact.variables for part in fact.subterms()]
    marks = [abs(int(each.datum)) for each in mentioning if each.op == CONSTANT]
    near = [mark + step for mark in marks for step in (0, 1, -1)]
    multiples = [mark * times for mark in marks for times in (2, 3, 4)]
    values = [*range(_FIRST_TRIPS), *near, *multiples]
    if limit := contexts.trips.get(key) or contexts.blocks.get(key):
        values[_FIRST_TRIPS:_FIRST_TRIPS] = range(limit - _LAST_TRIPS, limit)
    elif key in contexts.trips:
        values = values[:_FIRST_TRIPS] + near
    return [each for each in dict.fromkeys(values) if 0 <= each < (limit or np.inf)][:_MOST_SAMPLES]


def _expression(term: Term, variables: dict[int, Any]) -> Any:
    if term.op == CONSTANT:
        is_truth = isinstance(term.datum, (bool, np.bool_))
        return tir.const(operator.index(term.datum + 0), "bool" if is_truth else "int64")
    if term.op == VARIABLE:
        return variables.setdefault(term.datum, tir.Var("x", "int64"))
    return _CONSTRUCTORS[term.op](*[_expression(part, variables) for part in term.parts])
