"""The ops of `arith` on floats."""

import math
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.attributes import FLOAT_PREDICATES, FORMER_OP_NAMES
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import like
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import (
    FLOAT,
    FLOAT_BINARY,
    FLOAT_UNARY,
    INTEGER,
    LIKE_FLOAT,
    LIKE_I1,
    LIKE_INTEGER,
    NARROWER,
    SAME_FLOAT,
    WIDER,
)
from samebytes.lowering.checks.op_types import elementwise
from samebytes.lowering.emit import requests
from samebytes.lowering.emit.compounds import CONSTRUCT, splat
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant
from samebytes.lowering.emit.float_formulas import has_sign, is_nan, sign_bit
from samebytes.lowering.emit.formulas import Formula, operands
from samebytes.lowering.emit.requests import ROUNDS_TO_EVEN
from samebytes.lowering.rules.common_ways import (
    RELATIONS,
    SIGN_EXTENDED,
    ZERO_EXTENDED,
    formula,
    glsl,
    instruction,
    loop,
    same_as,
)
from samebytes.lowering.rules.rows import Row, Way, way
from samebytes.lowering.target.value_types import BOOL, width

_A, _B, _ = operands(is_real=True)


def _extreme_by_bits(bits: Formula) -> Way:
    return formula(
        _A.compare("uno", _B).choose(math.nan, bits.real()), name="{op}-by-bits", benefit=1
    )


def _greater_bits() -> Formula:
    """The greater has a sign only if both have."""
    both = _A.bits() & _B.bits()
    return _A.then("arith.maxnumf", _B).bits() & (both | (lambda bits: sign_bit(bits) - 1))


def _lesser_bits() -> Formula:
    """The lesser has a sign if either has."""
    return _A.then("arith.minnumf", _B).bits() | ((_A.bits() | _B.bits()) & sign_bit)


def _extreme_by_choice(predicate: str, negative: Formula) -> Way:
    """Equal operands may be zeros of either sign. The first then wins if `negative` is -0.0."""
    wins = _A.compare(predicate, _B) | (_A.compare("oeq", _B) & has_sign(negative))
    return formula(wins.choose(_A, is_nan(_A).choose(_A, _B)))


def _approximate_remainder(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    """Vulkan's is `x - y * trunc(x / y)`, which is lost once that rounds."""
    if not attributes.allows(op.signature, "afn"):
        raise DeclinedError("it needs fastmath<afn>")
    return [builder.value("spv.FRem", values)]


def _by_long_division() -> Way:
    """The divisor is doubled, halved and subtracted, and none of those steps rounds."""
    x, y, found = operands(is_real=True)
    size, unit = x.then("math.absf"), y.then("math.absf")
    is_finite = x.cast("math.isfinite", BOOL)
    divides = is_finite & (unit + unit).compare("ogt", unit)  # So y is finite, and not 0.
    start = [divides.choose(size, 0), divides.choose(unit, 1)]
    otherwise = (is_finite & y.cast("math.isinf", BOOL)).choose(x, math.nan)
    end = divides.choose(found.then("math.copysign", x), otherwise)

    rest, multiple, divisor = operands(is_real=True)
    goes_on, less = rest.compare("oge", divisor), rest - multiple
    is_short, is_long = less.compare("oge", multiple), rest.compare("olt", multiple)
    step = [
        (goes_on & ((is_short | is_long) ^ 1)).choose(less, rest),
        is_short.choose(multiple + multiple, (goes_on & is_long).choose(multiple * 0.5, multiple)),
    ]
    return loop([*start, start[1]], goes_on, [*step, divisor], end, name="remf-exactly")


def _truncate(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    """Vulkan sets the rounding for a whole entry point, so only one mode can be offered."""
    mode, type = attributes.rounding_mode(op.signature), builder.result_types()[0]
    if mode not in ("", "to_nearest_even"):
        raise DeclinedError(f"Vulkan cannot round one op {mode}")
    result = builder.value("spv.FConvert", values, type)
    if mode:
        requests.round_to_even(builder, width(type), is_stated=True)
        return [_fenced(builder, result)]
    if not attributes.allows(op.signature, "afn"):
        requests.round_to_even(builder, width(type), is_stated=False)
    return [result]


def _extend(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    value, source = values[0], values[0].definer
    is_converted = source is not None and source.signature.name == "spv.FConvert"
    if source and is_converted and width(source.operands[0].type) > width(value.type):
        value = _fenced(builder, value)
    return [builder.value("spv.FConvert", [value], builder.result_types()[0])]


def _fenced(builder: Builder, value: Value) -> Value:
    """The same number. Mesa cancels a narrowing against a widening, and so loses the rounding, but
    does not see through this. `NoContraction` is only for arithmetic."""
    nan_test = builder.value("spv.IsNan", [value], like(value.type, BOOL))
    choices = [builder.value("spv.FNegate", [value]), value]
    return builder.value("spv.Select", [nan_test, *choices], value.type)


def _comparison(predicate: str) -> str:
    return f"spv.F{'Ord' if predicate[0] == 'o' else 'Unord'}{RELATIONS[predicate[1:]]}"


def _cmpf(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    predicate, type = attributes.predicate(op.signature), builder.result_types()[0]
    if predicate in ("true", "false"):
        return [splat(builder, scalar_constant(builder, predicate, BOOL), type)]
    if predicate not in ("ord", "uno"):
        return [builder.value(_comparison(predicate), values, type)]
    either = builder.value("spv.LogicalOr", [builder.value("spv.IsNan", [v], type) for v in values])
    return [either if predicate == "uno" else builder.value("spv.LogicalNot", [either])]


_COMPARING: Final = [
    *[_comparison(each) for each in FLOAT_PREDICATES if each[1:] in RELATIONS],
    *("spv.IsNan", "spv.LogicalOr", "spv.LogicalNot", CONSTRUCT, *CONSTANTS),
]
_CONVERTING: Final = ["spv.FConvert", "spv.IsNan", "spv.FNegate", "spv.Select"]
_FROM_INTEGER: Final = elementwise([INTEGER], [LIKE_FLOAT])
_TO_INTEGER: Final = elementwise([FLOAT], [LIKE_INTEGER])

ROWS: Final = [
    Row("arith.addf", FLOAT_BINARY, instruction("spv.FAdd")),
    Row("arith.subf", FLOAT_BINARY, instruction("spv.FSub")),
    Row("arith.mulf", FLOAT_BINARY, instruction("spv.FMul")),
    Row("arith.divf", FLOAT_BINARY, instruction("spv.FDiv")),
    Row("arith.negf", FLOAT_UNARY, instruction("spv.FNegate")),
    Row(
        "arith.remf",
        FLOAT_BINARY,
        way(_approximate_remainder, ["spv.FRem"], benefit=1),
        _by_long_division(),
        size=50,
    ),
    Row("arith.minnumf", FLOAT_BINARY, glsl("NMin")),
    Row("arith.maxnumf", FLOAT_BINARY, glsl("NMax")),
    Row(
        "arith.minimumf",
        FLOAT_BINARY,
        _extreme_by_bits(_lesser_bits()),
        _extreme_by_choice("olt", _A),
        size=15,
    ),
    Row(
        "arith.maximumf",
        FLOAT_BINARY,
        _extreme_by_bits(_greater_bits()),
        _extreme_by_choice("ogt", _B),
        size=15,
    ),
    Row(FORMER_OP_NAMES["arith.minimumf"], FLOAT_BINARY, same_as("arith.minimumf")),
    Row(FORMER_OP_NAMES["arith.maximumf"], FLOAT_BINARY, same_as("arith.maximumf")),
    Row(
        "arith.cmpf",
        elementwise([SAME_FLOAT, SAME_FLOAT], [LIKE_I1]),
        way(_cmpf, _COMPARING),
        attributes=["predicate"],
    ),
    Row("arith.extf", elementwise([FLOAT], [WIDER]), way(_extend, _CONVERTING)),
    Row(
        "arith.truncf",
        elementwise([FLOAT], [NARROWER]),
        way(_truncate, [*_CONVERTING, ROUNDS_TO_EVEN]),
        attributes=["roundingmode"],
    ),
    Row("arith.sitofp", _FROM_INTEGER, instruction("spv.ConvertSToF"), SIGN_EXTENDED),
    Row("arith.uitofp", _FROM_INTEGER, instruction("spv.ConvertUToF"), ZERO_EXTENDED),
    Row("arith.fptosi", _TO_INTEGER, instruction("spv.ConvertFToS"), SIGN_EXTENDED),
    Row("arith.fptoui", _TO_INTEGER, instruction("spv.ConvertFToU"), ZERO_EXTENDED),
]
