"""Reading and writing one element of an array."""

from math import prod
from typing import Final

from samebytes.ir.core import Value
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.emit.buffers import UNDECIDED, storage_of_array
from samebytes.lowering.emit.compounds import BUNDLE, BUNDLING, parts_of
from samebytes.lowering.emit.indices import ARITHMETIC, Index, add, multiply, value_of
from samebytes.lowering.target.value_types import BFLOAT, BOOL, is_wide, shape_of
from samebytes.spirv import spv_types
from samebytes.spirv.spv_types import STORAGE_BUFFER

# For an `i1` or a `bf16` at a place in an array. Their rows choose how it is held there.
LOAD_NARROW: Final = "formula.load"
STORE_NARROW: Final = "formula.store"

POINTING: Final = ["spv.AccessChain", *ARITHMETIC]
READING: Final = [*POINTING, *BUNDLING, "spv.Load", LOAD_NARROW]
WRITING: Final = [*POINTING, *BUNDLING, "spv.Store", STORE_NARROW]

IN_BUFFERS: Final = (STORAGE_BUFFER, UNDECIDED)


def pointer(builder: Builder, array: Value, place: Index, type: str) -> Value:
    storage = storage_of_array(array)
    if storage in IN_BUFFERS and element(type) == BOOL:
        raise DeclinedError("a buffer cannot hold vectors of i1")
    operands = [array, value_of(builder, place)]
    return builder.value("spv.AccessChain", operands, spv_types.pointer(storage, type))


def read(builder: Builder, array: Value, place: Index, stated: str) -> Value:
    """`stated` is the element as the input has it."""
    type = builder.convert(stated)
    if is_wide(type):
        places = _lane_places(builder, array, place, stated)
        return builder.value(BUNDLE, [read(builder, array, p, element(type)) for p in places], type)
    if type in (BOOL, BFLOAT):
        return builder.value(LOAD_NARROW, [array, value_of(builder, place)], type)
    return builder.value("spv.Load", [pointer(builder, array, place, type)], type)


def write(builder: Builder, array: Value, place: Index, value: Value, stated: str) -> None:
    if is_wide(value.type):
        places = _lane_places(builder, array, place, stated)
        for each, lane in zip(places, parts_of(builder, value), strict=True):
            write(builder, array, each, lane, lane.type)
    elif value.type in (BOOL, BFLOAT):
        builder.op(STORE_NARROW, [array, value_of(builder, place), value])
    else:
        builder.op("spv.Store", [pointer(builder, array, place, value.type), value])


def _lane_places(builder: Builder, array: Value, place: Index, vector: str) -> list[Index]:
    """Each row is padded to a power of two."""
    if element(vector) == BOOL and storage_of_array(array) in IN_BUFFERS:
        raise DeclinedError("a buffer cannot hold vectors of i1")
    shape = shape_of(vector)
    count = (element_size(vector) or 1) // (element_size(element(vector)) or 1)
    rows, first = prod(shape[:-1]), multiply(builder, place, count)
    starts = range(0, count, count // rows)
    return [add(builder, first, row + n) for row in starts for n in range(prod(shape[-1:]))]
