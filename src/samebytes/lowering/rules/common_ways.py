"""The ways that many rows share."""

from collections.abc import Sequence
from typing import Final

from samebytes.ir import attributes, properties
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.ir.types import element, like
from samebytes.legalize import SAME_OP, Builder, DeclinedError
from samebytes.lowering.emit.formulas import Formula, emitted_by, evaluate
from samebytes.lowering.rules.rows import Way, way
from samebytes.lowering.target.value_types import BOOL, INT, SINGLE, is_float, width
from samebytes.spirv import spv_ops
from samebytes.spirv.spv_ops import GLSL

# Vulkan lets a driver fuse and reorder these, which MLIR allows only by a flag.
_ROUNDED: Final = ("spv.FAdd", "spv.FSub", "spv.FMul", "spv.FDiv")

# What the instruction for a predicate is called, by its last two letters.
RELATIONS: Final = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "LessThan",
    "le": "LessThanEqual",
    "gt": "GreaterThan",
    "ge": "GreaterThanEqual",
}


def is_loose(signature: Signature) -> bool:
    """Whether a driver may fuse, split and reorder it."""
    return attributes.allows(signature, "reassoc", "contract")


def instruction(name: str) -> Way:
    """One instruction, for the types that the target allows it."""

    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        is_exact = name in _ROUNDED and not is_loose(op.signature)
        decorations = spv_ops.NO_CONTRACTION if is_exact else ""
        return builder.op(name, operands, builder.result_types(), "", decorations)

    return way(rewrite, [name], benefit=1)


def glsl(name: str) -> Way:
    return instruction(GLSL + name)


def same_as(name: str) -> Way:
    """Another op, with the same operands and attributes."""

    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        stated = op.signature
        return builder.op(
            name, operands, builder.result_types(), stated.properties, stated.attributes
        )

    return way(rewrite, [name], "{dialect}-{op}")


def formula(
    *results: Formula, name: str = "{op}", only: Sequence[str] = (), benefit: int = 0
) -> Way:
    """One for each result. `only` has the types that the first operand's elements may have."""

    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        if only and element(values[0].type) not in only:
            raise DeclinedError(f"it is lowered only for {', '.join(only)}")
        return evaluate(builder, results, values)

    return way(rewrite, emitted_by(results), name, benefit)


def loop(
    start: list[Formula], goes_on: Formula, step: list[Formula], end: Formula, name: str = "{op}"
) -> Way:
    """`start` makes a state of two operands, and `step` is taken while any lane `goes_on`. `end`
    gets the operands, and the first value of the last state."""

    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        initial = evaluate(builder, start, values)
        types = [each.type for each in initial]
        before, inside, state = builder.region(types)
        (condition,) = evaluate(inside, [goes_on], state)
        if condition.type != BOOL:
            any_lane = properties.vector_reduction("or")
            condition = inside.value("vector.reduction", [condition], BOOL, any_lane)
        inside.op("scf.condition", [condition, *state])
        after, inside, state = builder.region(types)
        inside.op("scf.yield", evaluate(inside, step, state))
        last = builder.op("scf.while", initial, types, regions=[before, after])
        return evaluate(builder, [end], [*values, last[0]])

    looping = ["scf.while", "scf.condition", "scf.yield", "vector.reduction"]
    return way(rewrite, looping + emitted_by([*start, goes_on, *step, end]), name)


def _in_32_bits(extension: str) -> Way:
    is_real = extension == "arith.extf"
    wide, truncation = (SINGLE, "arith.truncf") if is_real else (INT, "arith.trunci")

    def is_narrow(type: str) -> bool:
        return is_float(type) == is_real and width(type) < 32

    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        type, stated = builder.result_types()[0], op.signature
        truncates = is_narrow(type) and stated.name != "arith.cmpi"
        if not truncates and not is_narrow(operands[0].type):
            raise DeclinedError("it is for types of under 32 bits")
        operands = [
            builder.value(extension, [each], like(each.type, wide))
            if is_narrow(each.type)
            else each
            for each in operands
        ]
        types = [like(type, wide) if truncates else type]
        result = builder.op(stated.name, operands, types, stated.properties, stated.attributes)[0]
        return [builder.value(truncation, [result], type) if truncates else result]

    return way(rewrite, [SAME_OP, truncation, extension], "{op}-in-32-bits", benefit=-1)


# The same op on 32 bits, for types that are narrower.
SIGN_EXTENDED: Final = _in_32_bits("arith.extsi")
ZERO_EXTENDED: Final = _in_32_bits("arith.extui")
FLOAT_EXTENDED: Final = _in_32_bits("arith.extf")
