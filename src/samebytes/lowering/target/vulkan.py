"""What a Vulkan device accepts."""

from collections.abc import Iterable
from typing import Final, final

from samebytes.errors import InputError
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature
from samebytes.ir.types import element, element_count, like
from samebytes.legalize import DeclinedError, Target
from samebytes.lowering.target.value_types import (
    BFLOAT,
    BOOL,
    INT,
    SINGLE,
    is_view,
    is_wide,
    view_type,
    width,
)
from samebytes.patterns import lazy_pattern
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.grammar import grammar
from samebytes.spirv.spv_ops import DEBUG_PRINT
from samebytes.spirv.spv_types import NATIVE_BFLOAT, MatrixType

SPIRV_VERSIONS: Final = {
    "vulkan1.0": "1.0",
    "vulkan1.1": "1.3",
    "vulkan1.2": "1.5",
    "vulkan1.3": "1.6",
    "vulkan1.4": "1.6",
}

TYPE_FEATURES: Final = {
    "i8": "int8",
    "i16": "int16",
    "i64": "int64",
    "f16": "float16",
    "f64": "float64",
}
SIGNED_REMAINDER: Final = "signed-remainder"
PRESERVE_NAN: Final = "preserve-nan"
RELAXED_FLOATS: Final = "relaxed-floats"
FMA: Final = "fma"
SOFTWARE_FMA: Final = "software-fma"
SUBGROUP_SIZE: Final = "subgroup-size-control"
BFLOAT_TYPE: Final = "bfloat16"
MATRICES: Final = "cooperative-matrix"
ROTATE: Final = "subgroup-rotate"
DEBUG_PRINTF: Final = "debug-printf"
FEATURES: Final = [
    *TYPE_FEATURES.values(),
    *(BFLOAT_TYPE, SIGNED_REMAINDER, SUBGROUP_SIZE, ROTATE, MATRICES, DEBUG_PRINTF),
    *(FMA, SOFTWARE_FMA, PRESERVE_NAN, RELAXED_FLOATS),
]
SUBGROUP_SIZES: Final = (0, 1, 2, 4, 8, 16, 32, 64, 128)  # 0 is for one that is not known.

_MOST_LANES: Final = 16_384
_NEEDED_FOR: Final = {NATIVE_BFLOAT: BFLOAT_TYPE, "RotateKHR": ROTATE}
_MMA: Final = lazy_pattern(r'!gpu\.mma_matrix<(\d{1,4})x(\d{1,4})x[su]?([if]\d+), ?"([ABC])Op">')
_AT_MOST_SINGLE: Final = lazy_pattern(
    r"spv\.GLSL\.std\.450\.(A?(Sin|Cos|Tan|sin|cos|tan)|Exp|Log|Pow).*"
)
_ONLY_32_BITS: Final = lazy_pattern(r"spv\.(BitCount|GLSL\.std\.450\.Find.*)")
_ON_INTEGERS: Final = lazy_pattern(
    r"spv\.((I|S|U)[A-Z]|Shift|Bit[wc]|Convert|GLSL\.std\.450\.[SU][A-Z]|GroupNonUniform(?!Sh|Ro|El)).*"
)


@final
class Vulkan:
    """A version such as `vulkan1.1`, and the optional `FEATURES` that the device has. With a
    `subgroup_size`, its subgroups have at least so many threads, and can shuffle and reduce."""

    def __init__(
        self, version: str = "vulkan1.1", features: Iterable[str] = (), subgroup_size: int = 0
    ) -> None:
        if subgroup_size not in SUBGROUP_SIZES:
            raise InputError(f"no device has subgroups of {subgroup_size}")
        self.version = version
        self.subgroup_size = subgroup_size
        self.features = sorted(set(features))
        for name, known in [
            (version, list(SPIRV_VERSIONS)),
            *[(f, FEATURES) for f in self.features],
        ]:
            if name not in known:
                raise InputError(f"'{name}' is not one of {', '.join(known)}")
        if PRESERVE_NAN in self.features and RELAXED_FLOATS in self.features:
            raise InputError(f"enable either {PRESERVE_NAN} or {RELAXED_FLOATS}")
        self.spirv = SPIRV_VERSIONS[version]
        self._objections: dict[Signature, str] = {}

    def target(self, views_have_bounds: bool = False) -> Target:
        types = self._convert_with_bounds if views_have_bounds else self.convert
        return Target(legal=["lowering"], dynamic={"spv": self._accepts}, types=types)

    def _convert_with_bounds(self, type: str) -> str:
        return (
            view_type(type, with_bounds=True) if type.startswith("memref<") else self.convert(type)
        )

    def convert(self, type: str) -> str:
        if type.startswith("memref<"):
            return view_type(type)
        if type.startswith(("!spv.", "!lowering.")):
            return type
        if matrix := _MMA.fullmatch(type):
            return self._matrix(int(matrix[1]), int(matrix[2]), matrix[3], matrix[4])
        if not 0 < element_count(type) <= _MOST_LANES:
            raise DeclinedError(f"a vector must have 1 to {_MOST_LANES:,} elements, unlike {type}")
        scalar = element(type)
        feature = TYPE_FEATURES.get(scalar)
        if feature is None and scalar not in (BOOL, INT, SINGLE, BFLOAT, "index"):
            raise DeclinedError(f"Vulkan has no type for {type}")
        if feature is not None and feature not in self.features:
            raise DeclinedError(f"{scalar} needs --enable {feature}")
        return like(type, INT) if scalar == "index" else type

    def _matrix(self, rows: int, columns: int, scalar: str, use: str) -> str:
        if MATRICES not in self.features or self.spirv == "1.0":
            raise DeclinedError(f"a matrix needs --enable {MATRICES}, and --target vulkan1.1")
        return spv_types.matrix(MatrixType(self.convert(scalar), rows, columns, use))

    def _accepts(self, op: Operation) -> bool:
        objection = self._objections.get(op.signature)
        if objection is None:
            objection = self._objections[op.signature] = self._objection(op.signature)
        if objection:
            raise DeclinedError(objection)
        return True

    def _objection(self, signature: Signature) -> str:
        name, types = signature.name, signature.operand_types + signature.result_types
        if name == DEBUG_PRINT:
            return "" if DEBUG_PRINTF in self.features else f"it needs --enable {DEBUG_PRINTF}"
        if not signature.facts.known and grammar().named(name) is None:
            return "SPIR-V has no such instruction"
        try:
            for type in types:
                if is_wide(self.convert(type)) or type == BFLOAT or is_view(type):
                    return f"it does not take {type}"
        except DeclinedError as error:
            return str(error)
        for word, feature in _NEEDED_FOR.items():
            if feature not in self.features and any(word in each for each in (name, *types)):
                return f"it needs --enable {feature}"
        if _AT_MOST_SINGLE.fullmatch(name) and width(types[0]) > 32:
            return "Vulkan has it only for 16 and 32 bits"
        if _ONLY_32_BITS.fullmatch(name) and width(types[0]) != 32:
            return "Vulkan has it only for 32 bits"
        is_comparison = "Than" in name or "Equal" in name
        checked = signature.operand_types if is_comparison else types
        if _ON_INTEGERS.fullmatch(name) and any(element(each) == BOOL for each in checked):
            return "it does not take i1"
        if name.endswith("Dynamic") and signature.operand_types[-1] == BOOL:
            return "it does not take i1"
        if name == "spv.SRem" and SIGNED_REMAINDER not in self.features:
            return "Vulkan leaves it undefined for a negative operand"
        if spv_ops.is_group_op(name) and self.spirv == "1.0":
            return "subgroups need --target vulkan1.1"
        return ""
