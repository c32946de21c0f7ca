"""Ops that only rules make, so that the legalizer chooses how they are lowered.

In a buffer an `i1` takes a byte and a `bf16` two. Each has several ways, by what the device can
load. The last asks for an `i32`, which `word_access` then takes from a part of a word.
"""

from collections.abc import Sequence
from typing import Final, final

from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, UnsuitedError
from samebytes.lowering.checks.constraints import ONLY_FROM_RULES
from samebytes.lowering.emit.buffers import storage_of_array
from samebytes.lowering.emit.compounds import BUNDLE, BUNDLING, EXTRACT, parts_of
from samebytes.lowering.emit.element_access import (
    IN_BUFFERS,
    LOAD_NARROW,
    POINTING,
    STORE_NARROW,
    pointer,
)
from samebytes.lowering.emit.float_formulas import AS_SINGLE
from samebytes.lowering.emit.index_overflow import HIGH_PRODUCT
from samebytes.lowering.emit.indices import value_of
from samebytes.lowering.emit.sanitizer import LAST_LOOP, LOOPING_LAST, REPORT, REPORTING
from samebytes.lowering.rules.rows import Row, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.spv_types import FUNCTION, NATIVE_BFLOAT, PRIVATE, WORKGROUP

_CONVERTING: Final = [
    f"spv.{each}"
    for each in """FConvert UConvert Bitcast ShiftLeftLogical ShiftRightLogical Select INotEqual
        Constant""".split()
]


_ACCESSING: Final = [*POINTING, *BUNDLING, *_CONVERTING, "spv.Load", "spv.Store"]
_OWN: Final = [FUNCTION, PRIVATE, WORKGROUP]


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
    return builder.value("spv.Constant", [], type, spv_ops.constant(number))


@final
class _Holding:
    """An element of `type` is `held` as that in memory of the `storages`."""

    def __init__(self, name: str, type: str, held: str, storages: Sequence[str]) -> None:
        self.name = name
        self._type = type
        self._held = held
        self._storages = storages

    def load(self, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        address = self._address(builder, operands, op.results[0].type)
        return [_decoded(builder, builder.value("spv.Load", [address], self._held), self._type)]

    def store(self, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        address = self._address(builder, operands, operands[2].type)
        return builder.op("spv.Store", [address, _encoded(builder, operands[2], self._held)])

    def _address(self, builder: Builder, operands: list[Value], type: str) -> Value:
        if type != self._type or storage_of_array(operands[0]) not in self._storages:
            raise UnsuitedError(f"it is for {self._type} in {', '.join(self._storages)}")
        return pointer(builder, operands[0], operands[1], builder.convert(self._held))


# The best first.
_HOLDINGS: Final = [
    _Holding("i1", BOOL, BOOL, _OWN),
    _Holding("i1-as-a-byte", BOOL, "i8", IN_BUFFERS),
    _Holding("i1-in-words", BOOL, INT, IN_BUFFERS),
    _Holding("bf16", BFLOAT, NATIVE_BFLOAT, [*IN_BUFFERS, WORKGROUP]),
    _Holding("bf16-as-i16", BFLOAT, "i16", [*IN_BUFFERS, WORKGROUP]),
    _Holding("bf16-as-f32", BFLOAT, SINGLE, _OWN),
    _Holding("bf16-in-words", BFLOAT, INT, IN_BUFFERS),
]
_LOADS: Final = [
    way(each.load, _ACCESSING, f"load-{each.name}", -rank) for rank, each in enumerate(_HOLDINGS)
]
_STORES: Final = [
    way(each.store, _ACCESSING, f"store-{each.name}", -rank) for rank, each in enumerate(_HOLDINGS)
]


def _as_single(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    return operands if operands[0].type == type else [builder.value("spv.FConvert", operands, type)]


def _high_product(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    pair = builder.value("spv.SMulExtended", operands, spv_types.struct([INT, INT]))
    return [builder.value(EXTRACT, [pair], INT, spv_ops.literals(1))]


def _report(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    context.sanitizer.report(builder, operands[0], operands[1])
    return []


def _last_loop(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    context.sanitizer.last_loop(builder)
    return []


ROWS: Final = [
    Row(LOAD_NARROW, ONLY_FROM_RULES, _LOADS[0], *_LOADS[1:]),
    Row(STORE_NARROW, ONLY_FROM_RULES, _STORES[0], *_STORES[1:]),
    Row(AS_SINGLE, ONLY_FROM_RULES, way(_as_single, ["spv.FConvert"])),
    Row(HIGH_PRODUCT, ONLY_FROM_RULES, way(_high_product, ["spv.SMulExtended", EXTRACT])),
    Row(REPORT, ONLY_FROM_RULES, way_in_context(_report, REPORTING)),
    Row(LAST_LOOP, ONLY_FROM_RULES, way_in_context(_last_loop, LOOPING_LAST, "last-loop")),
]
