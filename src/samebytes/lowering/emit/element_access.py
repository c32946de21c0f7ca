"""Reading and writing one element of an array.

In a buffer an `i1` takes a byte and a `bf16` two. Each has several rules, by what the device can
load. The last asks for an `i32`, which `words` then takes from a part of a word.
"""

from math import prod
from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_size
from samebytes.legalize import Builder, DeclinedError, Rule, UnsuitedError
from samebytes.lowering.emit.compounds import BUNDLE, BUNDLING, parts_of
from samebytes.lowering.emit.indices import ARITHMETIC, Index, add, multiply, value_of
from samebytes.lowering.emit.strided_views import UNDECIDED, storage_of_array
from samebytes.lowering.target.value_types import (
    BFLOAT,
    BOOL,
    INT,
    NATIVE_BFLOAT,
    SINGLE,
    is_wide,
    shape_of,
)

_LOAD: Final = "formula.load"  # Of an array at a place.
_STORE: Final = "formula.store"

POINTING: Final = ["spv.AccessChain", *ARITHMETIC]
READING: Final = [*POINTING, *BUNDLING, "spv.Load", _LOAD]
WRITING: Final = [*POINTING, *BUNDLING, "spv.Store", _STORE]

_IN_BUFFERS: Final = ("StorageBuffer", UNDECIDED)
_CONVERTING: Final = [
    f"spv.{each}"
    for each in """FConvert UConvert Bitcast ShiftLeftLogical ShiftRightLogical Select INotEqual
        Constant""".split()
]


def pointer(builder: Builder, array: Value, place: Index, type: str) -> Value:
    storage = storage_of_array(array)
    if storage in _IN_BUFFERS and element(type) == BOOL:
        raise DeclinedError("a buffer cannot hold vectors of i1")
    operands = [array, value_of(builder, place)]
    return builder.value("spv.AccessChain", operands, f"!spv.Pointer<{storage}, {type}>")


def read(builder: Builder, array: Value, place: Index, stated: str) -> Value:
    """`stated` is the element as the input has it."""
    type = builder.convert(stated)
    if is_wide(type):
        places = _lane_places(builder, array, place, stated)
        return builder.value(BUNDLE, [read(builder, array, p, element(type)) for p in places], type)
    if type in (BOOL, BFLOAT):
        return builder.value(_LOAD, [array, value_of(builder, place)], type)
    return builder.value("spv.Load", [pointer(builder, array, place, type)], type)


def write(builder: Builder, array: Value, place: Index, value: Value, stated: str) -> None:
    if is_wide(value.type):
        places = _lane_places(builder, array, place, stated)
        for each, lane in zip(places, parts_of(builder, value), strict=True):
            write(builder, array, each, lane, lane.type)
    elif value.type in (BOOL, BFLOAT):
        builder.op(_STORE, [array, value_of(builder, place), value])
    else:
        builder.op("spv.Store", [pointer(builder, array, place, value.type), value])


def _lane_places(builder: Builder, array: Value, place: Index, vector: str) -> list[Index]:
    """Each row is padded to a power of two."""
    if element(vector) == BOOL and storage_of_array(array) in _IN_BUFFERS:
        raise DeclinedError("a buffer cannot hold vectors of i1")
    shape = shape_of(vector)
    count = (element_size(vector) or 1) // (element_size(element(vector)) or 1)
    rows, first = prod(shape[:-1]), multiply(builder, place, count)
    starts = range(0, count, count // rows)
    return [add(builder, first, row + n) for row in starts for n in range(prod(shape[-1:]))]


def _decoded(builder: Builder, held: Value, type: str) -> Value:
    if type == BOOL:
        is_bool = held.type == BOOL
        return (
            held
            if is_bool
            else builder.value("spv.INotEqual", [held, _number(builder, 0, held.type)], BOOL)
        )
    if held.type == NATIVE_BFLOAT:
        held = builder.value("spv.FConvert", [held], SINGLE)
    elif held.type != SINGLE:
        bits = held if held.type == INT else builder.value("spv.UConvert", [held], INT)
        bits = builder.value("spv.ShiftLeftLogical", [bits, value_of(builder, 16)])
        held = builder.value("spv.Bitcast", [bits], SINGLE)
    return builder.value(BUNDLE, [held], BFLOAT)


def _encoded(builder: Builder, value: Value, held: str) -> Value:
    if value.type == BOOL:
        choices = [] if held == BOOL else [_number(builder, n, held) for n in (1, 0)]
        return builder.value("spv.Select", [value, *choices], held) if choices else value
    (single,) = parts_of(builder, value)
    if held in (SINGLE, NATIVE_BFLOAT):
        return single if held == SINGLE else builder.value("spv.FConvert", [single], held)
    bits = builder.value("spv.Bitcast", [single], INT)
    bits = builder.value("spv.ShiftRightLogical", [bits, value_of(builder, 16)])
    return bits if held == INT else builder.value("spv.UConvert", [bits], held)


def _number(builder: Builder, number: int, type: str) -> Value:
    return builder.value("spv.Constant", [], type, f"{{value = {number}}}")


def _holding(name: str, type: str, held: str, storages: list[str], benefit: int) -> list[Rule]:
    def address(builder: Builder, operands: list[Value], given: str) -> Value:
        if given != type or storage_of_array(operands[0]) not in storages:
            raise UnsuitedError(f"it is for {type} in {', '.join(storages)}")
        return pointer(builder, operands[0], operands[1], builder.convert(held))

    def load(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        loaded = builder.value("spv.Load", [address(builder, operands, op.results[0].type)], held)
        return [_decoded(builder, loaded, type)]

    def store(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        place = address(builder, operands, operands[2].type)
        return builder.op("spv.Store", [place, _encoded(builder, operands[2], held)])

    emits = [*POINTING, *BUNDLING, *_CONVERTING, "spv.Load", "spv.Store"]
    return [
        Rule(f"load-{name}", _LOAD, emits, load, benefit),
        Rule(f"store-{name}", _STORE, emits, store, benefit),
    ]


def rules() -> list[Rule]:
    own, buffers = ["Function", "Private", "Workgroup"], list(_IN_BUFFERS)
    ways = [
        ("i1", BOOL, BOOL, own),
        ("i1-as-a-byte", BOOL, "i8", buffers),
        ("i1-in-words", BOOL, INT, buffers),
        ("bf16", BFLOAT, NATIVE_BFLOAT, [*buffers, "Workgroup"]),
        ("bf16-as-i16", BFLOAT, "i16", [*buffers, "Workgroup"]),
        ("bf16-as-f32", BFLOAT, SINGLE, own),
        ("bf16-in-words", BFLOAT, INT, buffers),
    ]
    return [
        rule
        for rank, (name, type, held, storages) in enumerate(ways)
        for rule in _holding(name, type, held, storages, -rank)
    ]
