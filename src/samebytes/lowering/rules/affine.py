"""Affine maps, as index arithmetic, and the ops that hold them."""

from functools import partial
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import ANY_TYPES, INDEX, LOAD_ELEMENT, STORE_ELEMENT
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.combining import folded
from samebytes.lowering.emit.indices import (
    ARITHMETIC,
    Index,
    add,
    check_counter,
    known,
    multiply,
    value_of,
)
from samebytes.lowering.emit.regions import expect_types, inlined, types_of
from samebytes.lowering.emit.sanitizer import CHECKING_INDICES, Sanitizer
from samebytes.lowering.rules.rows import Row, Way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import INT

_DIVISIONS: Final = {"floordiv": "arith.floordivsi", "ceildiv": "arith.ceildivsi"}
_EVALUATING: Final = [
    *ARITHMETIC,
    *_DIVISIONS.values(),
    "spv.ShiftRightArithmetic",
    "spv.BitwiseAnd",
]


def _results(
    context: Context, builder: Builder, op: Operation, key: str, operands: list[Value]
) -> list[Value]:
    affine = attributes.affine_map(op.signature, key)
    expect_types(types_of(operands), [INT] * len(operands))
    if len(operands) != affine.inputs:
        raise DeclinedError(f"its {key} is no affine map of its operands")
    inputs, combine = (
        [known(each) for each in operands],
        partial(_apply, context.sanitizer, builder, op),
    )
    return [value_of(builder, each.fold(inputs, int, combine)) for each in affine.results]


def _apply(
    sanitizer: Sanitizer, builder: Builder, op: Operation, operator: str, a: Index, b: Index
) -> Index:
    """A divisor is positive, so only a sum or a product can overflow."""
    if operator == "+":
        return sanitizer.sum(builder, op, a, b)
    if operator == "*":
        return sanitizer.product(builder, op, a, b)
    dividend = value_of(builder, a)
    if isinstance(b, int) and 0 < b < 1 << 31 and not b & b - 1 and operator != "ceildiv":
        if operator == "mod":
            return builder.value("spv.BitwiseAnd", [dividend, value_of(builder, b - 1)])
        shift = value_of(builder, b.bit_length() - 1)
        return builder.value("spv.ShiftRightArithmetic", [dividend, shift])
    name = _DIVISIONS.get(operator, "arith.floordivsi")
    quotient = builder.value(name, [dividend, value_of(builder, b)])
    if operator == "mod":
        return add(builder, a, multiply(builder, quotient, multiply(builder, b, -1)))
    return quotient


def _extreme(name: str) -> Way:
    def rewrite(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        return [folded(builder, name, _results(context, builder, op, "map", operands))]

    return way_in_context(
        rewrite, [*_EVALUATING, name], "affine-{op}", if_sanitized=CHECKING_INDICES
    )


def _access(name: str, first_index: int) -> Way:
    def rewrite(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        indices = _results(context, builder, op, "map", operands[first_index:])
        return builder.op(name, operands[:first_index] + indices, builder.result_types())

    return way_in_context(
        rewrite, [*_EVALUATING, name], "affine-{op}", if_sanitized=CHECKING_INDICES
    )


def _for(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    bounds, initial = list[Value](), operands
    for key, extreme in (("lowerBoundMap", "arith.maxsi"), ("upperBoundMap", "arith.minsi")):
        count = attributes.affine_map(op.signature, key).inputs
        bounds.append(
            folded(builder, extreme, _results(context, builder, op, key, initial[:count]))
        )
        initial = initial[count:]
    step, types = attributes.integer(op.signature, "step"), types_of(initial)
    if step < 1:
        raise DeclinedError("its step must be positive")
    check_counter(known(bounds[0]), known(bounds[1]), step)
    body, inside, arguments = builder.region([INT, *types])
    inside.op("scf.yield", inlined(inside, op.regions[0], arguments, ["affine.yield"], types))
    bounds.append(value_of(builder, step))
    bounds[1] = context.sanitizer.upper_bound(builder, op, bounds)
    return builder.op("scf.for", bounds + initial, builder.result_types(), regions=[body])


_OF_INDICES: Final = OpType([Many(INDEX)], [INDEX])
_LOOPING: Final = [*_EVALUATING, "arith.maxsi", "arith.minsi", "scf.for", "scf.yield"]
LOOP_BOUNDS: Final = ["lowerBoundMap", "upperBoundMap", "step"]

ROWS: Final = [
    Row("affine.apply", _OF_INDICES, _extreme("arith.minsi"), attributes=["map"]),
    Row("affine.min", _OF_INDICES, _extreme("arith.minsi"), attributes=["map"]),
    Row("affine.max", _OF_INDICES, _extreme("arith.maxsi"), attributes=["map"]),
    Row("affine.load", LOAD_ELEMENT, _access("memref.load", 1), attributes=["map"]),
    Row("affine.store", STORE_ELEMENT, _access("memref.store", 2), attributes=["map"]),
    Row(
        "affine.for",
        ANY_TYPES,
        way_in_context(_for, _LOOPING, "affine-for", if_sanitized=CHECKING_INDICES),
        attributes=LOOP_BOUNDS,
        regions=1,
    ),
]
