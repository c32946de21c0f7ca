"""The kinds of reduction, which `gpu` and `vector` share."""

import math
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.emit.formulas import constant
from samebytes.lowering.target.value_types import is_float, width

# The `arith` ops that reductions combine by.
KINDS: Final = """addi addf muli mulf andi ori xori minsi minui maxsi maxui
    minnumf maxnumf minimumf maximumf""".split()
COMBINING: Final = [f"arith.{kind}" for kind in KINDS]

_NEUTRAL_FLOATS: Final = {
    "addf": -0.0,
    "mulf": 1.0,
    "minnumf": math.nan,
    "maxnumf": math.nan,
    "minimumf": math.inf,
    "maximumf": -math.inf,
}


def folded(builder: Builder, name: str, values: list[Value]) -> Value:
    if not values:
        raise DeclinedError("it has no value to give")
    total, *others = values
    for other in others:
        total = builder.value(name, [total, other])
    return total


def combining_kind(op: Operation, type: str) -> str:
    """One of `KINDS`, for such as `#vector.kind<add>`. Without any, it adds."""
    is_stated = op.signature.attribute("kind") or op.signature.attribute("op")
    is_optional = op.signature.name in ("vector.contract", "vector.outerproduct")
    kind = "add" if is_optional and not is_stated else attributes.combining_kind(op.signature)
    if kind.endswith("f") != is_float(type) and kind not in ("add", "mul"):
        raise DeclinedError(f"'{kind}' is not for {type}")
    kind = kind if kind in KINDS else kind + ("f" if is_float(type) else "i")
    if kind not in KINDS:
        raise DeclinedError("its kind is unknown")
    return kind


def neutral(builder: Builder, kind: str, type: str) -> Value:
    """What changes nothing that it is combined with."""
    if kind in _NEUTRAL_FLOATS:
        return constant(builder, _NEUTRAL_FLOATS[kind], type)
    least = -(1 << width(type) - 1)
    integers = {"muli": 1, "andi": -1, "minui": -1, "maxsi": least, "minsi": ~least}
    return constant(builder, integers.get(kind, 0), type)
