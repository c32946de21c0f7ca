"""Formulas over the operands of an op, in Python's own operators. What they emit follows."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from samebytes.ir import properties
from samebytes.ir.core import Value
from samebytes.ir.types import element, like
from samebytes.legalize import Builder
from samebytes.lowering.target.value_types import BOOL, is_float, width

# A literal has the type of the last operand beside it that is none. It may depend on the width.
Literal: TypeAlias = int | float | Callable[[int], int]

# The type of a formula is that of its last operand, or one of these, or a scalar in that shape.
_SAME: Final = ""
RESULT: Final = "result"
_BITS: Final = "i"
_FLOAT: Final = "f"

_FLOAT_OPS: Final = {"+": "addf", "-": "subf", "*": "mulf", "/": "divf"}
_INTEGER_OPS: Final = {"+": "addi", "-": "subi", "*": "muli", "/": "divsi"}


class Formula:
    """An op on other formulas or, without a name, the operand at `index`. Where it `is_real`,
    `+` is that of floats."""

    def __init__(
        self,
        name: str,
        operands: "list[Formula | Literal]",
        is_real: bool,
        type: str = _SAME,
        properties: str = "",
        index: int = 0,
    ) -> None:
        self.name = name
        self.operands = operands
        self.is_real = is_real
        self.type = type
        self.properties = properties
        self.index = index

    def __add__(self, other: "Formula | Literal") -> "Formula":
        return self._arithmetic("+", [self, other])

    def __sub__(self, other: "Formula | Literal") -> "Formula":
        return self._arithmetic("-", [self, other])

    def __mul__(self, other: "Formula | Literal") -> "Formula":
        return self._arithmetic("*", [self, other])

    def __truediv__(self, other: "Formula | Literal") -> "Formula":
        return self._arithmetic("/", [self, other])

    def __and__(self, other: "Formula | Literal") -> "Formula":
        return self.then("arith.andi", other)

    def __or__(self, other: "Formula | Literal") -> "Formula":
        return self.then("arith.ori", other)

    def __xor__(self, other: "Formula | Literal") -> "Formula":
        return self.then("arith.xori", other)

    def __neg__(self) -> "Formula":
        return self.then("arith.negf") if self.is_real else self.taken_from(0)

    def taken_from(self, other: Literal) -> "Formula":
        return self._arithmetic("-", [other, self])

    def into(self, other: Literal) -> "Formula":
        return self._arithmetic("/", [other, self])

    def then(self, name: str, *others: "Formula | Literal") -> "Formula":
        return Formula(name, [self, *others], self.is_real)

    def cast(self, name: str, type: str) -> "Formula":
        return Formula(name, [self], type.startswith(_FLOAT), type)

    def bits(self) -> "Formula":
        return self.cast("arith.bitcast", _BITS)

    def real(self) -> "Formula":
        return self.cast("arith.bitcast", _FLOAT)

    def compare(self, predicate: str, other: "Formula | Literal") -> "Formula":
        name = "arith.cmpf" if self.is_real else "arith.cmpi"
        return Formula(
            name, [self, other], False, BOOL, properties.comparison(predicate, self.is_real)
        )

    def choose(self, yes: "Formula | Literal", no: "Formula | Literal") -> "Formula":
        formulas = [each for each in (yes, no) if isinstance(each, Formula)]
        is_real = formulas[0].is_real if formulas else isinstance(yes, float)
        return Formula("arith.select", [self, yes, no], is_real, _SAME if formulas else RESULT)

    def polynomial(self, coefficients: list[float]) -> "Formula":
        """From the constant term up."""
        total = self * coefficients[-1] + coefficients[-2]
        for coefficient in reversed(coefficients[:-2]):
            total = total * self + coefficient
        return total

    def _arithmetic(self, sign: str, operands: "list[Formula | Literal]") -> "Formula":
        name = (_FLOAT_OPS if self.is_real else _INTEGER_OPS)[sign]
        return Formula(f"arith.{name}", operands, self.is_real)


def operands(is_real: bool) -> list[Formula]:
    return [Formula("", [], is_real, index=index) for index in range(3)]


def emitted_by(results: Sequence[Formula]) -> list[str]:
    formulas, pending = dict.fromkeys(results), list(results)
    while pending:
        fresh = [f for f in pending.pop().operands if isinstance(f, Formula) and f not in formulas]
        formulas.update(dict.fromkeys(fresh))
        pending += fresh
    emits = [each.name for each in formulas if each.name]
    if any(not isinstance(operand, Formula) for each in formulas for operand in each.operands):
        emits.append("arith.constant")
    return emits


def evaluate(builder: Builder, results: Sequence[Formula], values: list[Value]) -> list[Value]:
    """`values` stand for the operands. What the formulas share is built once."""
    known: dict[Formula, Value] = {}
    return [_evaluate(each, builder, values, known) for each in results]


def _evaluate(
    formula: Formula, builder: Builder, values: list[Value], known: dict[Formula, Value]
) -> Value:
    if not formula.name:
        return values[formula.index]
    if formula not in known:
        inputs = [
            _evaluate(each, builder, values, known) if isinstance(each, Formula) else each
            for each in formula.operands
        ]
        last = [each.type for each in inputs if isinstance(each, Value)][-1]
        type = last
        if formula.type == RESULT:
            type = like(last, element(builder.result_types()[0]))
        elif formula.type in (_BITS, _FLOAT):
            type = like(last, f"{formula.type}{width(last)}")
        elif formula.type != _SAME:
            type = like(last, formula.type)
        beside = type if formula.name == "arith.select" else last
        typed = [
            each if isinstance(each, Value) else constant(builder, _number(each, beside), beside)
            for each in inputs
        ]
        known[formula] = builder.value(formula.name, typed, type, formula.properties)
    return known[formula]


def _number(literal: Literal, type: str) -> float | int:
    return literal(width(type)) if callable(literal) else literal


def constant(builder: Builder, number: float | int, type: str) -> Value:
    """The same in every element. mypyc rounds an integer that passes through a `float`, so an
    integer type takes none."""
    assert is_float(type) or isinstance(number, int)
    text = repr(float(number)) if is_float(type) else str(int(number))
    return builder.value("arith.constant", [], type, properties.constant(text, type))
