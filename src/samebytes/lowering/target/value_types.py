"""The scalars and short vectors that Vulkan has, and the types that stand for what it has not."""

from typing import Final

from samebytes.ir.types import element, parse_vector

BOOL: Final = "i1"
INT: Final = "i32"
SINGLE: Final = "f32"
BFLOAT: Final = "bf16"
FLOAT_WIDTHS: Final = {"f16": 16, "f32": 32, "f64": 64}

# What a memref becomes, and the memory that it is in. Both are gone when a shader is written.
VIEW: Final = "!lowering.view"
_BOUNDED_VIEW: Final = f"{VIEW}_with_bounds"
ARRAY_TYPE: Final = "!lowering.array"


def width(type: str) -> int:
    return int(element(type).lstrip("b")[1:])


def is_float(type: str) -> bool:
    return element(type).startswith(("f", BFLOAT))


def shape_of(type: str) -> tuple[int, ...]:
    vector = parse_vector(type)
    return () if vector is None else vector.shape


def is_wide(type: str) -> bool:
    """Whether it is a vector that Vulkan lacks."""
    vector = parse_vector(type)
    if vector is None:
        return False
    return len(vector.shape) != 1 or not 2 <= vector.shape[0] <= 4 or vector.element == BFLOAT


def is_view(type: str) -> bool:
    return type.startswith(VIEW)


def has_bounds(view: str) -> bool:
    return view.startswith(_BOUNDED_VIEW)


def view_type(memref: str, with_bounds: bool = False) -> str:
    return f"{_BOUNDED_VIEW if with_bounds else VIEW}<{memref}>"


def array_type(stated: str) -> str:
    """For elements of that type. A wide vector is held a lane at a time."""
    return f"{ARRAY_TYPE}<{element(stated) if is_wide(stated) else stated}>"


def held_by(type: str) -> str:
    """The memref of a view, or the element of an array."""
    return type[type.index("<") + 1 : -1]
