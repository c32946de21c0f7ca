"""When an op on indices gives in 32 bits what it would in 64.

Each condition takes for granted that the operands do, read with their signs. Comparisons, extremes
and bitwise ops then always do, and need none.
"""

from typing import Final

from samebytes.lowering.emit.formulas import Formula, emitted_by, operands

_A, _B, _C = operands(is_real=False)
_LEAST: Final = -(1 << 31)
_SHIFTS_WITHIN: Final = _B.compare("ult", 32)

HIGH_PRODUCT: Final = "formula.high_product"  # The upper word of a product of two with signs.

HAS_NO_SIGN: Final = _A.compare("sge", 0)
HAS_A_SIGN: Final = _A.compare("slt", 0)
IS_NOT_ZERO: Final = _A.compare("ne", 0)
NEGATION_FITS: Final = _A.compare("ne", _LEAST)
SUM_FITS: Final = ((_A ^ (_A + _B)) & (_B ^ (_A + _B))).compare("sge", 0)
DIFFERENCE_FITS: Final = ((_A ^ _B) & (_A ^ (_A - _B))).compare("sge", 0)
PRODUCT_FITS: Final = _A.then(HIGH_PRODUCT, _B).compare("eq", (_A * _B).then("arith.shrsi", 31))
UNSIGNED_PRODUCT_FITS: Final = PRODUCT_FITS & (_A | _B).compare("sge", 0)
QUOTIENT_FITS: Final = NEGATION_FITS | _B.compare("ne", -1)
UNSIGNED_REMAINDER_FITS: Final = HAS_NO_SIGN | (
    _B.compare("sgt", 0) & (_B & (_B - 1)).compare("eq", 0)
)
LEFT_SHIFT_FITS: Final = _SHIFTS_WITHIN & _A.then("arith.shli", _B).then("arith.shrsi", _B).compare(
    "eq", _A
)
RIGHT_SHIFT_FITS: Final = _SHIFTS_WITHIN
UNSIGNED_SHIFT_FITS: Final = _SHIFTS_WITHIN & HAS_NO_SIGN


def _counter_fits() -> Formula:
    lower, upper, step = _A, _B, _C
    last = lower + (upper - lower - 1).then("arith.divui", step) * step
    return lower.compare("sge", upper) | (last + step).compare("sgt", last)


# Of a loop's bounds and step. Its counter must fit after its last trip too.
COUNTER_FITS: Final = _counter_fits()
UNSIGNED_COUNTER_FITS: Final = _A.compare("uge", _B) | (_B | _C).compare("sge", 0)


def _power_fits() -> Formula:
    """The greatest base for each exponent. Of a negative one, only -2 to the 31st has more room."""
    base, exponent = _A, _B
    fits = exponent.compare("slt", 2) | (base + 1).compare("ult", 3)
    fits = fits | (base.compare("eq", -2) & exponent.compare("eq", 31))
    for power in range(2, 31):
        greatest = int((1 << 31) ** (1 / power))  # No such root is near a whole number.
        is_within = (base + greatest).compare("ule", 2 * greatest)
        fits = fits | (is_within & exponent.compare("eq", power))
    return fits


POWER_FITS: Final = _power_fits()

# By the op that combines two lanes of a reduction.
COMBINATION_FITS: Final = {"arith.addi": SUM_FITS, "arith.muli": PRODUCT_FITS}

# What a way emits that tests a sum, a product or a counter itself.
TESTING: Final = emitted_by([SUM_FITS, PRODUCT_FITS, COUNTER_FITS, UNSIGNED_COUNTER_FITS])
