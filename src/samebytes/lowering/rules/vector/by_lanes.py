"""Arithmetic on wide vectors, as the same op on each lane."""

from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import SAME_OP, Builder, UnsuitedError
from samebytes.lowering.emit.compounds import BY_LANES, from_lanes, lanes_of
from samebytes.lowering.rules.rows import way
from samebytes.lowering.target.value_types import is_wide


def _by_lanes(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    signature, types = op.signature, builder.result_types()
    if not any(is_wide(each) for each in signature.operand_types + signature.result_types):
        raise UnsuitedError("it is for wide vectors")
    count, scalars = element_count(types[0]), [element(each) for each in types]
    inputs = [lanes_of(builder, each) for each in operands]
    results = [
        builder.op(
            signature.name,
            [each[lane % len(each)] for each in inputs],  # A condition may be one for all.
            scalars,
            signature.properties,
            signature.attributes,
        )
        for lane in range(count)
    ]
    return [
        from_lanes(builder, [each[n] for each in results], type) for n, type in enumerate(types)
    ]


LANE_BY_LANE: Final = way(_by_lanes, [SAME_OP, *BY_LANES], "{dialect}-{op}-by-lanes", benefit=-3)
