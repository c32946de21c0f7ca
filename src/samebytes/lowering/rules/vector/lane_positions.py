"""Where a lane is, in a vector of some shape."""

from collections.abc import Sequence
from itertools import product
from typing import TypeAlias

from samebytes.ir.core import Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.emit.compounds import lanes_of
from samebytes.lowering.target.value_types import shape_of

Position: TypeAlias = tuple[int, ...]


def positions(shape: Sequence[int]) -> list[Position]:
    """In the order of the lanes."""
    return list(product(*[range(each) for each in shape]))


def by_position(builder: Builder, vector: Value) -> dict[Position, Value]:
    return dict(zip(positions(shape_of(vector.type)), lanes_of(builder, vector), strict=True))


def projected(position: Position, axes: Sequence[int]) -> Position:
    return tuple([position[axis] for axis in axes])


def expect_shape(type: str, shape: Sequence[int]) -> None:
    if list(shape_of(type)) != list(shape):
        raise DeclinedError(f"it has {type} where the shape must be {list(shape)}")
