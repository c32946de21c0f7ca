"""What formulas often ask of a float."""

from typing import Final

from samebytes.lowering.emit.formulas import Formula
from samebytes.lowering.target.value_types import BOOL, SINGLE

AS_SINGLE: Final = "formula.as_single"  # From any float to f32.


def sign_bit(bits: int) -> int:
    return 1 << bits - 1


def size_of(x: Formula) -> Formula:
    return x.then("math.absf")


def is_nan(x: Formula) -> Formula:
    return x.cast("math.isnan", BOOL)


def is_infinite(x: Formula) -> Formula:
    return x.cast("math.isinf", BOOL)


def has_sign(x: Formula) -> Formula:
    """Also for -0.0. No integer as wide as `x` is needed, since converting keeps the sign."""
    return x.cast(AS_SINGLE, SINGLE).bits().compare("slt", 0)
