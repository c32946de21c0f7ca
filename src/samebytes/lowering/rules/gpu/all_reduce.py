"""`gpu.all_reduce`. It has barriers, so all threads of a workgroup must come to it together."""

from functools import partial
from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, UnsuitedError
from samebytes.lowering.checks.constraints import SAME_TYPE
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.combining import COMBINING, combining_kind
from samebytes.lowering.emit.element_access import READING, WRITING, read, write
from samebytes.lowering.emit.formulas import emitted_by, evaluate, operands
from samebytes.lowering.emit.indices import Index, value_of
from samebytes.lowering.emit.regions import SELECTING, inlined, only_if
from samebytes.lowering.emit.requests import BUILT_IN, SHARED_BARRIER, built_in
from samebytes.lowering.emit.strided_views import ALLOCATING
from samebytes.lowering.rules.gpu.group_reductions import REDUCING, Reduction, reduced
from samebytes.lowering.rules.gpu.subgroups import check_tradable, scratch
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT
from samebytes.spirv.dialect import SUBGROUP_SCOPE

_THREAD, _DISTANCE, _COUNT = operands(is_real=False)
_PARTNER: Final = _THREAD + _DISTANCE
_LEADS: Final = (_THREAD & (_DISTANCE + _DISTANCE - 1)).compare("eq", 0) & _PARTNER.compare(
    "ult", _COUNT
)

_EMITS: Final = [
    *(*READING, *WRITING, *SELECTING, *REDUCING, *COMBINING, *ALLOCATING),
    *(*emitted_by([_LEADS]), BUILT_IN, SHARED_BARRIER, "scf.for", "scf.yield", "arith.shli"),
    "spv.GroupNonUniformElect",
]


def _combined(builder: Builder, op: Operation, values: list[Value]) -> Value:
    if not op.regions[0].blocks:
        return builder.value(f"arith.{combining_kind(op, values[0].type)}", values)
    if op.signature.attribute("op"):
        raise DeclinedError("it cannot have both a kind and a region")
    return inlined(builder, op.regions[0], values, ["gpu.yield"], [values[0].type])[0]


def _store(array: Value, place: Index, value: Value, builder: Builder) -> list[Value]:
    write(builder, array, place, value, value.type)
    return []


def _by_a_tree(builder: Builder, op: Operation, value: Value, threads: int) -> list[Value]:
    """Neighbours are combined first, so the order of the threads is kept."""
    array, thread = scratch(builder, threads, value.type), built_in(builder, "LocalInvocationIndex")
    _store(array, thread, value, builder)
    builder.op(SHARED_BARRIER)
    body, level, (number,) = builder.region([INT])
    distance = level.value("arith.shli", [value_of(level, 1), number])
    leads, partner = evaluate(
        level, [_LEADS, _PARTNER], [thread, distance, value_of(level, threads)]
    )

    def combine(inside: Builder) -> list[Value]:
        pair = [read(inside, array, each, value.type) for each in (thread, partner)]
        return _store(array, thread, _combined(inside, op, pair), inside)

    only_if(level, leads, combine, [])
    level.op(SHARED_BARRIER)
    level.op("scf.yield")
    bounds = [value_of(builder, each) for each in (0, (threads - 1).bit_length(), 1)]
    builder.op("scf.for", bounds, regions=[body])
    total = read(builder, array, 0, value.type)
    builder.op(SHARED_BARRIER)
    return [total]


def _by_subgroups(context: Context, builder: Builder, op: Operation, value: Value) -> list[Value]:
    if op.regions[0].blocks:
        raise UnsuitedError("no instruction combines in that way")
    how = Reduction(context, op, value.type)
    array, part = scratch(builder, context.threads(), value.type), reduced(builder, how, value)
    leads = builder.value("spv.GroupNonUniformElect", [value_of(builder, SUBGROUP_SCOPE)], BOOL)
    only_if(builder, leads, partial(_store, array, built_in(builder, "SubgroupId"), part), [])
    builder.op(SHARED_BARRIER)
    body, inside, (number, so_far) = builder.region([INT, value.type])
    inside.op(
        "scf.yield", [_combined(inside, op, [so_far, read(inside, array, number, value.type)])]
    )
    one, first = value_of(builder, 1), read(builder, array, 0, value.type)
    inputs = [one, built_in(builder, "NumSubgroups"), one, first]
    totals = builder.op("scf.for", inputs, [value.type], regions=[body])
    builder.op(SHARED_BARRIER)
    return totals


def _check(context: Context, op: Operation, value: Value) -> None:
    check_tradable(value.type)
    if op.signature.attribute("uniform") is None and not context.is_convergent(op):
        raise DeclinedError(
            "threads may part before it, and Vulkan cannot wait for only some; "
            "mark it 'uniform' if all or none of a workgroup come to it"
        )


def _in_subgroups(
    context: Context, builder: Builder, op: Operation, values: list[Value]
) -> list[Value]:
    _check(context, op, values[0])
    if not context.subgroup_size():
        raise UnsuitedError("the device is not known to reduce in subgroups; pass --subgroup-size")
    return _by_subgroups(context, builder, op, values[0])


def _in_shared_memory(
    context: Context, builder: Builder, op: Operation, values: list[Value]
) -> list[Value]:
    _check(context, op, values[0])
    return _by_a_tree(builder, op, values[0], context.threads())


ROWS: Final = [
    Row(
        "gpu.all_reduce",
        OpType([SAME_TYPE], [SAME_TYPE]),
        way_in_context(_in_subgroups, _EMITS, "all_reduce-in-subgroups", benefit=1),
        way_in_context(_in_shared_memory, _EMITS, "all_reduce-in-shared-memory"),
        attributes=["op"],
        regions=1,
        size=15,
    ),
]
