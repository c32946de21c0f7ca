"""What a memref becomes: an array of elements, an offset, sizes and strides.

`lowering.buffer` is some memory, and `lowering.array` that memory as elements of one type. The
storage class and the element are in the types of their results.
A view is a compound of the rest. Where control flow chooses an array, it has no buffer yet.
"""

from math import prod
from typing import Final, final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import (
    MemRefType,
    element_size,
    is_workgroup_space,
    memory_space,
    parse_memref,
    strides_of,
)
from samebytes.legalize import Builder, DeclinedError, KnockOnError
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
from samebytes.lowering.target.value_types import array_type, held_by, is_view, view_type

BUFFER: Final = "lowering.buffer"
ARRAY: Final = "lowering.array"
UNDECIDED: Final = "Generic"  # The storage class of an array that control flow chooses.
MAKING_A_VIEW: Final = [BUNDLE, *ARITHMETIC]
ALLOCATING: Final = [*MAKING_A_VIEW, BUFFER, ARRAY]

# Memory spaces, by the word or number that ends them: the default and global memory, and those of
# one thread. MLIR's targets disagree on other numbers.
_GLOBAL_SPACES: Final = ("", "0", "1", "global", "StorageBuffer", "CrossWorkgroup")
_PRIVATE_SPACES: Final = ("5", "6", "private", "Function", "Private")
_MOST_PRIVATE_BYTES: Final = 1 << 24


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
        checked(_reach(self.offset, self.sizes, self.strides))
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


def storage_of_array(array: Value) -> str:
    is_known = array.definer is not None and array.definer.signature.name == ARRAY
    return storage_of(array.definer.operands[0]) if array.definer and is_known else UNDECIDED


def _reach(offset: Index, sizes: list[Index], strides: list[Index]) -> int:
    """The last element that a view is known to hold."""
    steps = [
        (size - 1) * stride
        for size, stride in zip(sizes, strides, strict=True)
        if isinstance(size, int) and isinstance(stride, int) and size > 0 and stride > 0
    ]
    return sum(steps) + (offset if isinstance(offset, int) else 0)


def unpack(value: Value) -> View:
    if value.definer is None or value.definer.signature.name != BUNDLE or not is_view(value.type):
        raise KnockOnError("the memref that it uses could not be lowered")
    start, offset, *indices = [known(each) for each in value.definer.operands[1:]]
    rank = len(indices) // 2
    view = View(value.definer.operands[0], offset, indices[:rank], indices[rank:])
    view.start, view.packed = start, value
    return view


def storage_of(buffer: Value) -> str:
    return held_by(buffer.type)


def element_of(chain: Operation) -> str:
    """Of the array that an access chain points into, as the input states it: it may be `index`."""
    return held_by(chain.operands[0].type)


def element_in(view: Value) -> str:
    """As the input states it."""
    return memref(held_by(view.type)).element


def identity(buffer: Operation) -> object:
    return buffer.signature if "global = " in buffer.signature.properties else buffer


def buffer_of(chain: Operation | None) -> Operation | None:
    """The `lowering.buffer` that an access chain points into."""
    array = chain.operands[0].definer if chain and chain.operands else None
    buffer = array.operands[0].definer if array and array.operands else None
    return buffer if buffer and buffer.signature.name == BUFFER else None


def memref(type: str) -> MemRefType:
    parsed = parse_memref(type)
    if parsed is None or "*" in parsed.element:
        raise DeclinedError(f"it needs a memref of known rank, not {type}")
    return parsed


def stated_sizes(type: str) -> list[int | None]:
    """None stands for `?`."""
    parsed = parse_memref(type)
    return list(parsed.extents) if parsed else []


def stated_layout(type: str) -> list[int | None] | None:
    """The offset and then the strides, unless it is row-major."""
    layout = memref(type).layout
    if not layout:
        return None
    stated, *others = strides_of(layout) or [[]]
    if others or not stated:
        raise DeclinedError(f"a layout must be strided, unlike {layout}")
    if len(stated) != 1 + len(stated_sizes(type)):
        raise DeclinedError(f"{type} needs one stride for each dimension")
    return stated


def least_bytes(type: str) -> int:
    """How long a storage buffer of this type is known to be."""
    sizes = [1 if each is None else each for each in stated_sizes(type)]
    count, layout = prod(sizes), stated_layout(type)
    if layout and count:
        count = 1 + _reach(layout[0] or 0, [*sizes], [each or 0 for each in layout[1:]])
    return count * (element_size(memref(type).element.replace("index", "i32")) or 1)


def row_major(builder: Builder, array: Value, offset: Index, sizes: list[Index]) -> View:
    strides: list[Index] = [1]
    for size in sizes[:0:-1]:
        strides.append(multiply(builder, strides[-1], size))
    return View(array, offset, sizes, strides[::-1] if sizes else [])


def new_buffer(
    builder: Builder, type: str, storage: str, origin: str = "", contents: Value | None = None
) -> Value:
    """`origin` is an entry such as `binding = 0`. Buffers of the same `global` are one."""
    size = memref(type).size()
    if storage != "StorageBuffer" and not size:
        raise DeclinedError(f"it needs a static, row-major memref that is not empty, unlike {type}")
    if least_bytes(type) >> 32:
        raise DeclinedError(f"a 32-bit index cannot address {type}")
    if storage == "Function" and (size or 0) > _MOST_PRIVATE_BYTES:
        raise DeclinedError(f"no device gives a thread {size:,} bytes of its own")
    entries = [f"bytes = {size or 0}", *[origin] * bool(origin)]
    buffer = builder.value(
        BUFFER, [contents] if contents else [], f"!{BUFFER}<{storage}>", f"{{{', '.join(entries)}}}"
    )
    return array_of(builder, buffer, type)


def array_of(builder: Builder, buffer: Value, type: str) -> Value:
    element = memref(type).element
    if element_size(element) is None:
        raise DeclinedError(f"Vulkan has no type for {element}")
    return builder.value(ARRAY, [buffer], array_type(element))


def whole_view(
    builder: Builder, type: str, storage: str, origin: str = "", contents: Value | None = None
) -> Value:
    array = new_buffer(builder, type, storage, origin, contents)
    return row_major(builder, array, 0, [each or 0 for each in stated_sizes(type)]).pack(
        builder, type
    )


def is_shared(type: str) -> bool:
    return is_workgroup_space(memref(type).space)


def is_global(type: str) -> bool:
    return memory_space(memref(type).space) in _GLOBAL_SPACES


def local_storage(type: str) -> str:
    """No memref can leave a thread, so what it allocates in global memory is its own too."""
    if is_shared(type):
        return "Workgroup"
    if not is_global(type) and memory_space(memref(type).space) not in _PRIVATE_SPACES:
        raise DeclinedError(f"the memory space of {type} is unknown")
    return "Function"
