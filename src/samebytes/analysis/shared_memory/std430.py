"""How a vector, an array and a struct lie in memory, given how their parts do.

These are the rules of std430 unless strides or offsets are stated, and LLVM's natural alignment
agrees with them.
"""

from typing import NamedTuple

from samebytes.alignment import aligned
from samebytes.hints import Final


class Extent(NamedTuple):
    size: int
    alignment: int

    def stride(self) -> int:
        """From one to the next in an array."""
        return aligned(self.size, self.alignment)


BOOLEAN: Final = Extent(4, 4)
POINTER: Final = Extent(8, 8)


def vector_of(element: Extent, count: int, is_padded: bool) -> Extent:
    """Three elements are aligned like four."""
    doublings = (count - 1).bit_length()
    if is_padded:
        return Extent(element.size << doublings, element.size << doublings)
    return Extent(element.size * count, element.alignment << doublings)


def array_of(element: Extent, count: int, stride: int | None = None) -> Extent:
    return Extent(count * (element.stride() if stride is None else stride), element.alignment)


def struct_of(members: list[tuple[Extent, int | None]], is_padded: bool) -> Extent:
    """A member without an offset comes next."""
    end, widest = 0, 1
    for member, offset in members:
        start = aligned(end, member.alignment) if offset is None else offset
        end, widest = max(end, start + member.size), max(widest, member.alignment)
    return Extent(aligned(end, widest) if is_padded else end, widest)
