"""A product and a sum that are rounded once.

Only `OpFmaKHR` promises that. GLSL's `Fma` may round twice, though with `NoContraction` it does the
same everywhere, so a device can be tried. Where it fails, a wider type stands in.
"""

from typing import Final

from samebytes.ir import properties
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, like
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import FLOAT_TERNARY
from samebytes.lowering.emit.formulas import Formula, emitted_by, evaluate, operands
from samebytes.lowering.rules.common_ways import is_loose
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import SINGLE
from samebytes.lowering.target.vulkan import FMA, SOFTWARE_FMA
from samebytes.spirv import spv_ops
from samebytes.spirv.spv_ops import GLSL, PROMISED_FMA

FUSING: Final = ("math.fma", "vector.fma")
_PLAIN: Final = f"{GLSL}Fma"
_WIDER: Final = {"f16": SINGLE, SINGLE: "f64"}


def _rounded_to_odd() -> Formula:
    """For operands whose product is exact. Knuth's two-sum gives what the sum lost, which is kept
    in the last bit, so that rounding it to a narrower type is as good as rounding once."""
    a, b, c = operands(is_real=True)
    product = a * b
    total = product + c
    of_c = total - product
    lost = (product - (total - of_c)) + (c - of_c)
    bits, is_too_far = total.bits(), lost.compare("olt", 0) ^ total.compare("olt", 0)
    return lost.compare("one", 0).choose(is_too_far.choose(bits - 1, bits) | 1, bits).real()


FMA_TO_ODD: Final = _rounded_to_odd()


def _in_software(builder: Builder, values: list[Value]) -> list[Value]:
    type = values[0].type
    if element(type) not in _WIDER:
        raise DeclinedError(
            "the device may round it twice, and no type is wider; allow that with fastmath<fast>"
        )
    wide = [builder.value("arith.extf", [v], like(type, _WIDER[element(type)])) for v in values]
    odd = evaluate(builder, [FMA_TO_ODD], wide)
    return [builder.value("arith.truncf", odd, type, properties.TO_NEAREST_EVEN)]


def _fused(context: Context, builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    features = context.vulkan.features
    if is_loose(op.signature):
        return [builder.value(_PLAIN, values)]
    if SOFTWARE_FMA in features and FMA not in features:
        return _in_software(builder, values)
    name = PROMISED_FMA if FMA in features else _PLAIN
    return builder.op(name, values, builder.result_types(), "", spv_ops.NO_CONTRACTION)


_EMITS: Final = [PROMISED_FMA, _PLAIN, "arith.extf", "arith.truncf", *emitted_by([FMA_TO_ODD])]

ROWS: Final = [
    Row("math.fma", FLOAT_TERNARY, way_in_context(_fused, _EMITS, benefit=1)),
    Row("vector.fma", FLOAT_TERNARY, way_in_context(_fused, _EMITS, "vector-fma", benefit=1)),
]
