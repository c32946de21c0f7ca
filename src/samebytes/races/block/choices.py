"""What a run does with a term whose value it cannot compute."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samebytes.races.block.program import is_bounded, modulus_of
from samebytes.races.block.suspicions import Suspicion
from samebytes.races.terms import (
    COMPARISONS,
    CONSTANT,
    LOAD,
    UNKNOWN,
    Table,
    Term,
    apply,
    constant,
)

_MOST_CASES = 8
_LARGEST_MODULUS = 4096


class Choices:
    """Those of a plain run, which has a value for each of its `inputs`, and guesses nothing."""

    is_plain = True
    is_precise = True

    def __init__(self, inputs: dict[int, Term | Table]) -> None:
        self.inputs = inputs

    def value(self, term: Term) -> int | None:
        """One that a term can have, which has no arrays. It keeps that for the rest of the run."""
        return None

    def any_number(self) -> Term:
        return UNKNOWN

    def is_of_inputs(self, term: Term) -> bool:
        return True

    def leaves_open(self, condition: Term) -> None:
        """The run goes on both as if it held and as if it did not."""

    def suspects_if(self, condition: Term, suspicion: Suspicion) -> None:
        pass

    def decided(self, condition: Term, active: Any) -> Term:
        """With a value for each part that all threads agree on, or that has only a few cases."""
        if condition.op == CONSTANT:
            return condition
        if condition.is_scalar and condition.is_known:
            return self._pinned(condition if is_bounded(condition) else apply("ne", condition, 0))
        if condition.op in COMPARISONS and condition.is_known:
            condition = self.settled(condition, is_bounded)
            return condition if condition.op == CONSTANT else self._by_cases(condition, active)
        if not is_bounded(condition):
            return condition
        return condition.with_parts([self.decided(each, active) for each in condition.parts])

    def settled(self, term: Term, is_wanted: Callable[[Term], bool], modulus: int = 0) -> Term:
        """With a value for each greatest part that `is_wanted`, and that all threads agree on. Only
        its remainder by `modulus` matters, if that is given."""
        if not term.variables:
            return term
        if term.is_scalar and term.is_known and not term.is_fractional:
            needed = apply("floormod", term, modulus) if modulus else term
            if is_wanted(needed) or (modulus and is_wanted(apply("floormod", term, 2))):
                return self._pinned(needed)
        if term.op == LOAD or not term.parts:
            return term
        moduli = _moduli_of_parts(term, modulus)
        pairs = zip(term.parts, moduli, strict=True)
        return term.with_parts([self.settled(part, is_wanted, each) for part, each in pairs])

    def _pinned(self, term: Term) -> Term:
        return term if (value := self.value(term)) is None else constant(value)

    def _by_cases(self, condition: Term, active: Any) -> Term:
        *arrays, active = np.broadcast_arrays(*condition.arrays(), active)
        rows = np.stack([each[active] for each in arrays], 1)
        _, firsts, cases = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        if len(firsts) > _MOST_CASES:
            return condition
        values = [self.value(_case(condition, active, each)) for each in firsts.tolist()]
        if None in values:
            return condition
        holds = np.zeros(active.shape, bool)
        holds[active] = np.array(values)[cases.ravel()]
        return constant(holds)


def _case(term: Term, active: Any, at: int) -> Term:
    return term.with_arrays(lambda each: constant(np.broadcast_to(each, active.shape)[active][at]))


def _moduli_of_parts(term: Term, modulus: int) -> list[int]:
    divisor = term.parts[-1].number or 0
    if term.op in ("add", "sub", "mul"):
        return [modulus, modulus]
    if term.op == "floordiv" and 0 < modulus * divisor <= _LARGEST_MODULUS:
        return [modulus * divisor, 0]
    if term.op in ("floormod", "bitwise_and"):
        return [modulus_of(term) or 0, 0]
    return [0] * len(term.parts)
