"""Dialects that have too few rows for a file of their own."""

from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder
from samebytes.lowering.checks.constraints import ANY
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.compounds import BUNDLE, gather, spread_types
from samebytes.lowering.rules.rows import Row, way


def _poison(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    types = builder.result_types()
    parts = [builder.value("spv.ConstantNull", [], each) for each in spread_types(types)]
    return gather(builder, parts, types)


ROWS: Final = [
    Row(
        "ub.poison",
        OpType([], [ANY]),
        way(_poison, ["spv.ConstantNull", BUNDLE]),
        attributes=["value"],
    ),
]
