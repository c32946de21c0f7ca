"""The ops of `math` on floats.

A formula stands in where Vulkan has no instruction, or one that is defined for fewer operands.
"""

import math
from typing import Final

from samebytes.ir.attributes import FORMER_OP_NAMES
from samebytes.lowering.checks.constraints import (
    FLOAT,
    FLOAT_BINARY,
    FLOAT_TERNARY,
    FLOAT_UNARY,
    LIKE_I1,
    LIKE_INTEGER,
    SAME_FLOAT,
)
from samebytes.lowering.checks.op_types import elementwise
from samebytes.lowering.emit.float_formulas import has_sign, is_infinite, is_nan, sign_bit, size_of
from samebytes.lowering.emit.formulas import RESULT, Formula, operands
from samebytes.lowering.rules.common_ways import FLOAT_EXTENDED, formula, glsl, instruction, same_as
from samebytes.lowering.rules.rows import Row, Way
from samebytes.lowering.target.value_types import SINGLE
from samebytes.spirv.spv_ops import GLSL

_X, _Y, _Z = operands(is_real=True)
_IS_FINITE: Final = (is_nan(_X) | is_infinite(_X)) ^ 1

# log(erfc(x) / t) + x² as a polynomial in t = 2 / (2 + x), by least squares at Chebyshev points.
# Its error is under 5e-8 up to x = 10.2, past which erfc is 0 in 32 bits.
_ERFC: Final = [
    *(-1.26545292, 0.998732965, 0.385779274, 0.0387195125, -0.01083408),
    *(-0.0575148821, -0.723754113, 1.1773763, -0.689589178, 0.146537169),
]


def _of_singles(result: Formula) -> Way:
    return formula(result, only=[SINGLE])


def _round() -> Formula:
    whole = _X.then("math.trunc")
    away = whole + _X.compare("olt", 0).choose(-1.0, 1.0)
    return size_of(_X - whole).compare("oge", 0.5).choose(away, whole)


def _is_normal(type: str, least_exponent: int) -> Way:
    is_normal = _IS_FINITE & size_of(_X).compare("oge", 2.0**least_exponent)
    return formula(is_normal, name=f"isnormal-of-{type}", only=[type], benefit=least_exponent)


def _copysign_by_bits() -> Way:
    joined = size_of(_X).bits() | (_Y.bits() & sign_bit)
    return formula(joined.real(), name="copysign-by-bits", benefit=1)


def _copysign_by_choice() -> Way:
    return formula(has_sign(_Y).choose(-size_of(_X), size_of(_X)), name="copysign-by-choice")


def _power() -> Formula:
    """Vulkan's `pow` is undefined for a base that is negative or zero."""
    x, y = _X, _Y
    is_whole = y.then("math.trunc").compare("oeq", y)
    is_odd = is_whole & (y * 0.5).then("math.trunc").compare("one", y * 0.5)
    is_extreme = x.compare("oeq", 0) | is_infinite(x) | is_infinite(y)
    grows = size_of(x).compare("ogt", 1) ^ y.compare("olt", 0)
    size = is_extreme.choose(grows.choose(math.inf, 0), size_of(x).then(f"{GLSL}Pow", y))
    has_no_root = x.compare("olt", 0) & (is_whole ^ 1) & (is_infinite(x) ^ 1)
    signed = (is_odd & has_sign(x)).choose(-size, size)
    power = (has_no_root | x.compare("uno", y)).choose(math.nan, signed)
    is_one = y.compare("oeq", 0) | x.compare("oeq", 1) | (x.compare("oeq", -1) & is_infinite(y))
    return is_one.choose(1, power)


def _whole_power() -> Formula:
    exponent = operands(is_real=False)[1]
    size = size_of(_X).then("math.powf", Formula("arith.sitofp", [exponent], True, RESULT))
    return ((exponent & 1).compare("ne", 0) & has_sign(_X)).choose(-size, size)


def _cube_root() -> Formula:
    guess = size_of(_X).then(f"{GLSL}Pow", 1 / 3)
    root = guess - (guess - size_of(_X) / (guess * guess)) * (1 / 3)  # A step of Newton's method.
    is_own_root = _X.compare("ueq", 0) | is_infinite(_X)
    return is_own_root.choose(_X, root.then("math.copysign", _X))


def _expm1() -> Formula:
    """Near zero, Vulkan's `exp` promises only an absolute error, so a series stands in."""
    series = _X * _X.polynomial([1 / math.factorial(n) for n in range(1, 10)])
    return size_of(_X).compare("olt", 0.5).choose(series, _X.then("math.exp") - 1)


def _log1p() -> Formula:
    """Likewise. log(1 + x) is 2 atanh(s)."""
    s = _X / (_X + 2)
    series = s * (s * s).polynomial([2 / n for n in range(1, 18, 2)])
    is_near = _X.compare("ogt", -0.5) & _X.compare("olt", 1)
    is_tiny = size_of(_X).compare("olt", 1e-8)
    return is_tiny.choose(_X, is_near.choose(series, (_X + 1).then("math.log")))


def _tail() -> Formula:
    """erfc(|x|)."""
    t = (size_of(_X) + 2).into(2)
    is_zero = size_of(_X).compare("ogt", 11)
    return is_zero.choose(0, t * (t.polynomial(_ERFC) - _X * _X).then("math.exp"))


def _erf() -> Formula:
    terms = [
        (-1) ** n * 2 / (math.sqrt(math.pi) * math.factorial(n) * (2 * n + 1)) for n in range(11)
    ]
    far = _tail().taken_from(1).then("math.copysign", _X)
    return size_of(_X).compare("olt", 1).choose(_X * (_X * _X).polynomial(terms), far)


def _erfc() -> Formula:
    tail = _tail()
    return _X.compare("olt", 0).choose(tail.taken_from(2), tail)


def _atan2() -> Formula:
    rise, run = _X, _Y
    on_axis = has_sign(run).choose(math.pi, 0).then("math.copysign", rise)
    is_flat = rise.compare("oeq", 0) & (is_nan(run) ^ 1)
    return is_flat.choose(on_axis, rise.then(f"{GLSL}Atan2", run))


def _unless_tiny(odd: Formula) -> Formula:
    """For a function that starts as x does. Its instruction may lose that, and the sign of 0."""
    return size_of(_X).compare("olt", 2.0**-12).choose(_X, odd)


# Vulkan defines the hyperbolic functions by exp(x) or x * x, which overflow before the result does.
_IS_STEEP: Final = size_of(_X).compare("ogt", 10)
_IS_FAR: Final = size_of(_X).compare("ogt", 4096)
_ROOT_OF_EXP: Final = (size_of(_X) * 0.5).then("math.exp")
_HALF_EXP: Final = _ROOT_OF_EXP * 0.5 * _ROOT_OF_EXP
_LOG_OF_DOUBLE: Final = size_of(_X).then("math.log") + math.log(2)

_SINH: Final = _IS_STEEP.choose(_HALF_EXP.then("math.copysign", _X), _X.then(f"{GLSL}Sinh"))
_COSH: Final = _IS_STEEP.choose(_HALF_EXP, _X.then(f"{GLSL}Cosh"))
_TANH: Final = _IS_STEEP.choose(_X.compare("olt", 0).choose(-1.0, 1.0), _X.then(f"{GLSL}Tanh"))
_ASINH: Final = _IS_FAR.choose(_LOG_OF_DOUBLE.then("math.copysign", _X), _X.then(f"{GLSL}Asinh"))
_ACOSH: Final = _X.compare("olt", 1).choose(
    math.nan, _IS_FAR.choose(_LOG_OF_DOUBLE, _X.then(f"{GLSL}Acosh"))
)

_TEST: Final = elementwise([FLOAT], [LIKE_I1])

ROWS: Final = [
    Row("math.absf", FLOAT_UNARY, glsl("FAbs")),
    Row("math.ceil", FLOAT_UNARY, glsl("Ceil")),
    Row("math.floor", FLOAT_UNARY, glsl("Floor")),
    Row("math.trunc", FLOAT_UNARY, glsl("Trunc")),
    Row("math.roundeven", FLOAT_UNARY, glsl("RoundEven")),
    Row("math.sqrt", FLOAT_UNARY, glsl("Sqrt")),
    Row("math.rsqrt", FLOAT_UNARY, glsl("InverseSqrt")),
    Row("math.exp", FLOAT_UNARY, glsl("Exp")),
    Row("math.exp2", FLOAT_UNARY, glsl("Exp2")),
    Row("math.log", FLOAT_UNARY, glsl("Log")),
    Row("math.log2", FLOAT_UNARY, glsl("Log2")),
    Row("math.sin", FLOAT_UNARY, glsl("Sin")),
    Row("math.cos", FLOAT_UNARY, glsl("Cos")),
    Row("math.tan", FLOAT_UNARY, glsl("Tan")),
    Row("math.asin", FLOAT_UNARY, glsl("Asin")),
    Row("math.acos", FLOAT_UNARY, glsl("Acos")),
    Row(FORMER_OP_NAMES["math.absf"], FLOAT_UNARY, same_as("math.absf")),
    Row("math.isnan", _TEST, instruction("spv.IsNan")),
    Row("math.isinf", _TEST, instruction("spv.IsInf")),
    Row("math.isfinite", _TEST, formula(_IS_FINITE)),
    Row(
        "math.isnormal",
        _TEST,
        _is_normal("f16", -14),
        _is_normal("f32", -126),
        _is_normal("f64", -1022),
    ),
    Row("math.round", FLOAT_UNARY, formula(_round()), size=7),
    Row("math.copysign", FLOAT_BINARY, _copysign_by_bits(), _copysign_by_choice(), size=7),
    Row(
        "math.clampf",
        FLOAT_TERNARY,
        formula(_X.then("arith.minimumf", _Z).then("arith.maximumf", _Y)),
        size=15,
    ),
    Row("math.powf", FLOAT_BINARY, _of_singles(_power()), FLOAT_EXTENDED, size=50),
    Row(
        "math.fpowi",
        elementwise([SAME_FLOAT, LIKE_INTEGER], [SAME_FLOAT]),
        formula(_whole_power()),
        size=50,
    ),
    Row("math.cbrt", FLOAT_UNARY, _of_singles(_cube_root()), FLOAT_EXTENDED, size=15),
    Row("math.expm1", FLOAT_UNARY, _of_singles(_expm1()), FLOAT_EXTENDED, size=50),
    Row("math.log1p", FLOAT_UNARY, _of_singles(_log1p()), FLOAT_EXTENDED, size=50),
    Row(
        "math.log10", FLOAT_UNARY, _of_singles(_X.then("math.log2") * math.log10(2)), FLOAT_EXTENDED
    ),
    Row("math.erf", FLOAT_UNARY, _of_singles(_erf()), FLOAT_EXTENDED, size=50),
    Row("math.erfc", FLOAT_UNARY, _of_singles(_erfc()), FLOAT_EXTENDED, size=50),
    Row(
        "math.sincos",
        elementwise([SAME_FLOAT], [SAME_FLOAT, SAME_FLOAT]),
        formula(_X.then("math.sin"), _X.then("math.cos")),
    ),
    Row("math.atan", FLOAT_UNARY, formula(_unless_tiny(_X.then(f"{GLSL}Atan")))),
    Row("math.atan2", FLOAT_BINARY, formula(_atan2()), size=15),
    Row("math.sinh", FLOAT_UNARY, formula(_unless_tiny(_SINH)), size=15),
    Row("math.cosh", FLOAT_UNARY, formula(_COSH), size=7),
    Row("math.tanh", FLOAT_UNARY, formula(_TANH), size=7),
    Row("math.asinh", FLOAT_UNARY, _of_singles(_unless_tiny(_ASINH)), FLOAT_EXTENDED, size=15),
    Row("math.acosh", FLOAT_UNARY, _of_singles(_ACOSH), FLOAT_EXTENDED, size=7),
    Row("math.atanh", FLOAT_UNARY, formula(_unless_tiny(_X.then(f"{GLSL}Atanh")))),
]
