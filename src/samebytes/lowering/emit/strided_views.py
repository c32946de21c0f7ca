"""What a memref becomes: a compound of an array, an offset, sizes and strides."""

from typing import Final, final

from samebytes.ir.core import Value
from samebytes.legalize import Builder, DeclinedError, KnockOnError
from samebytes.lowering.emit.bounds import UNLIMITED, Bounds, full_bounds
from samebytes.lowering.emit.buffers import ARRAY, BUFFER, Origin, new_buffer
from samebytes.lowering.emit.compounds import BUNDLE
from samebytes.lowering.emit.indices import (
    ARITHMETIC,
    Index,
    add,
    checked,
    if_less,
    known,
    multiply,
    value_of,
)
from samebytes.lowering.target.memref_types import last_element, ranked_memref, static_sizes
from samebytes.lowering.target.value_types import has_bounds, held_by, is_view

MAKING_A_VIEW: Final = [BUNDLE, *ARITHMETIC]
ALLOCATING: Final = [*MAKING_A_VIEW, BUFFER, ARRAY]


@final
class View:
    """`start` is the element from which `memref.reinterpret_cast` counts. Only under `run` does an
    unpacked one have `bounds`. One that is packed without any is all of its memory."""

    def __init__(
        self, array: Value, offset: Index, sizes: list[Index], strides: list[Index]
    ) -> None:
        self.array = array
        self.start: Index = 0
        self.bounds: Bounds | None = None
        self.offset = offset
        self.sizes = sizes
        self.strides = strides

    def pack(self, builder: Builder, type: str) -> Value:
        """As a memref of that type."""
        checked(last_element(self.offset, self.sizes, self.strides))
        packed, parts = builder.convert(type), [self.start, self.offset, *self.sizes, *self.strides]
        if has_bounds(packed):
            bounds = self.bounds or self._whole_bounds(builder)
            parts += [bounds.end, *bounds.firsts, *bounds.counts]
        return builder.value(BUNDLE, [self.array, *[value_of(builder, n) for n in parts]], packed)

    def _whole_bounds(self, builder: Builder) -> Bounds:
        if not self.sizes:  # It may be the base of a memref whose size is not known.
            return full_bounds(UNLIMITED, [])
        lowest, span = self.extent(builder)
        end = add(builder, lowest, span)
        return full_bounds(UNLIMITED if end == 1 << 31 else end, self.sizes)

    def extent(self, builder: Builder) -> tuple[Index, Index]:
        """The lowest place of its elements, and how far they reach from there."""
        lowest: Index = self.offset
        span: Index = 1
        for size, stride in zip(self.sizes, self.strides, strict=True):
            last, backwards = add(builder, size, -1), if_less(builder, stride, 0, stride, 0)
            lowest = add(builder, lowest, multiply(builder, last, backwards))
            length = add(builder, stride, multiply(builder, backwards, -2))
            span = add(builder, span, multiply(builder, last, length))
        return lowest, span

    def place(self, builder: Builder, indices: list[Index]) -> Index:
        """Which element of the array these indices name."""
        if len(indices) != len(self.strides):
            raise DeclinedError(f"it needs {len(self.strides)} indices")
        place = self.offset
        for index, stride in zip(indices, self.strides, strict=True):
            place = add(builder, place, multiply(builder, index, stride))
        return place

    def buffer(self) -> Value:
        if self.array.definer is None or self.array.definer.signature.name != ARRAY:
            raise DeclinedError("it needs a memref that control flow has not chosen")
        return self.array.definer.operands[0]


def unpack(value: Value) -> View:
    if value.definer is None or value.definer.signature.name != BUNDLE or not is_view(value.type):
        raise KnockOnError("the memref that it uses could not be lowered")
    start, offset, *indices = [known(each) for each in value.definer.operands[1:]]
    bounds = None
    if has_bounds(value.type):
        own = len(indices) // 2
        end, *ranges = indices[own:]
        indices, bounds = indices[:own], Bounds(end, ranges[: own // 2], ranges[own // 2 :])
    rank = len(indices) // 2
    view = View(value.definer.operands[0], offset, indices[:rank], indices[rank:])
    view.start, view.bounds = start, bounds
    return view


def element_in(view: Value) -> str:
    """As the input states it."""
    return ranked_memref(held_by(view.type)).element


def row_major(builder: Builder, array: Value, offset: Index, sizes: list[Index]) -> View:
    strides: list[Index] = [1]
    for size in sizes[:0:-1]:
        strides.append(multiply(builder, strides[-1], size))
    return View(array, offset, sizes, strides[::-1] if sizes else [])


def whole_view(
    builder: Builder,
    type: str,
    storage: str,
    origin: Origin | None = None,
    contents: Value | None = None,
) -> Value:
    array = new_buffer(builder, type, storage, origin, contents)
    sizes: list[Index] = [each or 0 for each in static_sizes(type)]
    return row_major(builder, array, 0, sizes).pack(builder, type)
