"""Expressions in a form that NumPy can compute for many threads and trips at once."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# Variables go by their keys. No other variable has these.
THREAD = -1  # A thread's number within its block.
_UNKNOWABLE = 0

CONSTANT, VARIABLE, LOAD = "constant", "variable", "load"
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
CONNECTIVES = ("and", "or", "not")

Values = Mapping[int, Any]  # A number or an array.
Table = Callable[["Term"], "Term"]  # The element of a tensor at an index.


class UnknownError(Exception):
    """A term has no value that we know."""


class Term:
    """`datum` is a constant's value, or the key of a variable or of the tensor of a load.

    The last axis of an array is that of the threads. A term without any `is_scalar`.
    """

    __slots__ = ("datum", "depth", "is_fractional", "is_scalar", "op", "parts", "size", "variables")

    def __init__(self, op: str, *parts: "Term", datum: Any = None) -> None:
        self.op, self.parts, self.datum = op, parts, datum
        self.variables: frozenset[int] = frozenset([datum]) if op in (VARIABLE, LOAD) else _NONE
        self.is_scalar: bool = type(datum) is not np.ndarray
        self.is_fractional: bool = op in ("to_float", "ratio") or type(datum) is float
        self.size: int = 1
        self.depth: int = 0
        for part in parts:
            self.size += part.size
            self.depth = max(self.depth, part.depth + 1)
            self.variables |= part.variables
            self.is_scalar &= part.is_scalar
            if part.is_fractional and op not in _INTEGRAL:
                self.is_fractional = True

    @property
    def is_known(self) -> bool:
        return _UNKNOWABLE not in self.variables

    @property
    def number(self) -> int | None:
        """Its value, if that is one whole number."""
        return self.datum if self.op == CONSTANT and isinstance(self.datum, int) else None

    def value(self, values: Values) -> Any:
        if self.op == CONSTANT:
            return self.datum
        if self.op not in (VARIABLE, LOAD):
            return _FUNCTIONS[self.op](*[part.value(values) for part in self.parts])
        if self.parts or (found := values.get(self.datum)) is None:
            raise UnknownError
        return found

    def bounds(self, values: Values) -> tuple[Any, Any]:
        """Where it is sure to hold, and where it may."""
        if self.op in ("and", "or"):
            combine, (a, b) = _FUNCTIONS[self.op], [part.bounds(values) for part in self.parts]
            return combine(a[0], b[0]), combine(a[1], b[1])
        if self.op == "not":
            sure, possible = self.parts[0].bounds(values)
            return np.logical_not(possible), np.logical_not(sure)
        try:
            holds = self.value(values) != 0
        except UnknownError:
            return False, True
        return holds, holds

    def replacing(self, others: "Mapping[int, Term | Table]") -> "Term":
        """With `others` for some variables, and for all loads from some tensors."""
        if not any(key in others for key in self.variables):
            return self
        other = others.get(self.datum) if self.op in (VARIABLE, LOAD) else None
        if isinstance(other, Term):
            return other
        parts = [part.replacing(others) for part in self.parts]
        return other(parts[0]) if other else self.with_parts(parts)

    def with_parts(self, parts: "list[Term]") -> "Term":
        return Term(LOAD, *parts, datum=self.datum) if self.op == LOAD else apply(self.op, *parts)

    def with_arrays(self, change: Callable[[Any], "Term"]) -> "Term":
        if self.is_scalar:
            return self
        if self.op == CONSTANT:
            return change(self.datum)
        return self.with_parts([part.with_arrays(change) for part in self.parts])

    def arrays(self) -> list[Any]:
        return [each.datum for each in self.subterms() if not (each.parts or each.is_scalar)]

    def conjuncts(self) -> "list[Term]":
        return [c for part in self.parts for c in part.conjuncts()] if self.op == "and" else [self]

    def addends(self) -> "list[Term]":
        return [a for part in self.parts for a in part.addends()] if self.op == "add" else [self]

    def subterms(self) -> "list[Term]":
        found = [self]
        for term in found:  # Grows as it is read.
            found += term.parts
        return found

    def spelling(self) -> tuple[Any, ...]:
        datum = self.datum if self.parts or self.is_scalar else self.datum.tobytes()
        return self.op, datum, *[part.spelling() for part in self.parts]


_DEEPEST = 100
_LARGEST = 2000  # Parts that are shared count each time, so a loop may double a term on each trip.
_NONE: frozenset[int] = frozenset()
_INTEGRAL = (*COMPARISONS, *CONNECTIVES, LOAD, "to_signed", "to_unsigned")


def constant(value: Any) -> Term:
    is_numpys = isinstance(value, np.generic) or (type(value) is np.ndarray and not value.ndim)
    return Term(CONSTANT, datum=value.item() if is_numpys else value)


def variable(key: int) -> Term:
    return Term(VARIABLE, datum=key)


UNKNOWN, ZERO = variable(_UNKNOWABLE), constant(0)
TRUE, FALSE = constant(True), constant(False)


def apply(op: str, *operands: Term | int) -> Term:
    parts = [each if isinstance(each, Term) else constant(each) for each in operands]
    if any(part.op != CONSTANT for part in parts):
        term = _simplified(op, parts) or Term(op, *parts)
        return (
            term
            if op in CONNECTIVES or (term.size <= _LARGEST and term.depth <= _DEEPEST)
            else UNKNOWN
        )
    try:
        return constant(_FUNCTIONS[op](*[part.datum for part in parts]))
    except UnknownError:
        return UNKNOWN


def _simplified(op: str, parts: list[Term]) -> Term | None:
    first, last = parts[0].number, parts[-1].number
    if op == "if_then_else":
        return None if first is None else parts[1 if first else 2]
    if op in ("and", "or") and (first is not None or last is not None):
        decided, other = parts if first is not None else parts[::-1]
        return other if bool(decided.datum) == (op == "and") else decided
    return parts[0] if last is not None and _IDENTITIES.get(op) == last else None


def equality(term: Term, value: int) -> Term:
    if term.op in COMPARISONS or term.op in CONNECTIVES:
        return term if value else apply("not", term)
    return apply("eq", term, value)


def all_of(terms: list[Term]) -> Term:
    if len(terms) < 2:
        return terms[0] if terms else TRUE
    return apply("and", all_of(terms[: len(terms) // 2]), all_of(terms[len(terms) // 2 :]))


def any_of(terms: list[Term]) -> Term:
    if len(terms) < 2:
        return terms[0] if terms else FALSE
    return apply("or", any_of(terms[: len(terms) // 2]), any_of(terms[len(terms) // 2 :]))


def sum_of(terms: list[Term]) -> Term:
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    return apply("add", sum_of(terms[: len(terms) // 2]), sum_of(terms[len(terms) // 2 :]))


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def divide(a: Any, b: Any) -> Any:
        if not (b if type(b) is int else np.all(b)):
            raise UnknownError
        return function(a, b)

    return divide


def _within(value: Any, lowest: int, highest: int) -> Any:
    """We follow neither rounding nor wrapping, so a value is known only if it needs none."""
    if np.min(value) < lowest or np.max(value) > highest or np.any(value % 1):
        raise UnknownError
    return np.asarray(value).astype(np.int64) if np.ndim(value) else int(value)


def _shifting(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda value, places: function(value, _within(places, 0, 62))


_IDENTITIES = {"add": 0, "sub": 0, "mul": 1}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", *COMPARISONS)},
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "shift_left": _shifting(operator.lshift),
    "shift_right": _shifting(operator.rshift),
    "if_then_else": lambda c, a, b: np.where(c, a, b) if np.ndim(c) else a if c else b,
    "floordiv": _dividing(operator.floordiv),
    "floormod": _dividing(operator.mod),
    "div": _dividing(lambda a, b: (a - np.fmod(a, b)) // b),
    "mod": _dividing(np.fmod),
    "ratio": _dividing(operator.truediv),
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "to_float": lambda value: _within(value, -256, 256),
    "to_signed": lambda value, bits: _within(value, -(1 << bits - 1), (1 << bits - 1) - 1),
    "to_unsigned": lambda value, bits: _within(value, 0, (1 << min(bits, 63)) - 1),
}
