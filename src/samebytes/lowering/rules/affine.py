"""Affine maps, as index arithmetic, and the ops that hold them."""

from functools import partial
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, Rule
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
from samebytes.lowering.rules.common_ways import folded
from samebytes.lowering.target.value_types import INT

_DIVISIONS: Final = {"floordiv": "arith.floordivsi", "ceildiv": "arith.ceildivsi"}
_EVALUATING: Final = [
    *ARITHMETIC,
    *_DIVISIONS.values(),
    "spv.ShiftRightArithmetic",
    "spv.BitwiseAnd",
]


def _results(builder: Builder, op: Operation, key: str, operands: list[Value]) -> list[Value]:
    affine = attributes.affine_map(op.signature, key)
    expect_types(types_of(operands), [INT] * len(operands))
    if len(operands) != affine.inputs:
        raise DeclinedError(f"its {key} is no affine map of its operands")
    inputs, combine = [known(each) for each in operands], partial(_apply, builder)
    return [value_of(builder, each.fold(inputs, int, combine)) for each in affine.results]


def _apply(builder: Builder, operator: str, a: Index, b: Index) -> Index:
    if operator in ("+", "*"):
        return multiply(builder, a, b) if operator == "*" else add(builder, a, b)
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


def _extreme(root: str, name: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        return [folded(builder, name, _results(builder, op, "map", operands))]

    return Rule(f"affine-{root}", f"affine.{root}", [*_EVALUATING, name], rewrite)


def _access(root: str, own: int) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        indices = _results(builder, op, "map", operands[own:])
        return builder.op(f"memref.{root}", operands[:own] + indices, builder.result_types())

    return Rule(f"affine-{root}", f"affine.{root}", [*_EVALUATING, f"memref.{root}"], rewrite)


def _for(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    bounds, initial = list[Value](), operands
    for key, extreme in (("lowerBoundMap", "arith.maxsi"), ("upperBoundMap", "arith.minsi")):
        count = attributes.affine_map(op.signature, key).inputs
        bounds.append(folded(builder, extreme, _results(builder, op, key, initial[:count])))
        initial = initial[count:]
    step, types = attributes.integer(op.signature, "step"), types_of(initial)
    if step < 1:
        raise DeclinedError("its step must be positive")
    check_counter(known(bounds[0]), known(bounds[1]), step)
    body, inside, arguments = builder.region([INT, *types])
    inside.op("scf.yield", inlined(inside, op.regions[0], arguments, "affine.yield", types))
    inputs = [*bounds, value_of(builder, step), *initial]
    return builder.op("scf.for", inputs, builder.result_types(), regions=[body])


def rules() -> list[Rule]:
    looping = [*_EVALUATING, "arith.maxsi", "arith.minsi", "scf.for", "scf.yield"]
    return [
        _extreme("apply", "arith.minsi"),
        _extreme("min", "arith.minsi"),
        _extreme("max", "arith.maxsi"),
        _access("load", 1),
        _access("store", 2),
        Rule("affine-for", "affine.for", looping, _for),
    ]
