"""TileLang's expressions in a form that NumPy can compute for many threads and trips at once."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from samebytes.tir.tilelang.read.nodes import constant_of, key_of, name_of
from samebytes.tir.tilelang.read.versions import tir

# Variables go by their keys. No variable has these.
THREAD = -1  # A thread's number within its block.
_UNKNOWABLE = 0

CONSTANT, VARIABLE, LOAD = "constant", "variable", "load"
WARP, WARP_GROUP = 32, 128

Values = Mapping[int, Any]  # A number or an array, and for a buffer a function of the index.


class UnknownError(Exception):
    """A term has no value that we know."""


class Term:
    """`datum` is a constant's value, or the key of a variable or of the buffer of a load."""

    __slots__ = ("datum", "op", "parts", "variables")

    def __init__(self, op: str, *parts: "Term", datum: Any = None) -> None:
        self.op, self.parts, self.datum = op, parts, datum
        self.variables: frozenset[int] = frozenset([datum] if op in (VARIABLE, LOAD) else [])
        for part in parts:
            self.variables |= part.variables

    @property
    def is_known(self) -> bool:
        return _UNKNOWABLE not in self.variables

    def value(self, values: Values) -> Any:
        if self.op == CONSTANT:
            return self.datum
        if self.op not in (VARIABLE, LOAD):
            return _FUNCTIONS[self.op](*[part.value(values) for part in self.parts])
        if (found := values.get(self.datum)) is None:
            raise UnknownError
        return found(self.parts[0].value(values)) if self.parts else found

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

    def replacing(self, others: "Mapping[int, Term]") -> "Term":
        """With `others` for some variables, and for all loads from some buffers."""
        if self.variables.isdisjoint(others):
            return self
        if self.op in (VARIABLE, LOAD) and self.datum in others:
            return others[self.datum]
        parts = [part.replacing(others) for part in self.parts]
        return Term(LOAD, *parts, datum=self.datum) if self.op == LOAD else apply(self.op, *parts)

    def conjuncts(self) -> "list[Term]":
        return [c for part in self.parts for c in part.conjuncts()] if self.op == "and" else [self]

    def subterms(self) -> "list[Term]":
        found = [self]
        for term in found:  # Grows as it is read.
            found += term.parts
        return found

    def spelling(self) -> tuple[Any, ...]:
        return self.op, self.datum, *[part.spelling() for part in self.parts]


def constant(value: Any) -> Term:
    return Term(CONSTANT, datum=value)


def variable(key: int) -> Term:
    return Term(VARIABLE, datum=key)


UNKNOWN, TRUE = variable(_UNKNOWABLE), constant(True)


def apply(op: str, *operands: Term | int) -> Term:
    parts = [each if isinstance(each, Term) else constant(each) for each in operands]
    if any(part.op != CONSTANT for part in parts):
        datum = parts[-1].datum if parts[-1].op == CONSTANT else None
        is_idle = isinstance(datum, int) and _IDENTITIES.get(op) == datum
        return parts[0] if is_idle else Term(op, *parts)
    try:
        return constant(_FUNCTIONS[op](*[part.datum for part in parts]))
    except UnknownError:
        return UNKNOWN


def all_of(terms: list[Term]) -> Term:
    return reduce(lambda a, b: apply("and", a, b), terms) if terms else TRUE


def term_of(node: Any, lane: int = 0) -> Term:
    """That of one `lane`, if it is a vector."""
    kind = type(node)
    if kind is tir.IntImm or kind is tir.FloatImm:
        return constant(node.value)
    if isinstance(node, tir.Var):
        return variable(key_of(node))
    if op := _BINARY.get(kind):
        if op == "sub" and str(node.dtype).startswith("uint"):  # It wraps around.
            return _converted(apply(op, term_of(node.a, lane), term_of(node.b, lane)), node.dtype)
        is_float = op == "div" and "float" in str(node.dtype)
        return apply("ratio" if is_float else op, term_of(node.a, lane), term_of(node.b, lane))
    if kind is tir.Ramp:
        return apply("add", term_of(node.base), apply("mul", term_of(node.stride), lane))
    if kind is tir.Broadcast:
        return term_of(node.value)
    if kind is tir.Cast:
        is_plain = str(node.value.dtype).startswith(_INDICES) and str(node.dtype).startswith(
            _INDICES
        )
        return (
            term_of(node.value, lane)
            if is_plain
            else _converted(term_of(node.value, lane), node.dtype)
        )
    if kind is tir.Not:
        return apply("not", term_of(node.a, lane))
    if kind is tir.Select:
        parts = node.condition, node.true_value, node.false_value
        return apply("if_then_else", *[term_of(each, lane) for each in parts])
    if kind is tir.BufferLoad and len(node.indices) == 1 and node.buffer.dtype.lanes == 1:
        return Term(LOAD, term_of(node.indices[0], lane), datum=key_of(node.buffer.data))
    return _call(node, lane) if kind is tir.Call else constant(node) if kind is int else UNKNOWN


def _call(call: Any, lane: int) -> Term:
    name, thread = name_of(call), variable(THREAD)
    if name in _CALLS:
        result = apply(name, *[term_of(each, lane) for each in call.args])
        return _converted(result, call.dtype) if str(call.dtype).startswith("uint") else result
    if name == "likely":
        return term_of(call.args[0], lane)
    if name == "tl_shuffle_elect" and (among := constant_of(call.args[0])) is not None:
        return apply(
            "eq", apply("floormod", thread, -(-among // WARP) * WARP) if among else thread, 0
        )
    if name in _THREAD_GROUPS and not call.args:
        op, size = _THREAD_GROUPS[name]
        return apply(op, thread, size)
    return UNKNOWN


def _converted(term: Term, dtype: Any) -> Term:
    """We follow neither rounding nor wrapping, so a value is known only if it needs none."""
    kind, bits = str(dtype), dtype.bits
    if kind.startswith("bool"):
        return apply("ne", term, 0)
    if "int" not in kind:
        return apply("to_float", term)
    return apply("to_unsigned" if kind.startswith("uint") else "to_signed", term, bits)


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def divide(a: Any, b: Any) -> Any:
        if not (b if type(b) is int else np.all(b)):
            raise UnknownError
        return function(a, b)

    return divide


def _within(value: Any, lowest: int, highest: int) -> Any:
    if np.min(value) < lowest or np.max(value) > highest or np.any(value % 1):
        raise UnknownError
    return np.asarray(value).astype(np.int64) if np.ndim(value) else int(value)


def _shifting(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda value, places: function(value, _within(places, 0, 62))


_INDICES = ("int32", "int64")
_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "and": True}
_BINARY = {
    getattr(tir, name): name.lower()
    for name in "Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE GT GE And Or".split()
}
_THREAD_GROUPS = {
    "get_lane_idx": ("floormod", WARP),
    "get_warp_idx": ("floordiv", WARP),
    "get_warp_idx_sync": ("floordiv", WARP),
    "get_warp_group_idx": ("floordiv", WARP_GROUP),
}
_CALLS: dict[str, Callable[..., Any]] = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "shift_left": _shifting(operator.lshift),
    "shift_right": _shifting(operator.rshift),
    "if_then_else": lambda c, a, b: np.where(c, a, b) if np.ndim(c) else a if c else b,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in "add sub mul eq ne lt le gt ge".split()},
    **_CALLS,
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
