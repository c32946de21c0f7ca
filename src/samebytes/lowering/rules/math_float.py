"""Float ops that have no instruction, or whose instruction is undefined where MLIR's op is not."""

import math
from typing import Final

from samebytes.legalize import Rule
from samebytes.lowering.emit.formulas import RESULT, Formula, formula_rule, operands
from samebytes.lowering.rules.common_ways import AS_SINGLE, GLSL

_SINGLE: Final = "f32"

# log(erfc(x) / t) + x² as a polynomial in t = 2 / (2 + x), by least squares at Chebyshev points.
# Its error is under 5e-8 up to x = 10.2, past which erfc is 0 in 32 bits.
_ERFC: Final = [
    *(-1.26545292, 0.998732965, 0.385779274, 0.0387195125, -0.01083408),
    *(-0.0575148821, -0.723754113, 1.1773763, -0.689589178, 0.146537169),
]


def _sign_bit(bits: int) -> int:
    return 1 << bits - 1


def _size(x: Formula) -> Formula:
    return x.then("math.absf")


def _is_nan(x: Formula) -> Formula:
    return x.cast("math.isnan", "i1")


def _is_infinite(x: Formula) -> Formula:
    return x.cast("math.isinf", "i1")


def _has_sign(x: Formula) -> Formula:
    """Also for -0.0. No integer as wide as `x` is needed, since converting keeps the sign."""
    return x.cast(AS_SINGLE, _SINGLE).bits().compare("slt", 0)


def _extremes() -> list[Rule]:
    """Equal operands may be zeros of either sign, of which -0.0 is the less."""
    a, b, c = operands(is_real=True)
    nan, equal = _is_nan(a).choose(a, b), a.compare("oeq", b)
    maximum = (a.compare("ogt", b) | (equal & _has_sign(b))).choose(a, nan)
    minimum = (a.compare("olt", b) | (equal & _has_sign(a))).choose(a, nan)
    # The greater has a sign only if both have, and the less if either has.
    sign, both, either = _sign_bit, a.bits() & b.bits(), a.bits() | b.bits()
    greater = a.then("arith.maxnumf", b).bits() & (both | (lambda bits: sign(bits) - 1))
    less = a.then("arith.minnumf", b).bits() | (either & sign)
    by_bits = {"maximumf": greater, "minimumf": less}
    return [
        *[
            formula_rule(
                f"{name}-by-bits",
                f"arith.{name}",
                a.compare("uno", b).choose(math.nan, bits.real()),
                benefit=1,
            )
            for name, bits in by_bits.items()
        ],
        formula_rule("maximumf", "arith.maximumf", maximum),
        formula_rule("minimumf", "arith.minimumf", minimum),
        formula_rule(
            "clampf", "math.clampf", a.then("arith.minimumf", c).then("arith.maximumf", b)
        ),
    ]


def _exact() -> list[Rule]:
    a, b, _ = operands(is_real=True)
    joined = (_size(a).bits() | (b.bits() & _sign_bit)).real()
    whole = a.then("math.trunc")
    away = whole + a.compare("olt", 0).choose(-1.0, 1.0)
    is_finite = (_is_nan(a) | _is_infinite(a)) ^ 1
    normal = [
        formula_rule(
            f"isnormal-of-{type}",
            "math.isnormal",
            is_finite & _size(a).compare("oge", 2.0**exponent),
            only=type,
            benefit=exponent,
        )
        for type, exponent in (("f16", -14), ("f32", -126), ("f64", -1022))
    ]
    return [
        formula_rule("copysign-by-bits", "math.copysign", joined, benefit=1),
        formula_rule(
            "copysign-by-choice", "math.copysign", _has_sign(b).choose(-_size(a), _size(a))
        ),
        formula_rule(
            "round", "math.round", _size(a - whole).compare("oge", 0.5).choose(away, whole)
        ),
        formula_rule("isfinite", "math.isfinite", is_finite),
        *normal,
    ]


def _powers() -> list[Rule]:
    """Vulkan's `pow` is undefined for a base that is negative or zero."""
    x, y, _ = operands(is_real=True)
    exponent = operands(is_real=False)[1]
    is_whole = y.then("math.trunc").compare("oeq", y)
    is_odd = is_whole & (y * 0.5).then("math.trunc").compare("one", y * 0.5)
    is_extreme = x.compare("oeq", 0) | _is_infinite(x) | _is_infinite(y)
    grows = _size(x).compare("ogt", 1) ^ y.compare("olt", 0)
    size = is_extreme.choose(grows.choose(math.inf, 0), _size(x).then(f"{GLSL}Pow", y))
    has_no_root = x.compare("olt", 0) & (is_whole ^ 1) & (_is_infinite(x) ^ 1)
    signed = (is_odd & _has_sign(x)).choose(-size, size)
    power = (has_no_root | x.compare("uno", y)).choose(math.nan, signed)
    is_one = y.compare("oeq", 0) | x.compare("oeq", 1) | (x.compare("oeq", -1) & _is_infinite(y))

    real = Formula("arith.sitofp", [exponent], True, RESULT)
    by_size = _size(x).then("math.powf", real)
    by_parity = ((exponent & 1).compare("ne", 0) & _has_sign(x)).choose(-by_size, by_size)
    guess = _size(x).then(f"{GLSL}Pow", 1 / 3)
    root = guess - (guess - _size(x) / (guess * guess)) * (1 / 3)  # A step of Newton's method.
    is_own_root = x.compare("ueq", 0) | _is_infinite(x)
    return [
        formula_rule("powf", "math.powf", is_one.choose(1, power), only=_SINGLE),
        formula_rule("fpowi", "math.fpowi", by_parity),
        formula_rule(
            "cbrt", "math.cbrt", is_own_root.choose(x, root.then("math.copysign", x)), only=_SINGLE
        ),
    ]


def _series() -> list[Rule]:
    """Near zero, Vulkan's `exp` and `log` promise only an absolute error, so a series stands in."""
    x, _, _ = operands(is_real=True)
    exponential = x * x.polynomial([1 / math.factorial(n) for n in range(1, 10)])
    expm1 = _size(x).compare("olt", 0.5).choose(exponential, x.then("math.exp") - 1)
    s = x / (x + 2)  # log(1 + x) is 2 atanh(s).
    logarithm = s * (s * s).polynomial([2 / n for n in range(1, 18, 2)])
    is_near = x.compare("ogt", -0.5) & x.compare("olt", 1)
    log1p = (
        _size(x).compare("olt", 1e-8).choose(x, is_near.choose(logarithm, (x + 1).then("math.log")))
    )

    t = (_size(x) + 2).into(2)
    tail = _size(x).compare("ogt", 11).choose(0, t * (t.polynomial(_ERFC) - x * x).then("math.exp"))
    terms = [
        (-1) ** n * 2 / (math.sqrt(math.pi) * math.factorial(n) * (2 * n + 1)) for n in range(11)
    ]
    erf = (
        _size(x)
        .compare("olt", 1)
        .choose(x * (x * x).polynomial(terms), tail.taken_from(1).then("math.copysign", x))
    )
    return [
        formula_rule("expm1", "math.expm1", expm1, only=_SINGLE),
        formula_rule("log1p", "math.log1p", log1p, only=_SINGLE),
        formula_rule("log10", "math.log10", x.then("math.log2") * math.log10(2), only=_SINGLE),
        formula_rule("erf", "math.erf", erf, only=_SINGLE),
        formula_rule(
            "erfc", "math.erfc", x.compare("olt", 0).choose(tail.taken_from(2), tail), only=_SINGLE
        ),
    ]


def _angles() -> list[Rule]:
    y, x, _ = operands(is_real=True)
    # Vulkan's tanh may be sinh / cosh, which overflow. In 16 bits they do so from 11.
    tanh = (
        _size(y)
        .compare("ogt", 10)
        .choose(y.compare("olt", 0).choose(-1.0, 1.0), y.then(f"{GLSL}Tanh"))
    )
    on_axis = _has_sign(x).choose(math.pi, 0).then("math.copysign", y)
    is_flat = y.compare("oeq", 0) & (_is_nan(x) ^ 1)
    return [
        formula_rule("tanh", "math.tanh", tanh),
        formula_rule("atan", "math.atan", _unless_tiny(y, y.then(f"{GLSL}Atan"))),
        formula_rule("atan2", "math.atan2", is_flat.choose(on_axis, y.then(f"{GLSL}Atan2", x))),
        formula_rule("sincos", "math.sincos", y.then("math.sin"), y.then("math.cos")),
    ]


def _unless_tiny(x: Formula, odd: Formula) -> Formula:
    """For a function that starts as `x` does. Its instruction may lose that, and the sign of 0."""
    return _size(x).compare("olt", 2.0**-12).choose(x, odd)


def _hyperbolic() -> list[Rule]:
    """Vulkan defines these by `exp(x)` or `x * x`, which overflow before the result does."""
    x, _, _ = operands(is_real=True)
    root = (_size(x) * 0.5).then("math.exp")
    half_exp, log_of_double = root * 0.5 * root, _size(x).then("math.log") + math.log(2)
    is_steep, is_far = _size(x).compare("ogt", 10), _size(x).compare("ogt", 4096)
    sinh = is_steep.choose(half_exp.then("math.copysign", x), x.then(f"{GLSL}Sinh"))
    asinh = is_far.choose(log_of_double.then("math.copysign", x), x.then(f"{GLSL}Asinh"))
    acosh = is_far.choose(log_of_double, x.then(f"{GLSL}Acosh"))
    return [
        formula_rule("sinh", "math.sinh", _unless_tiny(x, sinh)),
        formula_rule("cosh", "math.cosh", is_steep.choose(half_exp, x.then(f"{GLSL}Cosh"))),
        formula_rule("asinh", "math.asinh", _unless_tiny(x, asinh), only=_SINGLE),
        formula_rule(
            "acosh", "math.acosh", x.compare("olt", 1).choose(math.nan, acosh), only=_SINGLE
        ),
        formula_rule("atanh", "math.atanh", _unless_tiny(x, x.then(f"{GLSL}Atanh"))),
    ]


def rules() -> list[Rule]:
    return [*_extremes(), *_exact(), *_powers(), *_series(), *_angles(), *_hyperbolic()]
