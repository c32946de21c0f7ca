"""Ops whose results are their operands' elements in other places."""

from math import prod

from samebytes.ir.attributes import integer, integers
from samebytes.ir.core import Value
from samebytes.races.terms import ZERO, Term, apply, constant, sum_of
from samebytes.triton.ttgir.ops import CONVERSIONS, name_of, shape_of

Index = tuple[Term, ...]

_ONE = constant(1)


def source_of(value: Value, index: Index) -> tuple[Value, Index] | None:
    """Where its element at `index` came from."""
    op = value.definer
    if op is None or not op.operands:
        return None
    name, source = name_of(op), op.operands[0]
    shape = shape_of(source.type)
    if name in CONVERSIONS:
        return source, index
    if name in ("ttg.local_alloc", "ttg.local_load") and "mutable" not in value.type + source.type:
        return source, index
    if name in ("tt.splat", "tt.unsplat"):
        return source, (ZERO,) * len(shape)
    if name == "tt.broadcast":
        return source, tuple(ZERO if n == 1 else e for n, e in zip(shape, index, strict=True))
    if name == "tt.expand_dims":
        axis = integer(op.signature, "axis")
        return source, index[:axis] + index[axis + 1 :]
    if name == "tt.trans":
        order = integers(op.signature, "order")
        return source, tuple(index[order.index(axis)] for axis in range(len(order)))
    if name == "tt.split":
        return source, (*index, _ONE if op.results.index(value) else ZERO)
    if name == "tt.reshape" and op.signature.attribute("allow_reorder") is None:
        return source, _reshaped(index, shape_of(value.type), shape)
    return None


def flattened(index: Index, shape: tuple[int, ...]) -> Term:
    steps = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    parts = zip(index, steps, shape, strict=True)
    return sum_of([apply("mul", each, step) for each, step, extent in parts if extent > 1])


def _reshaped(index: Index, shape: tuple[int, ...], other: tuple[int, ...]) -> Index:
    """Extents are powers of two, so each axis of `other` is made of bits of some of `shape`."""
    result = []
    for axis, extent in enumerate(other):
        low, parts = prod(other[axis + 1 :]), []
        for own, each in enumerate(index):
            step = prod(shape[own + 1 :])
            start, end = max(low, step), min(low * extent, step * shape[own])
            if start < end:
                part = each if start == step else apply("floordiv", each, start // step)
                if end < step * shape[own]:
                    part = apply("floormod", part, end // start)
                parts.append(apply("mul", part, start // low))
        result.append(sum_of(parts))
    return tuple(result)
