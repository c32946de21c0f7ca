"""Where a thread is among the others, and the barrier at which they meet."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import INDEX, NO_TYPES
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.requests import BARRIER, BUILT_IN, built_in
from samebytes.lowering.rules.rows import Row, Way, way, way_in_context
from samebytes.lowering.survey.context import Context


def _along_an_axis(name: str) -> Way:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        return [built_in(builder, name, attributes.axis(op.signature))]

    return way(rewrite, [BUILT_IN])


def _of_subgroups(name: str) -> Way:
    def rewrite(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        if context.vulkan.spirv == "1.0":
            raise DeclinedError("subgroups need --target vulkan1.1")
        return [built_in(builder, name)]

    return way_in_context(rewrite, [BUILT_IN])


def _barrier(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    if not attributes.is_for_the_workgroup(op.signature):
        raise DeclinedError("it must be for the whole workgroup")
    return builder.op(BARRIER)


_ID: Final = OpType([], [INDEX])

ROWS: Final = [
    Row("gpu.thread_id", _ID, _along_an_axis("LocalInvocationId"), attributes=["dimension"]),
    Row("gpu.block_id", _ID, _along_an_axis("WorkgroupId"), attributes=["dimension"]),
    Row("gpu.global_id", _ID, _along_an_axis("GlobalInvocationId"), attributes=["dimension"]),
    Row("gpu.block_dim", _ID, _along_an_axis("WorkgroupSize"), attributes=["dimension"]),
    Row("gpu.grid_dim", _ID, _along_an_axis("NumWorkgroups"), attributes=["dimension"]),
    Row("gpu.lane_id", _ID, _of_subgroups("SubgroupLocalInvocationId")),
    Row("gpu.subgroup_id", _ID, _of_subgroups("SubgroupId")),
    Row("gpu.num_subgroups", _ID, _of_subgroups("NumSubgroups")),
    Row("gpu.subgroup_size", _ID, _of_subgroups("SubgroupSize")),
    # Every barrier orders all memory.
    Row("gpu.barrier", NO_TYPES, way(_barrier, [BARRIER]), attributes=["address_spaces", "scope"]),
]
