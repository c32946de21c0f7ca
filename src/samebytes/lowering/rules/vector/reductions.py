"""Ops that combine lanes. Each adds its terms to the accumulator in the order of their
positions."""

import math
from collections.abc import Callable
from typing import Final, TypeAlias, final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.compounds import BY_LANES, from_lanes
from samebytes.lowering.emit.formulas import constant
from samebytes.lowering.emit.regions import expect_types
from samebytes.lowering.rules.common_ways import COMBINING, combining_kind
from samebytes.lowering.rules.vector.lane_positions import (
    Position,
    by_position,
    expect_shape,
    positions,
    projected,
)
from samebytes.lowering.target.value_types import BOOL, is_float, shape_of, width

Maskable: TypeAlias = Callable[[Builder, Operation, list[Value], Value | None], list[Value]]

EMITS: Final = [
    *(*BY_LANES, *COMBINING),
    *("math.fma", "arith.select", "arith.constant", "arith.extf", "arith.extsi"),
]

_LOOSELY: Final = "{fastmath = #arith.fastmath<reassoc,contract>}"
_NEUTRAL_FLOATS: Final = {
    "addf": -0.0,
    "mulf": 1.0,
    "minnumf": math.nan,
    "maxnumf": math.nan,
    "minimumf": math.inf,
    "maximumf": -math.inf,
}


def neutral(builder: Builder, kind: str, type: str) -> Value:
    """What changes nothing that it is combined with."""
    if kind in _NEUTRAL_FLOATS:
        return constant(builder, _NEUTRAL_FLOATS[kind], type)
    least = -(1 << width(type) - 1)
    integers = {"muli": 1, "andi": -1, "minui": -1, "maxsi": least, "minsi": ~least}
    return constant(builder, integers.get(kind, 0), type)


@final
class _Totals:
    """The lanes of the result. `mask` has the shape of all the terms, which is `space`."""

    def __init__(
        self,
        builder: Builder,
        op: Operation,
        start: list[Value],
        space: Position,
        mask: Value | None,
    ) -> None:
        self._builder = builder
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
            term = builder.value(product, factors) if len(factors) == 2 else factors[0]
            new = builder.value(f"arith.{self._kind}", [old, term]) if old else term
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


def _reduction(
    builder: Builder, op: Operation, operands: list[Value], mask: Value | None
) -> list[Value]:
    space, kept = shape_of(operands[0].type), list[int]()
    if op.signature.name == "vector.multi_reduction":
        reduced = attributes.integers(op.signature, "reduction_dims")
        kept = [axis for axis in range(len(space)) if axis not in reduced]
    expect_shape(builder.result_types()[0], projected(space, kept))
    totals = _Totals(builder, op, operands[1:], space, mask)
    for at, lane in totals.widened(operands[0]).items():
        totals.add(projected(at, kept), at, [lane])
    return totals.result()


def _products(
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
    totals = _Totals(builder, op, operands[2:], space, mask)
    left, right = totals.widened(operands[0]), totals.widened(operands[1])
    for at in positions(space):
        factors = [left[projected(at, axes[0])], right[projected(at, axes[1])]]
        totals.add(projected(at, axes[2]), at, factors)
    return totals.result()


def contraction_axes(op: Operation) -> list[list[int]]:
    maps = attributes.affine_maps(op.signature, "indexing_maps")
    if len(maps) != 3:
        raise attributes.misspelled("indexing_maps", op.signature.attribute("indexing_maps"))
    return [each.projection() for each in maps]


def _contract(
    builder: Builder, op: Operation, operands: list[Value], mask: Value | None
) -> list[Value]:
    return _products(builder, op, operands, contraction_axes(op), mask)


def _outer(
    builder: Builder, op: Operation, operands: list[Value], mask: Value | None
) -> list[Value]:
    axes = [[0], [1], [0, 1]] if shape_of(operands[1].type) else [[0], [], [0]]
    return _products(builder, op, operands, axes, mask)


def _scan(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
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
        totals[place] = builder.value(name, [old, lane]) if old else lane
        lanes.append(old if old and not is_inclusive else totals[place])
        last[place] = lanes[-1]
    return [
        from_lanes(builder, lanes, source.type),
        from_lanes(builder, list(last.values()), initial.type),
    ]


MASKABLE: Final[dict[str, Maskable]] = {
    "reduction": _reduction,
    "multi_reduction": _reduction,
    "contract": _contract,
    "outerproduct": _outer,
}


def _unmasked(name: str, maskable: Maskable) -> Rule:
    def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        return maskable(builder, op, operands, None)

    return Rule(name, f"vector.{name}", EMITS, rewrite)


def rules() -> list[Rule]:
    unmasked = [_unmasked(name, maskable) for name, maskable in MASKABLE.items()]
    return [*unmasked, Rule("scan", "vector.scan", EMITS, _scan)]
