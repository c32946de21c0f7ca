"""Kernels, and what they ask of the device."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.syntax import quoted
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit import strided_views
from samebytes.lowering.emit.indices import Index, value_of
from samebytes.lowering.emit.regions import RETURNS, inlined
from samebytes.lowering.emit.strided_views import ALLOCATING, View
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.interface import Interface, stated
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT

BUILT_IN: Final = "lowering.built_in"
PUSHED: Final = "lowering.pushed"
BARRIER: Final = "lowering.barrier"
SHARED_BARRIER: Final = "lowering.shared_barrier"  # One of ours, which orders no buffer.

_BUILT_INS: Final = {
    "thread_id": "LocalInvocationId",
    "block_id": "WorkgroupId",
    "global_id": "GlobalInvocationId",
    "block_dim": "WorkgroupSize",
    "grid_dim": "NumWorkgroups",
    "lane_id": "SubgroupLocalInvocationId",
    "subgroup_id": "SubgroupId",
    "num_subgroups": "NumSubgroups",
    "subgroup_size": "SubgroupSize",
}


def built_in(builder: Builder, name: str) -> Value:
    """One that has no axes."""
    return builder.value(BUILT_IN, [], INT, f'{{name = "{name}"}}')


def _built_in(root: str, name: str, spirv: str) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if "Subgroup" in name and spirv == "1.0":
            raise DeclinedError("subgroups need --target vulkan1.1")
        entries = "" if "Subgroup" in name else f"axis = {attributes.axis(op.signature)}, "
        return [builder.value(BUILT_IN, [], INT, f'{{{entries}name = "{name}"}}')]

    return Rule(root, f"gpu.{root}", [BUILT_IN], rewrite)


def _barrier(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    if not attributes.is_for_the_workgroup(op.signature):
        raise DeclinedError("it must be for the whole workgroup")
    return builder.op(BARRIER)


def _arguments(builder: Builder, interface: Interface, types: list[str]) -> list[Value]:
    pushed = {
        (each.argument, each.meaning): builder.value(
            PUSHED, [], each.type, f"{{member = {member}}}"
        )
        for member, each in enumerate(interface.push_constants)
    }
    values = {
        argument: value for (argument, meaning), value in pushed.items() if meaning == "value"
    }
    for each in interface.buffers:
        origin = f"argument = {each.argument}, binding = {each.binding}, set = {each.set}"
        array = strided_views.new_buffer(builder, each.type, "StorageBuffer", origin)
        numbers: list[Index] = [
            pushed[each.argument, meaning] if number is None else number
            for meaning, number in stated(each.type).items()
        ]
        rank = len(strided_views.stated_sizes(each.type))
        sizes, layout = numbers[:rank], numbers[rank:]
        view = (
            View(array, layout[0], sizes, layout[1:])
            if layout
            else strided_views.row_major(builder, array, 0, sizes)
        )
        values[each.argument] = view.pack(builder, each.type)
    return [_as_stated(builder, values[n], type) for n, type in enumerate(types)]


def _as_stated(builder: Builder, pushed: Value, type: str) -> Value:
    if type == BOOL:
        return builder.value("spv.INotEqual", [pushed, value_of(builder, 0)], BOOL)
    return builder.value("arith.truncf", [pushed], BFLOAT) if type == BFLOAT else pushed


def rules(context: Context, epilogue: list[str]) -> list[Rule]:
    """Each kernel ends with the ops that `epilogue` names."""

    def kernel(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        interface = context.describe(op)
        passed, shared = context.kernels[op].first_attribution, context.kernels[op].attributions
        types = [each.type for each in op.regions[0].blocks[0].arguments]
        body, inside, _ = builder.region()
        arguments = _arguments(inside, interface, types[:passed])
        for number, type in enumerate(types[passed:]):
            storage = "Workgroup" if number < shared else "Function"
            arguments.append(strided_views.whole_view(inside, type, storage))
        if any(each.operands for each in op.regions[0].blocks[-1].operations[-1:]):
            raise DeclinedError("a kernel cannot return a value")
        inlined(inside, op.regions[0], arguments, RETURNS, [])
        for name in [*epilogue, "spv.Return"]:
            inside.op(name)
        name = f"sym_name = {quoted(interface.name)}"
        properties = f'{{literals = ["None"], result = none, {name}, type = !spv.Function<none>}}'
        return builder.op("spv.Function", properties=properties, regions=[body])

    entering = [*ALLOCATING, PUSHED, "spv.INotEqual", "arith.truncf", "spv.Function", "spv.Return"]
    entering += epilogue
    return [
        Rule("gpu-kernel", "gpu.func", entering, kernel),
        Rule("func-kernel", "func.func", entering, kernel),
        *[_built_in(root, name, context.vulkan.spirv) for root, name in _BUILT_INS.items()],
        Rule("barrier", "gpu.barrier", [BARRIER], _barrier),
    ]
