"""Ops that only move lanes, or make them from their positions."""

from collections.abc import Callable
from math import prod
from typing import Final, TypeAlias

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.compounds import BUNDLE, BY_LANES, from_lanes, lanes_of, parts_of
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant
from samebytes.lowering.emit.formulas import constant
from samebytes.lowering.emit.indices import Index, known, value_of
from samebytes.lowering.emit.regions import expect_types, types_of
from samebytes.lowering.rules.common_ways import folded
from samebytes.lowering.rules.vector.lane_positions import (
    Position,
    by_position,
    expect_shape,
    positions,
    projected,
)
from samebytes.lowering.rules.vector.short_vectors import position_of
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, shape_of, width

# Gives the lanes of all results.
_Moving: TypeAlias = Callable[[Builder, Operation, list[Value]], list[Value]]

_CHOOSING: Final = [
    "spv.Constant",
    "spv.IEqual",
    "spv.LogicalAnd",
    "arith.select",
    "arith.index_cast",
]
_MASKING: Final = [*CONSTANTS, "spv.SLessThan", "spv.LogicalAnd"]
_REPACKING: Final = [
    "spv.Bitcast",
    *[f"arith.{each}" for each in "bitcast constant extui trunci shli shrui andi ori".split()],
]


def _shape(builder: Builder) -> tuple[int, ...]:
    return shape_of(builder.result_types()[0])


def _in_order(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return [lane for each in operands for lane in lanes_of(builder, each)]


def _broadcast(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    shape, given = _shape(builder), shape_of(operands[0].type)
    added, source = len(shape) - len(given), by_position(builder, operands[0])
    if added < 0 or any(a not in (1, b) for a, b in zip(given, shape[added:], strict=True)):
        raise DeclinedError(f"it cannot stretch {operands[0].type}")
    return [
        source[tuple([n % size for n, size in zip(at[added:], given, strict=True)])]
        for at in positions(shape)
    ]


def _step(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return [value_of(builder, n) for n in range(prod(_shape(builder)))]


def _transpose(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    order, given = attributes.integers(op.signature, "permutation"), shape_of(operands[0].type)
    if sorted(order) != list(range(len(given))):
        raise DeclinedError("it needs a permutation of its dimensions")
    expect_shape(builder.result_types()[0], projected(given, order))
    moved = {projected(at, order): v for at, v in by_position(builder, operands[0]).items()}
    return [moved[at] for at in positions(_shape(builder))]


def _shuffle(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """Along the first dimension. A position that is out of range gives poison."""
    lanes, row = _in_order(builder, op, operands), prod(_shape(builder)[1:])
    starts = [n * row % len(lanes) for n in attributes.integers(op.signature, "mask")]
    return [lane for start in starts for lane in lanes[start : start + row]]


def _interleave(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    pairs = zip(lanes_of(builder, operands[0]), lanes_of(builder, operands[1]), strict=True)
    return [lane for pair in pairs for lane in pair]


def _deinterleave(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    lanes = lanes_of(builder, operands[0])
    return lanes[::2] + lanes[1::2]


def _slice(op: Operation, whole: str, part: str, is_insertion: bool) -> list[Position]:
    """The positions in `whole`. A part that is inserted may lack leading dimensions."""
    outer, inner = shape_of(whole), shape_of(part)
    offsets = attributes.integers(op.signature, "offsets")
    offsets += [0] * (len(outer) - len(offsets))
    sizes = [1] * (len(outer) - len(inner)) * is_insertion + list(inner)
    fits = len(offsets) == len(sizes) == len(outer) and all(
        0 <= at <= total - size for at, size, total in zip(offsets, sizes, outer, strict=True)
    )
    if not fits or any(each != 1 for each in attributes.integers(op.signature, "strides")):
        raise DeclinedError("it needs a slice within the vector, with strides of 1")
    return [tuple([a + b for a, b in zip(offsets, at, strict=True)]) for at in positions(sizes)]


def _extract_slice(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    source = by_position(builder, operands[0])
    return [source[at] for at in _slice(op, operands[0].type, builder.result_types()[0], False)]


def _insert_slice(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    part, whole = operands
    places = _slice(op, whole.type, part.type, True)
    inserted = dict(zip(places, lanes_of(builder, part), strict=True))
    return list((by_position(builder, whole) | inserted).values())


def _candidates(
    builder: Builder, op: Operation, whole: str, part: str, dynamic: list[Value]
) -> list[tuple[int, Value | None]]:
    """Each lane at which `part` may begin, and when it does. A position that is out of range gives
    poison."""
    position, shape = position_of(op, dynamic), shape_of(whole)
    if len(position) > len(shape):
        raise DeclinedError("its position has too many dimensions")
    expect_shape(part, shape[len(position) :])
    tests: list[list[Value | None]] = []
    for index, size in zip(position, shape, strict=False):
        if isinstance(index, Value):
            index = builder.value("arith.index_cast", [index], INT)
            tests.append(
                [
                    builder.value("spv.IEqual", [index, value_of(builder, n)], BOOL)
                    for n in range(size)
                ]
            )
        else:
            tests.append([])
    found: list[tuple[int, Value | None]] = []
    for number, at in enumerate(positions(shape[: len(position)])):
        if all(
            isinstance(i, Value) or i % size == n
            for i, n, size in zip(position, at, shape, strict=False)
        ):
            needed = [test for each, n in zip(tests, at, strict=True) if each and (test := each[n])]
            holds = folded(builder, "spv.LogicalAnd", needed) if needed else None
            found.append((number * element_count(part), holds))
    return found


def _either(
    builder: Builder, holds: Value | None, yes: list[Value], no: list[Value]
) -> list[Value]:
    if holds is None:
        return yes
    return [
        builder.value("arith.select", [holds, a, b], a.type) for a, b in zip(yes, no, strict=True)
    ]


def _extract(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type, lanes = builder.result_types()[0], lanes_of(builder, operands[0])
    count, chosen = element_count(type), list[Value]()
    for start, holds in _candidates(builder, op, operands[0].type, type, operands[1:]):
        chosen = _either(builder, holds if chosen else None, lanes[start : start + count], chosen)
    return chosen


def _insert(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    part, lanes = lanes_of(builder, operands[0]), lanes_of(builder, operands[1])
    expect_types([part[0].type], [lanes[0].type])
    for start, holds in _candidates(builder, op, operands[1].type, operands[0].type, operands[2:]):
        end = start + len(part)
        lanes[start:end] = _either(builder, holds, part, lanes[start:end])
    return lanes


def _mask(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    shape = _shape(builder) or (1,)
    bounds: list[Index] = [known(each) for each in operands]
    if op.signature.name == "vector.constant_mask":
        bounds = list(attributes.integers(op.signature, "mask_dim_sizes"))
    if len(bounds) != len(shape):
        raise DeclinedError("it needs a bound for each dimension")
    false, true = [scalar_constant(builder, each, BOOL) for each in ("false", "true")]
    tests = [
        [
            (true if n < bound else false)
            if isinstance(bound, int)
            else builder.value("spv.SLessThan", [value_of(builder, n), bound], BOOL)
            for n in range(size)
        ]
        for bound, size in zip(bounds, shape, strict=True)
    ]
    lanes = []
    for at in positions(shape):
        needed = [each[n] for each, n in zip(tests, at, strict=True) if each[n] is not true]
        lanes.append(
            false if false in needed else folded(builder, "spv.LogicalAnd", needed or [true])
        )
    return lanes


def _bitcast(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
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


def _rule(name: str, moving: _Moving, emits: list[str] | None = None) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        lanes, types = moving(builder, op, operands), builder.result_types()
        counts = [element_count(type) for type in types]
        if len(lanes) != sum(counts):
            raise DeclinedError(f"it has {len(lanes)} elements for results of {sum(counts)}")
        results, start = [], 0
        for type, count in zip(types, counts, strict=True):
            own, start = lanes[start : start + count], start + count
            expect_types(list(dict.fromkeys(types_of(own))), [element(type)])
            results.append(from_lanes(builder, own, type))
        return results

    return Rule(f"{name}-of-lanes", f"vector.{name}", [*BY_LANES, *(emits or [])], rewrite)


def rules() -> list[Rule]:
    return [
        *[_rule(name, _in_order) for name in ("from_elements", "to_elements", "shape_cast")],
        *[_rule(name, _broadcast) for name in ("broadcast", "splat")],
        *[_rule(name, _extract, _CHOOSING) for name in ("extract", "extractelement")],
        *[_rule(name, _insert, _CHOOSING) for name in ("insert", "insertelement")],
        *[_rule(name, _mask, _MASKING) for name in ("create_mask", "constant_mask")],
        _rule("step", _step, ["spv.Constant"]),
        _rule("transpose", _transpose),
        _rule("shuffle", _shuffle),
        _rule("interleave", _interleave),
        _rule("deinterleave", _deinterleave),
        _rule("extract_strided_slice", _extract_slice),
        _rule("insert_strided_slice", _insert_slice),
        _rule("bitcast", _bitcast, _REPACKING),
    ]
