"""`arith.remf`, exactly. Vulkan's is `x - y * trunc(x / y)`, which is lost once that rounds."""

import math

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.formulas import loop_rule, operands
from samebytes.lowering.target.value_types import BOOL


def _approximate(builder: Builder, op: Operation, values: list[Value]) -> list[Value]:
    if not attributes.allows(op.signature, "afn"):
        raise DeclinedError("it needs fastmath<afn>")
    return [builder.value("spv.FRem", values)]


def _by_long_division() -> Rule:
    """The divisor is doubled, halved and subtracted, and none of those steps rounds."""
    x, y, found = operands(is_real=True)
    size, unit = x.then("math.absf"), y.then("math.absf")
    is_finite = x.cast("math.isfinite", BOOL)
    divides = is_finite & (unit + unit).compare("ogt", unit)  # So y is finite, and not 0.
    start = [divides.choose(size, 0), divides.choose(unit, 1)]
    otherwise = (is_finite & y.cast("math.isinf", BOOL)).choose(x, math.nan)
    end = divides.choose(found.then("math.copysign", x), otherwise)

    rest, multiple, divisor = operands(is_real=True)
    goes_on, less = rest.compare("oge", divisor), rest - multiple
    is_short, is_long = less.compare("oge", multiple), rest.compare("olt", multiple)
    step = [
        (goes_on & ((is_short | is_long) ^ 1)).choose(less, rest),
        is_short.choose(multiple + multiple, (goes_on & is_long).choose(multiple * 0.5, multiple)),
    ]
    return loop_rule(
        "remf-exactly", "arith.remf", [*start, start[1]], goes_on, [*step, divisor], end
    )


def rules() -> list[Rule]:
    return [Rule("remf", "arith.remf", ["spv.FRem"], _approximate, benefit=1), _by_long_division()]
