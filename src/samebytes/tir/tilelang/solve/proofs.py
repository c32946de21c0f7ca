"""Proving with z3 that conditions cannot hold together, for any trips and arguments."""

from functools import lru_cache
from typing import Any

import numpy as np
import z3

from samebytes.tir.tilelang.read.expressions import CONSTANT, VARIABLE, Term

_MOST_STEPS = 2_000_000  # z3 counts these itself, so no clock has a say.

_ARITHMETIC = {"add": "+", "sub": "-"}
_COMPARISONS = {"eq": "=", "ne": "distinct", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_DIVISIONS = {"floordiv": "div", "floormod": "mod", "div": "div", "mod": "mod"}


def is_impossible(conditions: list[Term]) -> bool:
    """True only on a proof."""
    script = _Script()
    assertions = [f"(assert {script.truth(each)})" for each in conditions]
    return _is_unsatisfiable("\n".join([*script.declarations, *assertions]))


@lru_cache(4096)
def _is_unsatisfiable(script: str) -> bool:
    """A context of its own, so that no earlier question can sway the answer."""
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.set("rlimit", _MOST_STEPS)
    solver.from_string(script)
    return bool(solver.check() == z3.unsat)


class _Script:
    """Terms in SMT-LIB, over the integers. Names go by first use, and never by a variable's key.

    An op that is not linear becomes a function of which only this is known: it gives the same for
    the same. What may not even be an integer is a number of which nothing is known, and an
    array is any number from its least to its greatest.
    """

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self._names: dict[object, str] = {}
        self._numbers: dict[Term, str] = {}

    def truth(self, term: Term) -> str:
        if term.op in ("and", "or", "not"):
            return f"({term.op} {' '.join(map(self.truth, term.parts))})"
        if _may_be_fractional(term):
            return f"(= {self._declared(term, 0)} 0)"
        if term.op in _COMPARISONS:
            return f"({_COMPARISONS[term.op]} {' '.join(map(self.number, term.parts))})"
        return f"(distinct {self.number(term)} 0)"

    def number(self, term: Term) -> str:
        if term not in self._numbers:
            self._numbers[term] = self._number(term)
        return self._numbers[term]

    def _number(self, term: Term) -> str:
        op = term.op
        if op in _COMPARISONS or op in ("and", "or", "not"):
            return f"(ite {self.truth(term)} 1 0)"
        if _may_be_fractional(term) or (op == VARIABLE and not term.is_known):
            return self._declared(object(), 0)
        if op == CONSTANT and np.ndim(term.datum):
            name, ends = self._declared(term, 0), (np.min(term.datum), np.max(term.datum))
            self.declarations.append(
                f"(assert (<= {_literal(ends[0])} {name} {_literal(ends[1])}))"
            )
            return name
        if op == CONSTANT:
            return _literal(term.datum)
        if op == VARIABLE:
            return self._declared(term.datum, 0)
        parts = [self.number(each) for each in term.parts]
        if op == "if_then_else":
            return f"(ite {self.truth(term.parts[0])} {parts[1]} {parts[2]})"
        return (
            _linear(term, parts)
            or f"({self._declared((op, term.datum), len(parts))} {' '.join(parts)})"
        )

    def _declared(self, key: object, arity: int) -> str:
        if key not in self._names:
            self._names[key] = name = f"x{len(self._names)}"
            self.declarations.append(f"(declare-fun {name} ({' '.join(['Int'] * arity)}) Int)")
        return self._names[key]


def _literal(number: Any) -> str:
    return str(int(number)) if number >= 0 else f"(- {-int(number)})"


def _is_number(term: Term) -> bool:
    return term.op == CONSTANT and not np.ndim(term.datum)


def _linear(term: Term, parts: list[str]) -> str:
    """Its text, or "" if linear arithmetic cannot say it."""
    op, (a, b) = term.op, (parts[0], parts[-1])
    factor = int(term.parts[-1].datum) if _is_number(term.parts[-1]) else None
    if op in _ARITHMETIC:
        return f"({_ARITHMETIC[op]} {a} {b})"
    if op in ("min", "max"):
        return f"(let ((a {a}) (b {b})) (ite ({'<' if op == 'min' else '>'} a b) a b))"
    if op == "mul" and any(map(_is_number, term.parts)):
        return f"(* {a} {b})"
    if factor is None or factor < 0:
        return ""
    if op in ("floordiv", "floormod") and factor:
        return f"({_DIVISIONS[op]} {a} {b})"
    if op in ("div", "mod") and factor:  # These round towards zero.
        divide = _DIVISIONS[op]
        return f"(let ((a {a})) (ite (>= a 0) ({divide} a {b}) (- ({divide} (- a) {b}))))"
    if op in ("shift_left", "shift_right") and factor < 63:
        return f"({'*' if op == 'shift_left' else 'div'} {a} {1 << factor})"
    if op == "bitwise_and" and not factor & (factor + 1):
        return f"(mod {a} {factor + 1})"
    if op in ("to_signed", "to_unsigned"):  # It wraps around.
        half = 1 << factor - 1 if op == "to_signed" else 0
        return f"(- (mod (+ {a} {half}) {1 << factor}) {half})"
    return ""


def _may_be_fractional(term: Term) -> bool:
    return any(
        each.op in ("to_float", "ratio")
        or (each.op == CONSTANT and np.asarray(each.datum).dtype.kind not in "biu")
        for each in term.subterms()
    )
