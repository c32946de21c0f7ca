"""How many bytes a value of an MLIR type takes: built in, LLVM's or SPIR-V's."""

from math import prod

from samebytes.analysis.shared_memory import std430
from samebytes.analysis.shared_memory.std430 import Extent
from samebytes.hints import Final
from samebytes.ir.syntax import split_list
from samebytes.ir.types import MemRefType, Strides, element_size, parse_vector, strides_of
from samebytes.patterns import lazy_pattern

DEEPEST: Final = 100
_AGGREGATE: Final = lazy_pattern(r"(?:!(llvm|spirv|spv)\.)?(array|matrix|vec|struct|ptr)(<.*>)?")
_REPEATED: Final = lazy_pattern(r"(\d{1,19}) ?x ?(.+)")
_MEMBER: Final = lazy_pattern(r"(.+?)(?: \[(\d{1,10})?([^][]*)])?")


def size_and_alignment(type: str, is_spirv: bool = False) -> Extent | None:
    """LLVM's types have their natural alignment. SPIR-V's go by their strides and offsets, and
    else by std430."""
    try:
        return _layout(type, is_spirv, 0)
    except (ValueError, IndexError):
        return None


def _layout(type: str, is_spirv: bool, depth: int) -> Extent:
    match = _AGGREGATE.fullmatch(type)
    if match is None:
        return _leaf_layout(type, is_spirv)
    if depth > DEEPEST:
        raise ValueError(type)
    if match[2] == "ptr":
        return std430.POINTER
    is_spirv, parts = is_spirv or match[1] in ("spirv", "spv"), split_list(match[3] or "<>")
    if match[2] == "struct":
        (body,) = [each for each in parts if each.endswith(")")]
        return _struct_layout(body, is_spirv, depth + 1)
    if (repeated := _REPEATED.fullmatch(parts[0])) is None:
        raise ValueError(type)
    count, element = int(repeated[1]), _layout(repeated[2], is_spirv, depth + 1)
    if match[2] == "vec":
        return std430.vector_of(element, count, is_padded=True)
    stride = int(parts[1].removeprefix("stride=")) if len(parts) > 1 else 0
    return std430.array_of(element, count, max(stride, element.stride()))


def _leaf_layout(type: str, is_spirv: bool) -> Extent:
    """SPIR-V's Booleans and indices count as 32 bits, and its short vectors are not padded."""
    vector = parse_vector(type) if is_spirv else None
    scalar = vector.element if vector else type
    size = std430.BOOLEAN.size if is_spirv and scalar in ("i1", "index") else element_size(scalar)
    if size is None:
        raise ValueError(type)
    element = Extent(size, max(1, size & -size))
    return std430.vector_of(element, prod(vector.shape), is_padded=False) if vector else element


def _struct_layout(body: str, is_spirv: bool, depth: int) -> Extent:
    is_packed, members = body.startswith("packed"), []
    for member in split_list(body[body.index("(") :]):
        match = _MEMBER.fullmatch(member)
        if match is None or "Matrix" in (match[3] or "") or "Major" in (match[3] or ""):
            raise ValueError(member)
        extent, offset = _layout(match[1], is_spirv, depth), int(match[2]) if match[2] else None
        members.append((Extent(extent.size, 1) if is_packed else extent, offset))
    return std430.struct_of(members, is_padded=True)


def elements_spanned(memref: MemRefType, extents: list[int]) -> int | None:
    """From the start of its allocation to its last element, for a layout that is linear. A map
    with several results indexes an array with as many dimensions."""
    if not memref.layout or not prod(extents):
        return prod(extents)
    try:
        spans = [_span(each, extents) for each in strides_of(memref.layout)]
    except ValueError:
        return None
    return max(prod(spans), prod(extents))


def _span(strides: Strides, extents: list[int]) -> int:
    span = 1
    steps = [1, *[each - 1 for each in extents]]
    for stride, count in zip(strides, steps, strict=True):
        if stride is None:
            raise ValueError(strides)
        span += max(0, stride) * count
    return span
