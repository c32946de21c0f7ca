"""The ops of `arith` on integers."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.attributes import INTEGER_PREDICATES
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import (
    ANY,
    INTEGER,
    INTEGER_BINARY,
    INTEGER_CAST,
    LIKE_I1,
    NARROWER,
    SAME_INTEGER,
    WIDER,
)
from samebytes.lowering.checks.op_types import elementwise
from samebytes.lowering.emit.compounds import EXTRACT
from samebytes.lowering.emit.formulas import operands
from samebytes.lowering.emit.index_overflow import (
    DIFFERENCE_FITS,
    HAS_NO_SIGN,
    LEFT_SHIFT_FITS,
    PRODUCT_FITS,
    QUOTIENT_FITS,
    RIGHT_SHIFT_FITS,
    SUM_FITS,
    UNSIGNED_PRODUCT_FITS,
    UNSIGNED_REMAINDER_FITS,
    UNSIGNED_SHIFT_FITS,
)
from samebytes.lowering.emit.sanitizer import CHECKING
from samebytes.lowering.rules.common_ways import (
    RELATIONS,
    SIGN_EXTENDED,
    ZERO_EXTENDED,
    formula,
    glsl,
    instruction,
)
from samebytes.lowering.rules.rows import Row, Way, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, width
from samebytes.spirv import spv_ops, spv_types

_A, _B, _ = operands(is_real=False)
_QUOTIENT: Final = _A / _B
_IS_INEXACT: Final = (_QUOTIENT * _B).compare("ne", _A)


def _floor_division() -> Way:
    is_negative = (_A ^ _B).compare("slt", 0)
    return formula((_IS_INEXACT & is_negative).choose(_QUOTIENT - 1, _QUOTIENT))


def _ceiling_division() -> Way:
    is_positive = (_A ^ _B).compare("sge", 0)
    return formula((_IS_INEXACT & is_positive).choose(_QUOTIENT + 1, _QUOTIENT))


def _unsigned_ceiling_division() -> Way:
    quotient = _A.then("arith.divui", _B)
    return formula((quotient * _B).compare("ne", _A).choose(quotient + 1, quotient))


def _sum_and_carry() -> Way:
    total = _A + _B
    return formula(total, total.compare("ult", _A))


def _both_halves(name: str) -> Way:
    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        type = values[0].type
        pair = builder.value(name, values, spv_types.struct([type, type]))
        return [builder.value(EXTRACT, [pair], type, spv_ops.literals(n)) for n in (0, 1)]

    return way(rewrite, [name, EXTRACT])


def _logical(name: str) -> Way:
    def rewrite(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
        if element(values[0].type) != BOOL:
            raise DeclinedError("it is for i1")
        return [builder.value(name, values)]

    return way(rewrite, [name], "{op}-of-booleans")


def _comparison(predicate: str) -> str:
    prefix = "I" if len(predicate) == 2 else predicate[0].upper()
    return f"spv.{prefix}{RELATIONS[predicate[-2:]]}"


def _cmpi(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    name = _comparison(attributes.predicate(op.signature))
    return builder.op(name, values, builder.result_types())


def index_cast(is_signed: bool, name: str = "{op}") -> Way:
    extension = "arith.extsi" if is_signed else "arith.extui"

    def rewrite(
        context: Context, builder: Builder, op: Operation, values: list[Value]
    ) -> list[Value]:
        type = builder.result_types()[0]
        if type.startswith("!"):
            raise DeclinedError("Vulkan cannot see a memref as another type")
        bits, results = width(values[0].type), op.signature.result_types
        if bits > 32 or (bits == 32 and (width(type) > 32 or element(results[0]) == "index")):
            context.sanitizer.index_cast(builder, op, values[0], is_signed)
        if type == values[0].type:
            return values
        return [builder.value(extension if width(type) > bits else "arith.trunci", values, type)]

    return way_in_context(rewrite, [extension, "arith.trunci"], name, if_sanitized=CHECKING)


_EXTENSION: Final = elementwise([INTEGER], [WIDER])
_LONG_PRODUCT: Final = elementwise([SAME_INTEGER, SAME_INTEGER], [SAME_INTEGER, SAME_INTEGER])
_INDEX_CAST: Final = elementwise([ANY], [INTEGER_CAST])

ROWS: Final = [
    Row("arith.addi", INTEGER_BINARY, instruction("spv.IAdd"), SIGN_EXTENDED, fits_if=SUM_FITS),
    Row(
        "arith.subi",
        INTEGER_BINARY,
        instruction("spv.ISub"),
        SIGN_EXTENDED,
        fits_if=DIFFERENCE_FITS,
    ),
    Row("arith.muli", INTEGER_BINARY, instruction("spv.IMul"), SIGN_EXTENDED, fits_if=PRODUCT_FITS),
    Row(
        "arith.divsi", INTEGER_BINARY, instruction("spv.SDiv"), SIGN_EXTENDED, fits_if=QUOTIENT_FITS
    ),
    Row("arith.divui", INTEGER_BINARY, instruction("spv.UDiv"), ZERO_EXTENDED, fits_if=HAS_NO_SIGN),
    Row(
        "arith.remsi",
        INTEGER_BINARY,
        instruction("spv.SRem"),
        formula(_A - _QUOTIENT * _B, name="remsi-by-division"),
        fits_if=QUOTIENT_FITS,
    ),
    Row(
        "arith.remui",
        INTEGER_BINARY,
        instruction("spv.UMod"),
        ZERO_EXTENDED,
        fits_if=UNSIGNED_REMAINDER_FITS,
    ),
    Row("arith.floordivsi", INTEGER_BINARY, _floor_division(), size=7, fits_if=QUOTIENT_FITS),
    Row("arith.ceildivsi", INTEGER_BINARY, _ceiling_division(), size=7, fits_if=QUOTIENT_FITS),
    Row("arith.ceildivui", INTEGER_BINARY, _unsigned_ceiling_division(), fits_if=HAS_NO_SIGN),
    Row("arith.minsi", INTEGER_BINARY, glsl("SMin"), SIGN_EXTENDED),
    Row("arith.minui", INTEGER_BINARY, glsl("UMin"), ZERO_EXTENDED),
    Row("arith.maxsi", INTEGER_BINARY, glsl("SMax"), SIGN_EXTENDED),
    Row("arith.maxui", INTEGER_BINARY, glsl("UMax"), ZERO_EXTENDED),
    Row("arith.andi", INTEGER_BINARY, instruction("spv.BitwiseAnd"), _logical("spv.LogicalAnd")),
    Row("arith.ori", INTEGER_BINARY, instruction("spv.BitwiseOr"), _logical("spv.LogicalOr")),
    Row(
        "arith.xori", INTEGER_BINARY, instruction("spv.BitwiseXor"), _logical("spv.LogicalNotEqual")
    ),
    Row(
        "arith.shli",
        INTEGER_BINARY,
        instruction("spv.ShiftLeftLogical"),
        SIGN_EXTENDED,
        fits_if=LEFT_SHIFT_FITS,
    ),
    Row(
        "arith.shrsi",
        INTEGER_BINARY,
        instruction("spv.ShiftRightArithmetic"),
        SIGN_EXTENDED,
        fits_if=RIGHT_SHIFT_FITS,
    ),
    Row(
        "arith.shrui",
        INTEGER_BINARY,
        instruction("spv.ShiftRightLogical"),
        ZERO_EXTENDED,
        fits_if=UNSIGNED_SHIFT_FITS,
    ),
    Row(
        "arith.addui_extended",
        elementwise([SAME_INTEGER, SAME_INTEGER], [SAME_INTEGER, LIKE_I1]),
        _sum_and_carry(),
        fits_if=SUM_FITS,
    ),
    Row(
        "arith.mului_extended",
        _LONG_PRODUCT,
        _both_halves("spv.UMulExtended"),
        fits_if=UNSIGNED_PRODUCT_FITS,
    ),
    Row(
        "arith.mulsi_extended",
        _LONG_PRODUCT,
        _both_halves("spv.SMulExtended"),
        fits_if=PRODUCT_FITS,
    ),
    Row(
        "arith.cmpi",
        elementwise([SAME_INTEGER, SAME_INTEGER], [LIKE_I1]),
        way(_cmpi, [_comparison(each) for each in INTEGER_PREDICATES]),
        SIGN_EXTENDED,  # That keeps both kinds of order.
        attributes=["predicate"],
    ),
    Row(
        "arith.extsi",
        _EXTENSION,
        instruction("spv.SConvert"),
        formula(_A.choose(-1, 0), name="extsi-of-booleans", only=[BOOL]),
    ),
    Row(
        "arith.extui",
        _EXTENSION,
        instruction("spv.UConvert"),
        formula(_A.choose(1, 0), name="extui-of-booleans", only=[BOOL]),
    ),
    Row(
        "arith.trunci",
        elementwise([INTEGER], [NARROWER]),
        instruction("spv.UConvert"),
        formula((_A & 1).compare("ne", 0), name="trunci-to-booleans"),
    ),
    Row("arith.index_cast", _INDEX_CAST, index_cast(is_signed=True)),
    Row("arith.index_castui", _INDEX_CAST, index_cast(is_signed=False)),
]
