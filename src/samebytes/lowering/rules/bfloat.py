"""`bf16`, which no Vulkan computes in. Each op is that of `f32`, rounded to nearest even.

A device that has the type may round a conversion either way, so integer ops do it everywhere. An
`f32` has over twice the digits, so that a sum, product, quotient or root suffers nothing from being
rounded twice. A conversion from a wider type or an `fma` would, so those first round to odd.
"""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import SAME_OP, Builder, DeclinedError, UnsuitedError
from samebytes.lowering.emit.compounds import BUNDLE, BUNDLING, parts_of
from samebytes.lowering.emit.formulas import Formula, emitted_by, evaluate, operands
from samebytes.lowering.rules.common_ways import is_loose
from samebytes.lowering.rules.fma import FMA_TO_ODD, FUSING
from samebytes.lowering.rules.rows import way
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, width

_EXACT: Final = """arith.negf arith.minnumf arith.maxnumf arith.minimumf arith.maximumf arith.remf
    math.absf math.copysign math.clampf math.ceil math.floor math.trunc math.round
    math.roundeven""".split()


def _rounded() -> Formula:
    bits = operands(is_real=True)[0].bits()
    nearest = bits + 0x7FFF + (bits.then("arith.shrui", 16) & 1)
    is_nan = (bits & 0x7FFFFFFF).compare("ugt", 0x7F800000)
    return (is_nan.choose(bits | 0x400000, nearest) & -0x10000).real()


def _double_to_odd() -> Formula:
    x = operands(is_real=True)[0]
    near = x.cast("arith.truncf", SINGLE)
    back, bits = near.cast("arith.extf", "f64"), near.bits()
    toward_zero = back.then("math.absf").compare("ogt", x.then("math.absf")).choose(bits - 1, bits)
    return back.compare("one", x).choose(toward_zero | 1, bits).real()


def _integer_to_odd(bits: int, is_signed: bool) -> Formula:
    """One that an `f32` holds."""
    n = operands(is_real=False)[0]
    size, chosen = n.then("math.absi") if is_signed else n, n
    for limit in range(24, bits, 8):
        low = (1 << limit - 16) - 1
        chosen = size.compare("uge", 1 << limit).choose((n | ((n & low) + low)) & ~low, chosen)
    return chosen


def _fused_to_odd() -> Formula:
    """The product is exact in an `f32` unless it overflows, and the sum may be finite even so."""
    a, b, c = operands(is_real=True)
    return (a * b).cast("math.isinf", BOOL).choose(a.then("math.fma", b, c), FMA_TO_ODD)


_FUSED_TO_ODD: Final = _fused_to_odd()
_ROUNDED: Final = _rounded()
_DOUBLE_TO_ODD: Final = _double_to_odd()
_EMITS: Final = [
    *(SAME_OP, *BUNDLING, "arith.extui", "arith.trunci", "arith.shli"),
    *emitted_by([_ROUNDED, _DOUBLE_TO_ODD, _FUSED_TO_ODD, _integer_to_odd(32, True)]),
]


def _in_single(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    signature, types = op.signature, builder.result_types()
    if BFLOAT not in signature.operand_types + signature.result_types:
        raise UnsuitedError("it is for bf16")
    values = [parts_of(builder, each)[0] if each.type == BFLOAT else each for each in values]
    name, singles = signature.name, [SINGLE if each == BFLOAT else each for each in types]
    if name == "arith.bitcast":
        return [_bitcast(builder, values[0], types[0])]
    if name == "arith.truncf":
        if (mode := attributes.rounding_mode(signature)) not in ("", "to_nearest_even"):
            raise DeclinedError(f"Vulkan cannot round one op {mode}")
        results = (
            values if values[0].type == SINGLE else evaluate(builder, [_DOUBLE_TO_ODD], values)
        )
    elif name == "arith.extf" and types == [SINGLE]:
        results = values
    elif name in FUSING and not is_loose(signature):
        results = evaluate(builder, [_FUSED_TO_ODD], values)
    else:
        if name.endswith("itofp"):
            odd = _integer_to_odd(width(values[0].type), name == "arith.sitofp")
            values = evaluate(builder, [odd], values)
        results = builder.op(name, values, singles, signature.properties, signature.attributes)
    if BFLOAT not in types:
        return results
    results = (
        results if name in _EXACT else [evaluate(builder, [_ROUNDED], [v])[0] for v in results]
    )
    return [builder.value(BUNDLE, [each], BFLOAT) for each in results]


def _bitcast(builder: Builder, value: Value, type: str) -> Value:
    x = operands(is_real=True)[0]
    if value.type != SINGLE:
        bits = x.bits().cast("arith.extui", INT).then("arith.shli", 16)
        value = evaluate(builder, [bits.real()], [value])[0]
    if type == BFLOAT:
        return builder.value(BUNDLE, [value], BFLOAT)
    bits = x.bits().then("arith.shrui", 16).cast("arith.trunci", "i16")
    return evaluate(builder, [bits.cast("arith.bitcast", type)], [value])[0]


IN_SINGLE: Final = way(_in_single, _EMITS, "{dialect}-{op}-of-bf16", benefit=-4)
