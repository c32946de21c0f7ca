"""Loads and stores of vectors, a lane at a time. One that is masked off touches no memory."""

from functools import partial
from typing import Final, final

from samebytes.ir import attributes, syntax
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count, like
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import INDEX, MEMREF, NUMBER, VECTOR
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.combining import folded
from samebytes.lowering.emit.compounds import BY_LANES, from_lanes, lanes_of
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant, truth_of
from samebytes.lowering.emit.element_access import READING, WRITING, read, write
from samebytes.lowering.emit.indices import Index, add, known, multiply, value_of
from samebytes.lowering.emit.regions import SELECTING, expect_types, only_if, types_of
from samebytes.lowering.emit.sanitizer import CHECKING
from samebytes.lowering.emit.strided_views import element_in, unpack
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.rules.vector.lane_positions import (
    by_position,
    expect_shape,
    positions,
    projected,
)
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT, shape_of

EMITS: Final = [
    *(*READING, *WRITING, *BY_LANES, *SELECTING, *CONSTANTS),
    *("spv.SLessThan", "spv.LogicalAnd", "spv.Select", "arith.index_cast"),
]


@final
class _Transfer:
    """Where each element of the memref that a vector of `type` covers is, and when it is touched.
    `rest` are the operands after the indices."""

    def __init__(
        self, context: Context, builder: Builder, op: Operation, operands: list[Value], type: str
    ) -> None:
        self._sanitizer = context.sanitizer
        self._builder = builder
        self._op = op
        self.view = unpack(operands[0])
        self.stated = element_in(operands[0])
        self.held = builder.convert(self.stated)
        rank, shape, inner = len(self.view.sizes), shape_of(type), shape_of(self.held)
        self._shape = shape[: len(shape) - len(inner)]
        if element(self.held) != element(type) or self._shape + inner != shape:
            raise DeclinedError(f"Vulkan cannot access {self.held} as {type}")
        expect_types(types_of(operands[1 : 1 + rank]), [INT] * rank)
        self._indices = [known(each) for each in operands[1 : 1 + rank]]
        self.rest = operands[1 + rank :]
        self.places: list[Index] = []
        self._steps: dict[int, dict[int, int]] = {}  # Along each axis, for lanes that may not wrap.
        self.conditions: list[Value | None] = []

    def take(self, count: int) -> list[Value]:
        """The next operands."""
        if len(self.rest) < count:
            raise DeclinedError("it has too few operands")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def locate(self, name: str, outer_mask: Value | None) -> None:
        if name in ("gather", "scatter"):
            offsets, mask = self.take(2)
            expect_shape(offsets.type, self._shape)
            lanes = lanes_of(self._builder, offsets)
            self._along_the_last_axis([self._index(each) for each in lanes], mask, outer_mask)
        elif name in ("expandload", "compressstore"):
            (mask,) = self.take(1)
            self._along_the_last_axis(self._counts_before(mask), mask, outer_mask)
        elif name.startswith("transfer"):
            self._permuted([*self.take(len(self.rest[:1])), *([outer_mask] if outer_mask else [])])
        else:
            rank = len(self._indices)
            self._along(list(range(rank - len(self._shape), rank)))
            self._steps[0] = {}
            self._restrict(self._mask_lanes(self.take(1)[0]) if "masked" in name else [])

    def _along(self, axes: list[int]) -> None:
        """Each dimension of the vector runs along one of the memref's, or if negative stays put."""
        builder = self._builder
        first = self.view.place(builder, self._indices)
        strides = [self.view.strides[axis] if axis >= 0 else 0 for axis in axes]
        for at in positions(self._shape):
            offset: Index = 0
            for n, stride in zip(at, strides, strict=True):
                offset = add(builder, offset, multiply(builder, n, stride))
            self.places.append(add(builder, first, offset))
            self.conditions.append(None)

    def _along_the_last_axis(self, steps: list[Index], mask: Value, other: Value | None) -> None:
        builder = self._builder
        first, stride = self.view.place(builder, self._indices), [1, *self.view.strides][-1]
        self.places = [add(builder, first, multiply(builder, each, stride)) for each in steps]
        self.conditions = list(self._mask_lanes(mask))
        self._restrict(self._mask_lanes(other) if other else [])

    def _permuted(self, masks: list[Value]) -> None:
        """A mask has the memref's order of dimensions, and none that is broadcast."""
        builder, signature, shape = self._builder, self._op.signature, self._shape
        affine = attributes.affine_map(signature, "permutation_map")
        axes = affine.projection()
        used = sorted([n for n, axis in enumerate(axes) if axis >= 0], key=lambda n: axes[n])
        fits = affine.inputs == len(self._indices) and len(axes) == len(shape)
        if not fits or any(
            a < 0 and b for a, b in zip(axes, affine.evaluate([1] * affine.inputs), strict=True)
        ):
            raise DeclinedError(
                "its permutation_map must give a dimension or 0 for each of its own"
            )
        self._along(axes)
        self._steps = {n: dict(zip(axes, at, strict=True)) for n, at in enumerate(positions(shape))}
        in_bounds = syntax.split_list(signature.attribute("in_bounds") or "[]")
        for dimension in [n for n in used if in_bounds[n : n + 1] != ["true"]]:
            tests = [self._is_within(axes[dimension], n) for n in range(shape[dimension])]
            self._restrict([tests[at[dimension]] for at in positions(shape)])
        for mask in masks:
            expect_types([element(mask.type)], [BOOL])
            if used:
                expect_shape(mask.type, projected(shape, used))
            lanes = by_position(builder, mask)
            first = next(iter(lanes.values()))
            self._restrict(
                [lanes[projected(at, used)] if used else first for at in positions(shape)]
            )

    def _is_within(self, axis: int, step: int) -> Value:
        builder = self._builder
        index, size = add(builder, self._indices[axis], step), self.view.sizes[axis]
        if isinstance(index, int) and isinstance(size, int):
            return scalar_constant(builder, str(int(index < size)), BOOL)
        return builder.value("spv.SLessThan", [value_of(builder, n) for n in (index, size)], BOOL)

    def _restrict(self, tests: list[Value]) -> None:
        for number, test in enumerate(tests):
            old = self.conditions[number]
            if old is None or truth_of(old) or truth_of(test) is False:
                self.conditions[number] = test
            elif truth_of(old) is None and truth_of(test) is None:
                self.conditions[number] = folded(self._builder, "spv.LogicalAnd", [old, test])

    def _mask_lanes(self, mask: Value) -> list[Value]:
        expect_types([element(mask.type)], [BOOL])
        expect_shape(mask.type, self._shape)
        return lanes_of(self._builder, mask)

    def _counts_before(self, mask: Value) -> list[Index]:
        builder = self._builder
        counts: list[Index] = [0]
        for lane in self._mask_lanes(mask)[:-1]:
            step: Index = 1 if truth_of(lane) else 0
            if truth_of(lane) is None:
                step = builder.value(
                    "spv.Select", [lane, *[value_of(builder, n) for n in (1, 0)]], INT
                )
            counts.append(add(builder, counts[-1], step))
        return counts

    def _index(self, lane: Value) -> Index:
        return (
            known(lane)
            if lane.type == INT
            else self._builder.value("arith.index_cast", [lane], INT)
        )

    def elements_of(self, vector: Value) -> list[Value]:
        if vector.type == self.held:
            return [vector] * len(self.places)
        expect_types([like(vector.type, element(self.held))], [vector.type])
        expect_shape(vector.type, self._shape + shape_of(self.held))
        lanes, count = lanes_of(self._builder, vector), element_count(self.held)
        starts = range(0, len(lanes), count)
        return [from_lanes(self._builder, lanes[n : n + count], self.held) for n in starts]

    def finish(self) -> None:
        if self.rest:
            raise DeclinedError("it has too many operands")

    def read(self, lane: int, builder: Builder) -> list[Value]:
        return [read(builder, self.view.array, self._checked(lane, builder), self.stated)]

    def write(self, lane: int, value: Value, builder: Builder) -> list[Value]:
        write(builder, self.view.array, self._checked(lane, builder), value, self.stated)
        return []

    def _checked(self, lane: int, builder: Builder) -> Index:
        """Its place."""
        if not self._sanitizer.is_on or lane not in self._steps:
            return self._sanitizer.run(builder, self._op, self.view, self.places[lane], 1)
        steps = self._steps[lane]
        indices = [add(builder, index, steps.get(n, 0)) for n, index in enumerate(self._indices)]
        return self._sanitizer.element(builder, self._op, self.view, indices)


def load(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    mask: Value | None = None,
) -> list[Value]:
    name, type = op.signature.name.removeprefix("vector."), builder.result_types()[0]
    transfer = _Transfer(context, builder, op, operands, type)
    padding = transfer.take(1) if name == "transfer_read" else []
    transfer.locate(name, mask)
    fillers = padding if name in ("load", "transfer_read") else transfer.take(1)
    others = [part for each in fillers for part in transfer.elements_of(each)]
    transfer.finish()
    parts = [
        only_if(builder, holds, partial(transfer.read, n), others[n : n + 1])[0]
        for n, holds in enumerate(transfer.conditions)
    ]
    if transfer.held == type:
        return parts
    return [from_lanes(builder, [lane for each in parts for lane in lanes_of(builder, each)], type)]


def store(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    mask: Value | None = None,
) -> list[Value]:
    name = op.signature.name.removeprefix("vector.")
    comes_first = name in ("store", "transfer_write")
    value, others = (operands[0], operands[1:]) if comes_first else (operands[-1], operands[:-1])
    transfer = _Transfer(context, builder, op, others, value.type)
    transfer.locate(name, mask)
    transfer.finish()
    parts = transfer.elements_of(value)
    for n, (holds, part) in enumerate(zip(transfer.conditions, parts, strict=True)):
        only_if(builder, holds, partial(transfer.write, n, part), [])
    return []


_LOAD: Final = way_in_context(load, EMITS, "vector-{op}", if_sanitized=CHECKING)
_STORE: Final = way_in_context(store, EMITS, "vector-{op}", if_sanitized=CHECKING)
_READ: Final = OpType([MEMREF, Many(NUMBER)], [VECTOR])
_MASKED_WRITE: Final = OpType([MEMREF, NUMBER, Many(NUMBER)], [])
_OF_A_TRANSFER: Final = ["permutation_map", "in_bounds"]

ROWS: Final = [
    Row("vector.load", OpType([MEMREF, Many(INDEX)], [VECTOR]), _LOAD),
    Row("vector.transfer_read", _READ, _LOAD, attributes=_OF_A_TRANSFER),
    Row("vector.maskedload", _READ, _LOAD, size=7),
    Row("vector.gather", _READ, _LOAD, size=7),
    Row("vector.expandload", _READ, _LOAD, size=7),
    Row("vector.store", OpType([VECTOR, MEMREF, Many(INDEX)], []), _STORE),
    Row(
        "vector.transfer_write",
        OpType([VECTOR, MEMREF, Many(NUMBER)], []),
        _STORE,
        attributes=_OF_A_TRANSFER,
    ),
    Row("vector.maskedstore", _MASKED_WRITE, _STORE, size=7),
    Row("vector.scatter", _MASKED_WRITE, _STORE, size=7),
    Row("vector.compressstore", _MASKED_WRITE, _STORE, size=7),
]
