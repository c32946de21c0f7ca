"""The ops of `math` on integers. Vulkan counts the bits of 32-bit words alone."""

from typing import Final

from samebytes.lowering.checks.constraints import INTEGER_BINARY, INTEGER_UNARY
from samebytes.lowering.emit.formulas import RESULT, Formula, operands
from samebytes.lowering.emit.index_overflow import (
    HAS_A_SIGN,
    HAS_NO_SIGN,
    IS_NOT_ZERO,
    NEGATION_FITS,
    POWER_FITS,
)
from samebytes.lowering.rules.common_ways import (
    SIGN_EXTENDED,
    ZERO_EXTENDED,
    formula,
    glsl,
    instruction,
    loop,
)
from samebytes.lowering.rules.rows import Row, Way
from samebytes.lowering.target.value_types import INT
from samebytes.spirv.spv_ops import GLSL

_A, _, _ = operands(is_real=False)
_LOW: Final = _A.cast("arith.trunci", INT)
_HIGH: Final = _A.then("arith.shrui", 32).cast("arith.trunci", INT)
_WIDENED: Final = _A.cast("arith.extui", INT)


def _leading(word: Formula) -> Formula:
    return word.then(f"{GLSL}FindUMsb").taken_from(31)


def _trailing(word: Formula) -> Formula:
    return word.then(f"{GLSL}FindILsb").then("arith.minui", 32)  # That of 0 is -1.


def _in_halves(count: Formula) -> Way:
    return formula(count.cast("arith.extui", RESULT), name="{op}-in-halves", only=["i64"])


def _in_a_word(count: Formula) -> Way:
    return formula(count, name="{op}-in-32-bits", only=["i8", "i16"], benefit=1)


def _power() -> Way:
    """By squaring. Below 0, only the powers of 1 and -1 are not 0."""
    base, exponent, found = operands(is_real=False)
    is_negative = exponent.compare("slt", 0)
    start = [(base & 0) + 1, base, is_negative.choose(exponent & 1, exponent)]
    end = (is_negative & (base + 1).compare("ugt", 2)).choose(0, found)
    total, square, rest = operands(is_real=False)
    taken = (rest & 1).compare("ne", 0).choose(total * square, total)
    step = [taken, square * square, rest.then("arith.shrui", 1)]
    return loop(start, rest.compare("ne", 0), step, end)


ROWS: Final = [
    Row("math.absi", INTEGER_UNARY, glsl("SAbs"), SIGN_EXTENDED, fits_if=NEGATION_FITS),
    Row("math.ipowi", INTEGER_BINARY, _power(), size=15, fits_if=POWER_FITS),
    Row(
        "math.ctpop",
        INTEGER_UNARY,
        instruction("spv.BitCount"),
        ZERO_EXTENDED,
        _in_halves(_LOW.then("math.ctpop") + _HIGH.then("math.ctpop")),
        fits_if=HAS_NO_SIGN,
    ),
    Row(
        "math.ctlz",
        INTEGER_UNARY,
        formula(_leading(_A), only=[INT], benefit=2),
        _in_a_word(_leading(_WIDENED).cast("arith.trunci", RESULT) - (lambda bits: 32 - bits)),
        _in_halves(_HIGH.compare("eq", 0).choose(_leading(_LOW) + 32, _leading(_HIGH))),
        size=15,
        fits_if=HAS_A_SIGN,
    ),
    Row(
        "math.cttz",
        INTEGER_UNARY,
        formula(_trailing(_A), only=[INT], benefit=2),
        _in_a_word(
            _trailing(_WIDENED).cast("arith.trunci", RESULT).then("arith.minui", lambda bits: bits)
        ),
        _in_halves(_LOW.compare("eq", 0).choose(_trailing(_HIGH) + 32, _trailing(_LOW))),
        size=15,
        fits_if=IS_NOT_ZERO,
    ),
]
