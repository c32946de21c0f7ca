"""The ops of `arith` that are for integers and floats alike."""

from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count, like
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import ANY, CONDITION, EQUALLY_WIDE, NUMBER, SAME_TYPE
from samebytes.lowering.checks.op_types import OpType, elementwise
from samebytes.lowering.emit.compounds import BUNDLE, BUNDLING, CONSTRUCT, gather, splat, spread
from samebytes.lowering.emit.constant_values import CONSTANTS, dense_numbers, scalar_constant
from samebytes.lowering.rules.rows import Row, way
from samebytes.lowering.target.value_types import BOOL, is_wide
from samebytes.spirv import spv_types


def _constant(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """From an attribute such as `1.5 : f32` or `dense<[1, 2]> : vector<2xi32>`."""
    text, type = op.signature.attribute("value") or "", builder.result_types()[0]
    number, _, stated = text.rpartition(" : ") if " : " in text else (text, "", type)
    if builder.convert(stated) != type:
        raise DeclinedError(f"its value is of type {stated}")
    if not type.startswith("vector<"):
        return [scalar_constant(builder, number, stated)]
    numbers = dense_numbers(number, element_count(type), element(stated))
    values = {n: scalar_constant(builder, n, element(stated)) for n in dict.fromkeys(numbers)}
    name = BUNDLE if is_wide(type) else "spv.ConstantComposite"
    return [builder.value(name, [values[each] for each in numbers], type)]


def _select(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    condition, yes, no = operands
    if spv_types.is_matrix(yes.type):
        raise DeclinedError("Vulkan cannot choose between matrices; use scf.if")
    chosen = []
    for a, b in zip(spread(builder, [yes]), spread(builder, [no]), strict=True):
        mask = splat(builder, condition, like(a.type, BOOL))  # As SPIR-V 1.3 requires.
        chosen.append(a if a is b else builder.value("spv.Select", [mask, a, b], a.type))
    return gather(builder, chosen, [yes.type])


def _bitcast(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    (type,) = builder.result_types()
    if operands[0].type.startswith("!"):
        raise DeclinedError("Vulkan cannot see a memref as another type")
    return operands if operands[0].type == type else [builder.value("spv.Bitcast", operands, type)]


ROWS: Final = [
    Row("arith.constant", OpType([], [NUMBER]), way(_constant, CONSTANTS), attributes=["value"]),
    Row(
        "arith.select",
        elementwise([CONDITION, SAME_TYPE, SAME_TYPE], [SAME_TYPE]),
        way(_select, ["spv.Select", CONSTRUCT, *BUNDLING]),
    ),
    Row(
        "arith.bitcast",
        elementwise([ANY], [EQUALLY_WIDE]),
        way(_bitcast, ["spv.Bitcast"], benefit=1),
    ),
]
