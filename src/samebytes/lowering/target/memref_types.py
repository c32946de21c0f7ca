"""What the type of a memref says of its shape, its layout and its memory."""

from collections.abc import Sequence
from math import prod
from typing import Final

from samebytes.ir.types import (
    MemRefType,
    element_size,
    is_workgroup_space,
    memory_space,
    parse_memref,
    strides_of,
)
from samebytes.legalize import DeclinedError
from samebytes.spirv.spv_types import FUNCTION, WORKGROUP

# Memory spaces, by the word or number that ends them: the default and global memory, and those of
# one thread. MLIR's targets disagree on other numbers.
_GLOBAL_SPACES: Final = ("", "0", "1", "global", "StorageBuffer", "CrossWorkgroup")
_PRIVATE_SPACES: Final = ("5", "6", "private", "Function", "Private")


def ranked_memref(type: str) -> MemRefType:
    parsed = parse_memref(type)
    if parsed is None or "*" in parsed.element:
        raise DeclinedError(f"it needs a memref of known rank, not {type}")
    return parsed


def static_sizes(type: str) -> list[int | None]:
    """None stands for `?`."""
    parsed = parse_memref(type)
    return list(parsed.extents) if parsed else []


def static_layout(type: str) -> list[int | None] | None:
    """The offset and then the strides, unless it is row-major."""
    layout = ranked_memref(type).layout
    if not layout:
        return None
    stated, *others = strides_of(layout) or [[]]
    if others or not stated:
        raise DeclinedError(f"a layout must be strided, unlike {layout}")
    if len(stated) != 1 + len(static_sizes(type)):
        raise DeclinedError(f"{type} needs one stride for each dimension")
    return stated


def least_bytes(type: str) -> int:
    """How long a storage buffer of this type is known to be."""
    sizes = [1 if each is None else each for each in static_sizes(type)]
    count, layout = prod(sizes), static_layout(type)
    if layout and count:
        count = 1 + last_element(layout[0] or 0, sizes, layout[1:])
    return count * (element_size(ranked_memref(type).element.replace("index", "i32")) or 1)


def static_numbers(type: str) -> dict[str, int | None]:
    """Its sizes, and then any offset and strides, by the names that push constants have."""
    found = {f"size {axis}": size for axis, size in enumerate(static_sizes(type))}
    for axis, number in enumerate(static_layout(type) or [], start=-1):
        found["offset" if axis < 0 else f"stride {axis}"] = number
    return found


def last_element(offset: object, sizes: Sequence[object], strides: Sequence[object]) -> int:
    """The last that a memref is known to hold. Only what is an `int` is known."""
    steps = [
        (size - 1) * stride
        for size, stride in zip(sizes, strides, strict=True)
        if isinstance(size, int) and isinstance(stride, int) and size > 0 and stride > 0
    ]
    return sum(steps) + (offset if isinstance(offset, int) else 0)


def is_shared(type: str) -> bool:
    return is_workgroup_space(ranked_memref(type).space)


def is_global(type: str) -> bool:
    return memory_space(ranked_memref(type).space) in _GLOBAL_SPACES


def local_storage(type: str) -> str:
    """No memref can leave a thread, so what it allocates in global memory is its own too."""
    if is_shared(type):
        return WORKGROUP
    if not is_global(type) and memory_space(ranked_memref(type).space) not in _PRIVATE_SPACES:
        raise DeclinedError(f"the memory space of {type} is unknown")
    return FUNCTION
