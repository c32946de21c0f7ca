"""Ops that combine lanes. Each adds its terms to the accumulator in the order of their
positions."""

from functools import partial
from typing import Final, final

from samebytes.ir import attributes, properties
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import (
    ELEMENT,
    NUMBER,
    SAME_VECTOR,
    VECTOR,
    VECTOR_OF_ELEMENTS,
)
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.combining import COMBINING, combining_kind, neutral
from samebytes.lowering.emit.compounds import BY_LANES, from_lanes
from samebytes.lowering.emit.index_overflow import COMBINATION_FITS
from samebytes.lowering.emit.regions import expect_types, only_if
from samebytes.lowering.emit.sanitizer import CHECKING_INDICES
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.rules.vector.lane_positions import (
    Position,
    by_position,
    expect_shape,
    positions,
    projected,
)
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, is_float, shape_of, width

EMITS: Final = [
    *(*BY_LANES, *COMBINING),
    *("math.fma", "arith.select", "arith.constant", "arith.extf", "arith.extsi"),
]

_LOOSELY: Final = properties.fastmath("reassoc", "contract")


def _combined(
    context: Context,
    builder: Builder,
    op: Operation,
    name: str,
    pair: list[Value],
    is_taken: Value | None = None,
) -> Value:
    """Two lanes of `op`, by the `arith` op of that name. A lane that is masked off may overflow."""

    def test(inside: Builder) -> list[Value]:
        context.sanitizer.arithmetic(inside, op, COMBINATION_FITS[name], pair)
        return []

    if (
        context.sanitizer.is_on
        and name in COMBINATION_FITS
        and element(op.signature.result_types[0]) == "index"
    ):
        only_if(builder, is_taken, test, [])
    return builder.value(name, pair)


@final
class _Totals:
    """The lanes of the result. `mask` has the shape of all the terms, which is `space`."""

    def __init__(
        self,
        context: Context,
        builder: Builder,
        op: Operation,
        start: list[Value],
        space: Position,
        mask: Value | None,
    ) -> None:
        self._builder = builder
        self._combined = partial(_combined, context, builder, op)
        self._type = builder.result_types()[0]
        self._scalar = element(self._type)
        self._kind = combining_kind(op, self._type)
        # MLIR promises that an outer product is fused, and leaves a contraction open.
        self._fusing = _LOOSELY if op.signature.name == "vector.contract" else ""
        expect_types([each.type for each in start], [self._type][: len(start)])
        self._totals = by_position(builder, start[0]) if start else {}
        if mask is not None:
            expect_types([element(mask.type)], [BOOL])
            expect_shape(mask.type, space)
        self._mask = by_position(builder, mask) if mask else {}

    def add(self, place: Position, at: Position, factors: list[Value]) -> None:
        """The term at `at`, which is one factor or the product of two."""
        builder, old = self._builder, self._totals.get(place)
        if len(factors) == 2 and old and self._kind == "addf":
            new = builder.value("math.fma", [*factors, old], self._scalar, self._fusing)
        else:
            product = "arith.mulf" if is_float(self._scalar) else "arith.muli"
            term = (
                self._combined(product, factors, self._mask.get(at))
                if len(factors) == 2
                else factors[0]
            )
            new = (
                self._combined(f"arith.{self._kind}", [old, term], self._mask.get(at))
                if old
                else term
            )
        if self._mask:
            old = old or neutral(builder, self._kind, self._scalar)
            new = builder.value("arith.select", [self._mask[at], new, old], self._scalar)
        self._totals[place] = new

    def widened(self, vector: Value) -> dict[Position, Value]:
        """Its lanes, in the type of the result."""
        lanes, given = by_position(self._builder, vector), element(vector.type)
        if given == self._scalar:
            return lanes
        if is_float(given) != is_float(self._scalar) or width(given) >= width(self._scalar):
            raise DeclinedError(f"it cannot add {given} to {self._scalar}")
        name = "arith.extf" if is_float(given) else "arith.extsi"
        return {at: self._builder.value(name, [v], self._scalar) for at, v in lanes.items()}

    def result(self) -> list[Value]:
        lanes = [self._totals[at] for at in positions(shape_of(self._type))]
        return [from_lanes(self._builder, lanes, self._type)]


def reduce_lanes(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    mask: Value | None = None,
) -> list[Value]:
    space, kept = shape_of(operands[0].type), list[int]()
    if op.signature.name == "vector.multi_reduction":
        reduced = attributes.integers(op.signature, "reduction_dims")
        kept = [axis for axis in range(len(space)) if axis not in reduced]
    expect_shape(builder.result_types()[0], projected(space, kept))
    totals = _Totals(context, builder, op, operands[1:], space, mask)
    for at, lane in totals.widened(operands[0]).items():
        totals.add(projected(at, kept), at, [lane])
    return totals.result()


def _products(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    axes: list[list[int]],
    mask: Value | None,
) -> list[Value]:
    """`axes` say which dimensions of the whole the two factors and the result have."""
    types, sizes = [operands[0].type, operands[1].type, *builder.result_types()], dict[int, int]()
    for type, own in zip(types, axes, strict=True):
        sizes |= dict(zip(own, shape_of(type), strict=False))
    if sorted(sizes) != list(range(len(sizes))) or any(len({*own}) < len(own) for own in axes):
        raise DeclinedError("its maps must take each dimension once")
    space = tuple([sizes[axis] for axis in range(len(sizes))])
    for type, own in zip(types, axes, strict=True):
        expect_shape(type, [sizes.get(axis, 0) for axis in own])
    totals = _Totals(context, builder, op, operands[2:], space, mask)
    left, right = totals.widened(operands[0]), totals.widened(operands[1])
    for at in positions(space):
        factors = [left[projected(at, axes[0])], right[projected(at, axes[1])]]
        totals.add(projected(at, axes[2]), at, factors)
    return totals.result()


def _contraction_axes(op: Operation) -> list[list[int]]:
    maps = attributes.affine_maps(op.signature, "indexing_maps")
    if len(maps) != 3:
        raise attributes.misspelled("indexing_maps", op.signature.attribute("indexing_maps"))
    return [each.projection() for each in maps]


def contract(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    mask: Value | None = None,
) -> list[Value]:
    return _products(context, builder, op, operands, _contraction_axes(op), mask)


def outer_product(
    context: Context,
    builder: Builder,
    op: Operation,
    operands: list[Value],
    mask: Value | None = None,
) -> list[Value]:
    axes = [[0], [1], [0, 1]] if shape_of(operands[1].type) else [[0], [], [0]]
    return _products(context, builder, op, operands, axes, mask)


def _scan(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """As MLIR's own lowering has it, an inclusive scan does not use the initial value."""
    source, initial = operands
    shape, axis = shape_of(source.type), attributes.integer(op.signature, "reduction_dim")
    kept = [each for each in range(len(shape)) if each != axis]
    expect_types(builder.result_types(), [source.type, initial.type])
    expect_shape(initial.type, projected(shape, kept))
    name, is_inclusive = (
        f"arith.{combining_kind(op, source.type)}",
        op.signature.attribute("inclusive") == "true",
    )
    totals = {} if is_inclusive else by_position(builder, initial)
    lanes, last = list[Value](), dict[Position, Value]()
    for at, lane in by_position(builder, source).items():
        old = totals.get(place := projected(at, kept))
        totals[place] = _combined(context, builder, op, name, [old, lane]) if old else lane
        lanes.append(old if old and not is_inclusive else totals[place])
        last[place] = lanes[-1]
    return [
        from_lanes(builder, lanes, source.type),
        from_lanes(builder, list(last.values()), initial.type),
    ]


ROWS: Final = [
    Row(
        "vector.reduction",
        OpType([VECTOR, Many(ELEMENT)], [ELEMENT]),
        way_in_context(reduce_lanes, EMITS, if_sanitized=CHECKING_INDICES),
        attributes=["kind"],
        size=15,
    ),
    Row(
        "vector.multi_reduction",
        OpType([VECTOR, NUMBER], [NUMBER]),
        way_in_context(reduce_lanes, EMITS, if_sanitized=CHECKING_INDICES),
        attributes=["kind", "reduction_dims"],
    ),
    Row(
        "vector.contract",
        OpType([VECTOR, VECTOR, NUMBER], [NUMBER]),
        way_in_context(contract, EMITS, if_sanitized=CHECKING_INDICES),
        attributes=["kind", "indexing_maps", "iterator_types"],
    ),
    Row(
        "vector.outerproduct",
        OpType([VECTOR, NUMBER, Many(NUMBER)], [VECTOR]),
        way_in_context(outer_product, EMITS, if_sanitized=CHECKING_INDICES),
        attributes=["kind"],
    ),
    Row(
        "vector.scan",
        OpType([SAME_VECTOR, VECTOR_OF_ELEMENTS], [SAME_VECTOR, VECTOR_OF_ELEMENTS]),
        way_in_context(_scan, EMITS, if_sanitized=CHECKING_INDICES),
        attributes=["kind", "inclusive", "reduction_dim"],
    ),
]
