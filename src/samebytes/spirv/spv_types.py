"""The types of `spv`: a function that spells each, and one that reads it."""

from typing import Final, NamedTuple

from samebytes.patterns import lazy_pattern
from samebytes.spirv.dialect import SUBGROUP_SCOPE, type_parts

# Storage classes.
FUNCTION: Final = "Function"
PRIVATE: Final = "Private"
WORKGROUP: Final = "Workgroup"
STORAGE_BUFFER: Final = "StorageBuffer"
PUSH_CONSTANT: Final = "PushConstant"
INPUT: Final = "Input"
GENERIC: Final = "Generic"
OF_ONE_THREAD: Final = (FUNCTION, PRIVATE)

NATIVE_BFLOAT: Final = "!spv.Float<16, BFloat16KHR>"

_MATRIX: Final = "!spv.CooperativeMatrixKHR"
_MATRIX_USES: Final = "ABC"
_SCALAR: Final = lazy_pattern(r"(?:\b|(?<=x))[if](?:8|16|32|64)\b")


class MatrixType(NamedTuple):
    """A cooperative matrix of a subgroup. Its `use` is A, B or C."""

    scalar: str
    rows: int
    columns: int
    use: str


def pointer(storage: str, pointee: str) -> str:
    return f"!spv.Pointer<{storage}, {pointee}>"


def pointee(pointer: str) -> str:
    return type_parts(pointer)[2]


def array(element: str, count: int) -> str:
    return f"!spv.Array<{element}, {count} : i32>"


def runtime_array(element: str, stride: int) -> str:
    return f"!spv.RuntimeArray<{element}, {{ArrayStride = {stride}}}>"


def struct(members: list[str]) -> str:
    return f"!spv.Struct<{', '.join(members)}>"


def defined_struct(number: int) -> str:
    """The name that a `spv.define` gives to one."""
    return f"!spv.Struct<distinct[{number}]>"


def matrix(shape: MatrixType) -> str:
    numbers = SUBGROUP_SCOPE, shape.rows, shape.columns, _MATRIX_USES.index(shape.use)
    return f"{_MATRIX}<{shape.scalar}, {', '.join([f'{each} : i32' for each in numbers])}>"


def is_matrix(type: str) -> bool:
    return type.startswith(_MATRIX)


def parse_matrix(type: str) -> MatrixType:
    _, scalar, _, rows, columns, use = [each.partition(" ")[0] for each in type_parts(type)]
    return MatrixType(scalar, int(rows), int(columns), _MATRIX_USES[int(use)])


def scalars_in(type: str) -> list[str]:
    """The integers and floats that it is made of, at any depth. A `NATIVE_BFLOAT` comes first."""
    scalars: list[str] = _SCALAR.findall(type)
    return [NATIVE_BFLOAT, *scalars] if NATIVE_BFLOAT in type else scalars
