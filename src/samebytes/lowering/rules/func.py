"""Functions. A kernel becomes an entry point, and every call is inlined."""

from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import ANY_TYPES, NO_TYPES
from samebytes.lowering.checks.known_attributes import all_spellings, check_attributes
from samebytes.lowering.emit import requests
from samebytes.lowering.emit.bounds import BOUNDING
from samebytes.lowering.emit.buffers import new_buffer, of_argument
from samebytes.lowering.emit.indices import Index, value_of
from samebytes.lowering.emit.regions import RETURNS, expect_types, inlined, types_of
from samebytes.lowering.emit.requests import PUSHED
from samebytes.lowering.emit.sanitizer import LAST_LOOP
from samebytes.lowering.emit.strided_views import ALLOCATING, View, row_major, whole_view
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.memref_types import static_numbers, static_sizes
from samebytes.lowering.target.value_types import BFLOAT, BOOL
from samebytes.spirv import spv_ops
from samebytes.spirv.spv_types import FUNCTION, STORAGE_BUFFER, WORKGROUP

_OF_A_FUNCTION: Final = """function_type arg_attrs gpu.kernel kernel known_block_size
    known_grid_size known_cluster_size spirv.entry_point_abi spirv.target_env workgroup_attributions
    workgroup_attrib_attrs private_attrib_attrs""".split()


def _arguments(builder: Builder, interface: Interface, types: list[str]) -> list[Value]:
    given = {
        (each.argument, each.meaning): requests.pushed(builder, member, each.type)
        for member, each in enumerate(interface.push_constants)
    }
    values = {argument: value for (argument, meaning), value in given.items() if meaning == "value"}
    for each in interface.buffers:
        array = new_buffer(builder, each.type, STORAGE_BUFFER, of_argument(each))
        numbers: list[Index] = [
            given[each.argument, meaning] if number is None else number
            for meaning, number in static_numbers(each.type).items()
        ]
        rank = len(static_sizes(each.type))
        sizes, layout = numbers[:rank], numbers[rank:]
        view = (
            View(array, layout[0], sizes, layout[1:])
            if layout
            else row_major(builder, array, 0, sizes)
        )
        values[each.argument] = view.pack(builder, each.type)
    return [_as_stated(builder, values[n], type) for n, type in enumerate(types)]


def _as_stated(builder: Builder, given: Value, type: str) -> Value:
    if type == BOOL:
        return builder.value("spv.INotEqual", [given, value_of(builder, 0)], BOOL)
    return builder.value("arith.truncf", [given], BFLOAT) if type == BFLOAT else given


def _kernel(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    interface = context.describe(op)
    passed, shared = context.kernels[op].first_attribution, context.kernels[op].attributions
    types = [each.type for each in op.regions[0].blocks[0].arguments]
    body, inside, _ = builder.region()
    arguments = _arguments(inside, interface, types[:passed])
    for number, type in enumerate(types[passed:]):
        arguments.append(whole_view(inside, type, WORKGROUP if number < shared else FUNCTION))
    if any(each.operands for each in op.regions[0].blocks[-1].operations[-1:]):
        raise DeclinedError("a kernel cannot return a value")
    inlined(inside, op.regions[0], arguments, RETURNS, [])
    if context.sanitizer.is_on:
        inside.op(LAST_LOOP)
    inside.op("spv.Return")
    return builder.op("spv.Function", [], [], spv_ops.void_function(interface.name), regions=[body])


def _call(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    callee = context.named_by(op, "callee")
    check_attributes(callee.signature, all_spellings(_OF_A_FUNCTION))
    block = callee.regions[0].blocks[0]
    results = inlined(builder, callee.regions[0], operands, RETURNS, builder.result_types())
    stated = [*op.signature.operand_types, *op.signature.result_types]
    expect_types(stated, types_of(block.arguments + block.operations[-1].operands))
    return results


_ENTERING: Final = [
    *ALLOCATING,
    PUSHED,
    "spv.INotEqual",
    "arith.truncf",
    "spv.Function",
    "spv.Return",
]
_AS_A_KERNEL: Final = way_in_context(
    _kernel, _ENTERING, "{dialect}-kernel", if_sanitized=[LAST_LOOP, *BOUNDING]
)

ROWS: Final = [
    Row("gpu.func", NO_TYPES, _AS_A_KERNEL, attributes=_OF_A_FUNCTION, regions=1),
    Row("func.func", NO_TYPES, _AS_A_KERNEL, attributes=_OF_A_FUNCTION, regions=1),
    Row("func.call", ANY_TYPES, way_in_context(_call, []), attributes=["callee", "arg_attrs"]),
]
