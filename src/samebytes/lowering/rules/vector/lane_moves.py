"""Ops that only move lanes, or make them from their positions."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Final, TypeAlias

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import (
    ELEMENT,
    INDEX,
    NUMBER,
    SAME_VECTOR,
    SCALAR_INTEGER,
    VECTOR,
    VECTOR_OF_ELEMENTS,
)
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.combining import folded
from samebytes.lowering.emit.compounds import BY_LANES, from_lanes, lanes_of
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant
from samebytes.lowering.emit.indices import Index, known, value_of
from samebytes.lowering.emit.regions import expect_types, types_of
from samebytes.lowering.rules.rows import Row, Way, way
from samebytes.lowering.rules.vector.lane_bits import REPACKING, repacked
from samebytes.lowering.rules.vector.lane_positions import (
    Position,
    by_position,
    expect_shape,
    positions,
    projected,
)
from samebytes.lowering.rules.vector.short_vectors import (
    SHORT_EXTRACT,
    SHORT_INSERT,
    SHORT_SHUFFLE,
    position_of,
)
from samebytes.lowering.target.value_types import BOOL, INT, shape_of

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
    sizes = list(inner)
    if is_insertion:
        sizes[:0] = [1] * (len(outer) - len(inner))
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


def _of_lanes(moving: _Moving, emits: Sequence[str] = ()) -> Way:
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

    return way(rewrite, [*BY_LANES, *emits], "{op}-of-lanes")


_EXTRACT: Final = _of_lanes(_extract, _CHOOSING)
_INSERT: Final = _of_lanes(_insert, _CHOOSING)
_MASK: Final = _of_lanes(_mask, _MASKING)
_REARRANGEMENT: Final = OpType([VECTOR], [VECTOR_OF_ELEMENTS])
_SLICE: Final = ["offsets", "sizes", "strides"]

ROWS: Final = [
    Row("vector.from_elements", OpType([Many(ELEMENT)], [VECTOR]), _of_lanes(_in_order)),
    Row("vector.to_elements", OpType([VECTOR], [Many(ELEMENT)]), _of_lanes(_in_order)),
    Row("vector.shape_cast", _REARRANGEMENT, _of_lanes(_in_order)),
    Row("vector.broadcast", OpType([NUMBER], [VECTOR]), _of_lanes(_broadcast)),
    Row("vector.splat", OpType([NUMBER], [VECTOR]), _of_lanes(_broadcast)),
    Row("vector.step", OpType([], [VECTOR]), _of_lanes(_step, ["spv.Constant"])),
    Row("vector.create_mask", OpType([Many(INDEX)], [VECTOR]), _MASK),
    Row("vector.constant_mask", OpType([], [VECTOR]), _MASK, attributes=["mask_dim_sizes"]),
    Row(
        "vector.extract",
        OpType([VECTOR, Many(INDEX)], [NUMBER]),
        SHORT_EXTRACT,
        _EXTRACT,
        attributes=["static_position"],
    ),
    Row(
        "vector.insert",
        OpType([NUMBER, SAME_VECTOR, Many(INDEX)], [SAME_VECTOR]),
        SHORT_INSERT,
        _INSERT,
        attributes=["static_position"],
    ),
    Row(
        "vector.extractelement",
        OpType([VECTOR, Many(SCALAR_INTEGER)], [ELEMENT]),
        SHORT_EXTRACT,
        _EXTRACT,
    ),
    Row(
        "vector.insertelement",
        OpType([ELEMENT, SAME_VECTOR, Many(SCALAR_INTEGER)], [SAME_VECTOR]),
        SHORT_INSERT,
        _INSERT,
    ),
    Row(
        "vector.shuffle",
        OpType([VECTOR_OF_ELEMENTS, VECTOR_OF_ELEMENTS], [VECTOR_OF_ELEMENTS]),
        SHORT_SHUFFLE,
        _of_lanes(_shuffle),
        attributes=["mask"],
    ),
    Row("vector.transpose", _REARRANGEMENT, _of_lanes(_transpose), attributes=["permutation"]),
    Row(
        "vector.interleave",
        OpType([SAME_VECTOR, SAME_VECTOR], [VECTOR_OF_ELEMENTS]),
        _of_lanes(_interleave),
    ),
    Row(
        "vector.deinterleave",
        OpType([VECTOR_OF_ELEMENTS], [SAME_VECTOR, SAME_VECTOR]),
        _of_lanes(_deinterleave),
    ),
    Row(
        "vector.extract_strided_slice", _REARRANGEMENT, _of_lanes(_extract_slice), attributes=_SLICE
    ),
    Row(
        "vector.insert_strided_slice",
        OpType([VECTOR_OF_ELEMENTS, SAME_VECTOR], [SAME_VECTOR]),
        _of_lanes(_insert_slice),
        attributes=_SLICE,
    ),
    Row("vector.bitcast", OpType([VECTOR], [VECTOR]), _of_lanes(repacked, REPACKING)),
]
