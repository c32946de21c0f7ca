"""What a memref becomes: a compound of an array, an offset, sizes and strides."""

from typing import Final, final

from samebytes.ir.core import Value
from samebytes.legalize import Builder, DeclinedError, KnockOnError
from samebytes.lowering.emit.buffers import ARRAY, BUFFER, Origin, new_buffer
from samebytes.lowering.emit.compounds import BUNDLE
from samebytes.lowering.emit.indices import (
    ARITHMETIC,
    Index,
    add,
    checked,
    known,
    multiply,
    value_of,
)
from samebytes.lowering.target.memref_types import last_element, ranked_memref, static_sizes
from samebytes.lowering.target.value_types import held_by, is_view, view_type

MAKING_A_VIEW: Final = [BUNDLE, *ARITHMETIC]
ALLOCATING: Final = [*MAKING_A_VIEW, BUFFER, ARRAY]


@final
class View:
    """`start` is the element from which `memref.reinterpret_cast` counts. One that was just made
    by a `memref.subview` has its `cut`, and one that was unpacked has the value as `packed`."""

    def __init__(
        self, array: Value, offset: Index, sizes: list[Index], strides: list[Index]
    ) -> None:
        self.array = array
        self.start: Index = 0
        self.cut: Cut | None = None
        self.packed: Value | None = None
        self.offset = offset
        self.sizes = sizes
        self.strides = strides

    def pack(self, builder: Builder, type: str) -> Value:
        """As a memref of that type."""
        checked(last_element(self.offset, self.sizes, self.strides))
        indices = [
            value_of(builder, each)
            for each in [self.start, self.offset, *self.sizes, *self.strides]
        ]
        return builder.value(BUNDLE, [self.array, *indices], view_type(type))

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


@final
class Cut:
    """How a subview lies in its `source`, whose axes `kept` are its own."""

    def __init__(
        self, source: View, offsets: list[Index], steps: list[Index], kept: list[int]
    ) -> None:
        self.source = source
        self._offsets = offsets
        self._steps = steps
        self._kept = kept

    def in_source(self, builder: Builder, indices: list[Index]) -> list[Index]:
        found = list(self._offsets)
        for axis, index in zip(self._kept, indices, strict=True):
            found[axis] = add(builder, found[axis], multiply(builder, index, self._steps[axis]))
        return found


def unpack(value: Value) -> View:
    if value.definer is None or value.definer.signature.name != BUNDLE or not is_view(value.type):
        raise KnockOnError("the memref that it uses could not be lowered")
    start, offset, *indices = [known(each) for each in value.definer.operands[1:]]
    rank = len(indices) // 2
    view = View(value.definer.operands[0], offset, indices[:rank], indices[rank:])
    view.start, view.packed = start, value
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
