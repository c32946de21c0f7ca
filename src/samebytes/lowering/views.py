"""What a memref becomes: an array of elements, an offset, sizes and strides.

`lowering.buffer` is some memory, and `lowering.array` that memory as elements of one type.
`lowering.view` only holds the rest together for the rules that come later.
"""

import re
from itertools import takewhile
from typing import Final, final

from samebytes.ir.core import Value
from samebytes.ir.types import MemRefType, element_size, parse_memref
from samebytes.legalize import Builder, DeclinedError, KnockOnError
from samebytes.lowering.indices import ARITHMETIC, Index, add, known, multiply, value_of
from samebytes.lowering.types import VIEW
from samebytes.passes.shared_memory.kernels import is_workgroup_space

BUFFER: Final = "lowering.buffer"
ARRAY: Final = "lowering.array"
MAKING_A_VIEW: Final = ["lowering.view", *ARITHMETIC]

_STRIDED: Final = re.compile(r"strided<\[(.*)](?:, offset: (\S+))?>")


@final
class View:
    """`start` is the element from which `memref.reinterpret_cast` counts."""

    def __init__(
        self, array: Value, offset: Index, sizes: list[Index], strides: list[Index]
    ) -> None:
        self.array = array
        self.start: Index = 0
        self.offset = offset
        self.sizes = sizes
        self.strides = strides

    def pack(self, builder: Builder) -> Value:
        indices = [
            value_of(builder, each)
            for each in [self.start, self.offset, *self.sizes, *self.strides]
        ]
        return builder.value("lowering.view", [self.array, *indices], VIEW)

    def place(self, builder: Builder, indices: list[Index]) -> Index:
        """Which element of the array these indices name."""
        if len(indices) != len(self.strides):
            raise DeclinedError(f"it needs {len(self.strides)} indices")
        place = self.offset
        for index, stride in zip(indices, self.strides, strict=True):
            place = add(builder, place, multiply(builder, index, stride))
        return place

    def buffer(self) -> Value:
        assert self.array.definer is not None
        return self.array.definer.operands[0]

    def storage(self) -> str:
        return storage_of(self.buffer())


def unpack(value: Value) -> View:
    if value.definer is None or value.definer.signature.name != "lowering.view":
        raise KnockOnError("the memref that it uses could not be lowered")
    start, offset, *indices = [known(each) for each in value.definer.operands[1:]]
    rank = len(indices) // 2
    view = View(value.definer.operands[0], offset, indices[:rank], indices[rank:])
    view.start = start
    return view


def storage_of(buffer: Value) -> str:
    return (buffer.definer.signature.attribute("storage") or "") if buffer.definer else ""


def memref(type: str) -> MemRefType:
    parsed = parse_memref(type)
    if parsed is None or "*" in parsed.element:
        raise DeclinedError(f"it needs a memref of known rank, not {type}")
    return parsed


def stated_sizes(type: str) -> list[int | None]:
    """None stands for `?`."""
    sizes = takewhile(lambda each: each == "?" or each.isdigit(), type[len("memref<") :].split("x"))
    return [None if each == "?" else int(each) for each in sizes]


def stated_layout(type: str) -> list[int | None] | None:
    """The offset and then the strides, unless it is row-major."""
    layout = memref(type).layout
    match = _STRIDED.fullmatch(layout)
    if layout and match is None:
        raise DeclinedError(f"a layout must be strided, unlike that of {type}")
    if match is None:
        return None
    texts = [match[2] or "0", *match[1].replace(",", " ").split()]
    return [None if each == "?" else int(each) for each in texts]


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
    if (size or 0) >> 32:
        raise DeclinedError(f"a 32-bit index cannot address {type}")
    entries = [f"bytes = {size or 0}", *[origin] * bool(origin), f"storage = {storage}"]
    buffer = builder.value(
        BUFFER, [contents] if contents else [], "!lowering.buffer", f"{{{', '.join(entries)}}}"
    )
    return array_of(builder, buffer, type)


def array_of(builder: Builder, buffer: Value, type: str) -> Value:
    element = memref(type).element
    if element_size(element) is None:
        raise DeclinedError(f"Vulkan has no type for {element}")
    return builder.value(ARRAY, [buffer], "!lowering.array", f"{{element = {element}}}")


def whole_view(
    builder: Builder, type: str, storage: str, origin: str = "", contents: Value | None = None
) -> Value:
    array = new_buffer(builder, type, storage, origin, contents)
    return row_major(builder, array, 0, [each or 0 for each in stated_sizes(type)]).pack(builder)


def local_storage(type: str) -> str:
    return "Workgroup" if is_workgroup_space(memref(type).space) else "Function"
