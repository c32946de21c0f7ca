"""`vector.bitcast`: the same bits, as lanes of another width."""

from typing import Final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element
from samebytes.legalize import Builder
from samebytes.lowering.emit.combining import folded
from samebytes.lowering.emit.compounds import BUNDLE, from_lanes, lanes_of, parts_of
from samebytes.lowering.emit.formulas import constant
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, width

REPACKING: Final = [
    "spv.Bitcast",
    *[f"arith.{each}" for each in "bitcast constant extui trunci shli shrui andi ori".split()],
]


def repacked(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """The first of several narrow lanes has the lowest bits of a wider one."""
    lanes, scalar = lanes_of(builder, operands[0]), element(builder.result_types()[0])
    old, new = width(lanes[0].type), width(scalar)
    if old < new:
        groups = [
            lanes[n : n + new // old] for n in range(0, len(lanes) + 1 - new // old, new // old)
        ]
        return [_joined(builder, each, scalar) for each in groups]
    return [part for each in lanes for part in _split(builder, each, scalar, old // new)]


def _has_instruction(count: int, *types: str) -> bool:
    return 2 <= count <= 4 and BOOL not in types and BFLOAT not in types


def _joined(builder: Builder, parts: list[Value], type: str) -> Value:
    narrow, bits = parts[0].type, f"i{width(type)}"
    if _has_instruction(len(parts), narrow, type):
        vector = from_lanes(builder, parts, f"vector<{len(parts)}x{narrow}>")
        return builder.value("spv.Bitcast", [vector], type)
    if narrow == BFLOAT:  # An i16 would need a feature of its own.
        words = [_word_of(builder, parts[n], parts[n + 1]) for n in range(0, len(parts), 2)]
        return _joined(builder, words, type)
    if len(parts) == 1:
        return builder.value("arith.bitcast", parts, type)
    shifted = []
    for number, part in enumerate(parts):
        field = builder.value("arith.bitcast", [part], f"i{width(narrow)}")
        shift = constant(builder, number * width(narrow), bits)
        shifted.append(
            builder.value("arith.shli", [builder.value("arith.extui", [field], bits), shift])
        )
    return builder.value("arith.bitcast", [folded(builder, "arith.ori", shifted)], type)


def _split(builder: Builder, whole: Value, type: str, count: int) -> list[Value]:
    if count == 1:
        return [builder.value("arith.bitcast", [whole], type)]
    if _has_instruction(count, whole.type, type):
        return lanes_of(builder, builder.value("spv.Bitcast", [whole], f"vector<{count}x{type}>"))
    if type == BFLOAT:
        words = _split(builder, whole, INT, count // 2)
        return [half for each in words for half in _halves_of(builder, each)]
    bits, parts = builder.value("arith.bitcast", [whole], f"i{width(whole.type)}"), list[Value]()
    for number in range(count):
        low = builder.value(
            "arith.shrui", [bits, constant(builder, number * width(type), bits.type)]
        )
        field = builder.value("arith.trunci", [low], f"i{width(type)}")
        parts.append(builder.value("arith.bitcast", [field], type))
    return parts


def _word_of(builder: Builder, first: Value, second: Value) -> Value:
    """Two `bf16`, each of which is held as the high half of an `f32`."""
    low, high = [builder.value("arith.bitcast", parts_of(builder, v), INT) for v in (first, second)]
    low = builder.value("arith.shrui", [low, constant(builder, 16, INT)])
    return builder.value("arith.ori", [low, high])


def _halves_of(builder: Builder, word: Value) -> list[Value]:
    low = builder.value("arith.shli", [word, constant(builder, 16, INT)])
    high = builder.value("arith.andi", [word, constant(builder, -0x10000, INT)])
    singles = [builder.value("arith.bitcast", [each], SINGLE) for each in (low, high)]
    return [builder.value(BUNDLE, [each], BFLOAT) for each in singles]
