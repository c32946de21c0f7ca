"""Typed views of MLIR's types, in the spelling of any MLIR from 15 on. Each is parsed once."""

from functools import lru_cache
from math import prod
from typing import Final, NamedTuple, TypeAlias

from samebytes.ir.affine import AffineMap, parse_map
from samebytes.ir.attributes import SpellingError
from samebytes.ir.shapes import SHAPED, split_vector
from samebytes.ir.syntax import split_list
from samebytes.patterns import lazy_pattern

_SCALAR: Final = lazy_pattern(r"(?:[su]?i|b?f|tf)(\d{1,8})(?:E\w+)?")
_STRIDED: Final = lazy_pattern(r"strided<\[(.*)](?:, offset: (\S+))?>")
_SPACE: Final = lazy_pattern(
    r"(\d+)(?: : (?:[su]?i\d+|index))?|#(?:(?:gpu|amdgpu)[.<]address_space|nvvm[.<]memory_space"
    r"|(?:spirv|spv)[.<]storage_class)[< ](\w+)>"
)

# The constant and then each dimension's coefficient. None is one that a symbol has a say in.
Strides: TypeAlias = list[int | None]


class MemRefType(NamedTuple):
    """`shape` is None unless it is static, and `extents` has None for each `?`. `layout` and
    `space` are "" for the defaults."""

    shape: tuple[int, ...] | None
    element: str
    layout: str
    space: str
    extents: tuple[int | None, ...]

    def size(self) -> int | None:
        """In bytes, for a static shape in the default layout."""
        element = element_size(self.element)
        if self.shape is None or self.layout or element is None:
            return None
        return prod(self.shape) * element


class VectorType(NamedTuple):
    """Of a fixed length."""

    shape: tuple[int, ...]
    element: str


@lru_cache(4096)
def parse_memref(text: str) -> MemRefType | None:
    parts = split_list(text[len("memref") :]) if text.startswith("memref<") else []
    match = SHAPED.fullmatch(parts[0]) if parts else None
    if match is None:
        return None
    extents = tuple([None if each == "?" else int(each) for each in match[1].split("x")[:-1]])
    shape = None if None in extents else tuple([each or 0 for each in extents])
    has_layout = len(parts) == 3 or parts[-1].startswith(("strided<", "affine_map<"))
    space = parts[-1] if len(parts) > (2 if has_layout else 1) else ""
    return MemRefType(shape, match[2], parts[1] if has_layout else "", space, extents)


def parse_tensor(text: str) -> MemRefType | None:
    """Its encoding, if it has one, stands for a space."""
    return parse_memref("memref" + text[len("tensor") :]) if text.startswith("tensor<") else None


@lru_cache(4096)
def parse_vector(text: str) -> VectorType | None:
    parts = split_vector(text)
    return None if parts is None else VectorType(*parts)


def element(type: str) -> str:
    """Of a vector. Any other type is its own."""
    vector = parse_vector(type)
    return type if vector is None else vector.element


def element_count(type: str) -> int:
    vector = parse_vector(type)
    return 1 if vector is None else prod(vector.shape)


def like(type: str, scalar: str) -> str:
    """`type`, with elements of `scalar`."""
    vector = parse_vector(type)
    return scalar if vector is None else f"{type[: -1 - len(vector.element)]}{scalar}>"


def element_size(text: str) -> int | None:
    """The bytes that an element takes in an array. As in LLVM, scalars and the innermost
    dimension of a vector are padded to a power of two."""
    count, row = 1, 1
    if (vector := parse_vector(text)) is not None:
        count, row, text = prod(vector.shape[:-1]), prod(vector.shape[-1:]), vector.element
    elif text.startswith("complex<"):
        count, text = 2, text[len("complex<") : -1]
    scalar = _SCALAR.fullmatch("i64" if text == "index" else text)
    if scalar is None:
        return None
    size = max(1, row * -(-int(scalar[1]) // 8))
    return count * (1 << (size - 1).bit_length())


def memory_space(space: str) -> str | None:
    """The number or the word in it, if it is spelled in a way that MLIR defines."""
    match = _SPACE.fullmatch(space)
    return match[1] or match[2] if match else None if space else ""


def is_workgroup_space(space: str) -> bool:
    return memory_space(space) in ("3", "workgroup", "Workgroup", "shared")


def strides_of(layout: str) -> list[Strides]:
    """For each index that a layout gives. MLIR 15 spells `strided<...>` as a linear map."""
    try:
        if match := _STRIDED.fullmatch(layout):
            texts = [match[2] or "0", *match[1].replace(",", " ").split()]
            return [[None if each == "?" else int(each) for each in texts]]
        return _linear(parse_map(layout))
    except ValueError:
        raise SpellingError(f"a layout must be strided, unlike {layout}") from None


def _linear(affine: AffineMap) -> list[Strides]:
    count = affine.dimensions
    inputs: list[dict[int, int | None]] = [
        {n + 1: 1} if n < count else {0: None} for n in range(affine.inputs)
    ]
    sums = affine.fold(inputs, lambda number: {0: number}, _combine_linear)
    return [[each.get(n, 0) for n in range(count + 1)] for each in sums]


def _combine_linear(
    kind: str, left: dict[int, int | None], right: dict[int, int | None]
) -> dict[int, int | None]:
    if kind == "+":
        pairs = {key: (left.get(key, 0), right.get(key, 0)) for key in left | right}
        return {key: None if a is None or b is None else a + b for key, (a, b) in pairs.items()}
    terms, factor = (left, right) if list(right) == [0] else (right, left)
    if kind != "*" or list(factor) != [0]:
        raise ValueError(kind)
    scale = factor[0]
    return {key: None if n is None or scale is None else n * scale for key, n in terms.items()}
