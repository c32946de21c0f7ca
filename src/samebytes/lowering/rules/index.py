"""The `index` dialect, most of whose ops are those of `arith` by another name."""

from typing import Final

from samebytes.ir import attributes, properties
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder
from samebytes.lowering.checks.constraints import ANY, I1, INDEX, INTEGER_CAST
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.formulas import constant
from samebytes.lowering.emit.index_overflow import (
    DIFFERENCE_FITS,
    HAS_NO_SIGN,
    LEFT_SHIFT_FITS,
    PRODUCT_FITS,
    QUOTIENT_FITS,
    RIGHT_SHIFT_FITS,
    SUM_FITS,
    UNSIGNED_REMAINDER_FITS,
    UNSIGNED_SHIFT_FITS,
)
from samebytes.lowering.rules.arith_integer import index_cast
from samebytes.lowering.rules.common_ways import same_as
from samebytes.lowering.rules.rows import Row, way
from samebytes.lowering.target.value_types import BOOL, INT


def _compare(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    comparison = properties.comparison(attributes.predicate(op.signature))
    return [builder.value("arith.cmpi", values, BOOL, comparison)]


def _size_of_index(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    return [constant(builder, 32, INT)]


_BINARY: Final = OpType([INDEX, INDEX], [INDEX])
_CAST: Final = OpType([ANY], [INTEGER_CAST])

ROWS: Final = [
    Row("index.add", _BINARY, same_as("arith.addi"), fits_if=SUM_FITS),
    Row("index.sub", _BINARY, same_as("arith.subi"), fits_if=DIFFERENCE_FITS),
    Row("index.mul", _BINARY, same_as("arith.muli"), fits_if=PRODUCT_FITS),
    Row("index.divs", _BINARY, same_as("arith.divsi"), fits_if=QUOTIENT_FITS),
    Row("index.divu", _BINARY, same_as("arith.divui"), fits_if=HAS_NO_SIGN),
    Row("index.rems", _BINARY, same_as("arith.remsi"), fits_if=QUOTIENT_FITS),
    Row("index.remu", _BINARY, same_as("arith.remui"), fits_if=UNSIGNED_REMAINDER_FITS),
    Row("index.ceildivs", _BINARY, same_as("arith.ceildivsi"), fits_if=QUOTIENT_FITS),
    Row("index.ceildivu", _BINARY, same_as("arith.ceildivui"), fits_if=HAS_NO_SIGN),
    Row("index.floordivs", _BINARY, same_as("arith.floordivsi"), fits_if=QUOTIENT_FITS),
    Row("index.maxs", _BINARY, same_as("arith.maxsi")),
    Row("index.maxu", _BINARY, same_as("arith.maxui")),
    Row("index.mins", _BINARY, same_as("arith.minsi")),
    Row("index.minu", _BINARY, same_as("arith.minui")),
    Row("index.shl", _BINARY, same_as("arith.shli"), fits_if=LEFT_SHIFT_FITS),
    Row("index.shrs", _BINARY, same_as("arith.shrsi"), fits_if=RIGHT_SHIFT_FITS),
    Row("index.shru", _BINARY, same_as("arith.shrui"), fits_if=UNSIGNED_SHIFT_FITS),
    Row("index.and", _BINARY, same_as("arith.andi")),
    Row("index.or", _BINARY, same_as("arith.ori")),
    Row("index.xor", _BINARY, same_as("arith.xori")),
    Row("index.constant", OpType([], [INDEX]), same_as("arith.constant"), attributes=["value"]),
    Row("index.bool.constant", OpType([], [I1]), same_as("arith.constant"), attributes=["value"]),
    Row(
        "index.sizeof", OpType([], [INDEX]), way(_size_of_index, ["arith.constant"], "index-sizeof")
    ),
    Row(
        "index.cmp",
        OpType([INDEX, INDEX], [I1]),
        way(_compare, ["arith.cmpi"], "index-cmp"),
        attributes=["pred"],
    ),
    Row("index.casts", _CAST, index_cast(is_signed=True, name="index-casts")),
    Row("index.castu", _CAST, index_cast(is_signed=False, name="index-castu")),
]
