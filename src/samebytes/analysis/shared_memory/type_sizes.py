"""How many bytes a value of an MLIR type takes: built in, LLVM's or SPIR-V's."""

from math import prod

from samebytes.hints import Final
from samebytes.ir.syntax import split_list
from samebytes.ir.types import MemRefType, Strides, element_size, parse_vector, strides_of
from samebytes.memory.problem import aligned
from samebytes.patterns import lazy_pattern

DEEPEST: Final = 100
POINTER_SIZE: Final = 8
_AGGREGATE: Final = lazy_pattern(r"(?:!(llvm|spirv|spv)\.)?(array|matrix|vec|struct|ptr)(<.*>)?")
_REPEATED: Final = lazy_pattern(r"(\d{1,19}) ?x ?(.+)")
_MEMBER: Final = lazy_pattern(r"(.+?)(?: \[(\d{1,10})?([^][]*)])?")


def size_and_alignment(type: str, is_spirv: bool = False) -> tuple[int, int] | None:
    """LLVM's types have their natural alignment. SPIR-V's go by their strides and offsets, and
    else by std430."""
    try:
        return _layout(type, is_spirv, 0)
    except (ValueError, IndexError):
        return None


def _layout(type: str, is_spirv: bool, depth: int) -> tuple[int, int]:
    match = _AGGREGATE.fullmatch(type)
    if match is None:
        return _leaf_layout(type, is_spirv)
    if depth > DEEPEST:
        raise ValueError(type)
    if match[2] == "ptr":
        return POINTER_SIZE, POINTER_SIZE
    is_spirv, parts = is_spirv or match[1] in ("spirv", "spv"), split_list(match[3] or "<>")
    if match[2] == "struct":
        (body,) = [each for each in parts if each.endswith(")")]
        return _struct_layout(body, is_spirv, depth + 1)
    if (repeated := _REPEATED.fullmatch(parts[0])) is None:
        raise ValueError(type)
    count = int(repeated[1])
    size, alignment = _layout(repeated[2], is_spirv, depth + 1)
    if match[2] == "vec":
        size <<= (count - 1).bit_length()
        return size, size
    stride = int(parts[1].removeprefix("stride=")) if len(parts) > 1 else 0
    return count * max(stride, aligned(size, alignment)), alignment


def _leaf_layout(type: str, is_spirv: bool) -> tuple[int, int]:
    """SPIR-V's Booleans and indices count as 32 bits, and its short vectors are not padded."""
    vector = parse_vector(type) if is_spirv else None
    scalar = vector.element if vector else type
    size = 4 if is_spirv and scalar in ("i1", "index") else element_size(scalar)
    if size is None:
        raise ValueError(type)
    count = prod(vector.shape) if vector else 1
    return size * count, max(1, size & -size) << (count - 1).bit_length()


def _struct_layout(body: str, is_spirv: bool, depth: int) -> tuple[int, int]:
    is_packed, members = body.startswith("packed"), []
    for member in split_list(body[body.index("(") :]):
        match = _MEMBER.fullmatch(member)
        if match is None or "Matrix" in (match[3] or "") or "Major" in (match[3] or ""):
            raise ValueError(member)
        size, alignment = _layout(match[1], is_spirv, depth)
        members.append((size, 1 if is_packed else alignment, int(match[2]) if match[2] else None))
    return struct_layout(members, is_padded=True)


def struct_layout(members: list[tuple[int, int, int | None]], is_padded: bool) -> tuple[int, int]:
    """Each member is a size, an alignment and perhaps an offset. Without one, it comes next."""
    end, widest = 0, 1
    for size, alignment, offset in members:
        start = aligned(end, alignment) if offset is None else offset
        end, widest = max(end, start + size), max(widest, alignment)
    return aligned(end, widest) if is_padded else end, widest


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
