"""The ops of `memref` that allocate, access and measure. Views and globals have their own files."""

from typing import Final

from samebytes.ir.atomics import atomic_kind
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import (
    ELEMENT,
    INDEX,
    LOAD_ELEMENT,
    MEMREF,
    SAME_MEMREF,
    STORE_ELEMENT,
)
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.buffers import storage_of_array
from samebytes.lowering.emit.element_access import POINTING, READING, WRITING, pointer, read, write
from samebytes.lowering.emit.indices import Index, known, value_of
from samebytes.lowering.emit.sanitizer import CHECKING
from samebytes.lowering.emit.strided_views import (
    ALLOCATING,
    element_in,
    unpack,
    whole_view,
)
from samebytes.lowering.rules.rows import Row, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.memref_types import is_shared, local_storage
from samebytes.lowering.target.value_types import INT, held_by
from samebytes.spirv.dialect import ACQUIRE_RELEASE, DEVICE_SCOPE, WORKGROUP_SCOPE
from samebytes.spirv.spv_ops import ATOMIC
from samebytes.spirv.spv_types import OF_ONE_THREAD

_ATOMICS: Final = {
    "addi": "IAdd",
    "andi": "And",
    "assign": "Exchange",
    "maxs": "SMax",
    "maxu": "UMax",
    "mins": "SMin",
    "minu": "UMin",
    "ori": "Or",
    "xori": "Xor",
}
_NO_SUCH_ATOMIC: Final = (
    "Vulkan has atomics only for i32 in shared memory or a buffer, and no product"
)


def _place(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> tuple[Value, Index]:
    """The array, and the place in it. `operands` begin at the memref."""
    view = unpack(operands[0])
    return view.array, context.sanitizer.element(
        builder, op, view, [known(each) for each in operands[1:]]
    )


def _load(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    array, place = _place(context, builder, op, operands)
    return [read(builder, array, place, element_in(operands[0]))]


def _store(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    array, place = _place(context, builder, op, operands[1:])
    write(builder, array, place, operands[0], element_in(operands[1]))
    return []


def _allocate(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = op.signature.result_types[0]
    return [whole_view(builder, type, local_storage(type))]


def _dim(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    sizes, axis = unpack(operands[0]).sizes, known(operands[1])
    if not isinstance(axis, int) or not 0 <= axis < len(sizes):
        raise DeclinedError("it needs a constant dimension within the rank")
    return [value_of(builder, sizes[axis])]


def _unchanged(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    if op.results and op.signature.result_types != op.signature.operand_types:
        raise DeclinedError("its results must be its operands")
    return operands[: len(op.results)]


def _atomic(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    if operands[0].type != INT:
        raise DeclinedError(_NO_SUCH_ATOMIC)
    kind = atomic_kind(op.signature, context.numberings)
    array, place = _place(context, builder, op, operands[1:])
    if kind not in _ATOMICS or storage_of_array(array) in OF_ONE_THREAD:
        raise DeclinedError(_NO_SUCH_ATOMIC)
    scope = WORKGROUP_SCOPE if is_shared(held_by(operands[1].type)) else DEVICE_SCOPE
    settings = [value_of(builder, each) for each in (scope, ACQUIRE_RELEASE)]
    inputs = [pointer(builder, array, place, INT), *settings, operands[0]]
    return [builder.value(ATOMIC + _ATOMICS[kind], inputs, INT)]


_ALLOCATION: Final = OpType([Many(INDEX)], [MEMREF])
_UNCHANGED: Final = way(_unchanged, [])
_UPDATING: Final = [*POINTING, *[ATOMIC + each for each in _ATOMICS.values()]]

ROWS: Final = [
    Row("memref.load", LOAD_ELEMENT, way_in_context(_load, READING, if_sanitized=CHECKING)),
    Row("memref.store", STORE_ELEMENT, way_in_context(_store, WRITING, if_sanitized=CHECKING)),
    Row(
        "memref.atomic_rmw",
        OpType([ELEMENT, MEMREF, Many(INDEX)], [ELEMENT]),
        way_in_context(_atomic, _UPDATING, if_sanitized=CHECKING),
        attributes=["kind"],
    ),
    Row("memref.alloc", _ALLOCATION, way(_allocate, ALLOCATING)),
    Row("memref.alloca", _ALLOCATION, way(_allocate, ALLOCATING)),
    Row("memref.dealloc", OpType([MEMREF], []), _UNCHANGED),
    Row("memref.dim", OpType([MEMREF, INDEX], [INDEX]), way(_dim, ["spv.Constant"])),
    Row("memref.assume_alignment", OpType([SAME_MEMREF], [Many(SAME_MEMREF)]), _UNCHANGED),
    Row("memref.distinct_objects", OpType([Many(MEMREF)], [Many(MEMREF)]), _UNCHANGED),
]
