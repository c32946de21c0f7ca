"""Reductions by the instructions of subgroups, which leave out the threads that are not there."""

from collections.abc import Callable
from typing import Final, final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, like
from samebytes.legalize import Builder
from samebytes.lowering.emit.combining import combining_kind, neutral
from samebytes.lowering.emit.compounds import (
    BY_LANES,
    from_lanes,
    gather,
    lanes_of,
    spread,
)
from samebytes.lowering.emit.float_formulas import size_of
from samebytes.lowering.emit.formulas import Formula, emitted_by, evaluate, operands
from samebytes.lowering.emit.indices import value_of
from samebytes.lowering.emit.requests import BUILT_IN, built_in
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, width
from samebytes.spirv import spv_ops
from samebytes.spirv.dialect import SUBGROUP_SCOPE
from samebytes.spirv.spv_ops import GROUP

_INSTRUCTIONS: Final = {
    "addi": "IAdd",
    "addf": "FAdd",
    "muli": "IMul",
    "mulf": "FMul",
    "minsi": "SMin",
    "minui": "UMin",
    "maxsi": "SMax",
    "maxui": "UMax",
    "andi": "BitwiseAnd",
    "ori": "BitwiseOr",
    "xori": "BitwiseXor",
}
_INFINITIES: Final = {32: 0xFF << 23, 64: 0x7FF << 52}


def _largest(bits: int) -> int:
    return (1 << bits - 1) - 1


def _least(bits: int) -> int:
    return -(1 << bits - 1)


def _flipped(bits: Formula) -> Formula:
    """Between a float's bits and an integer that is ordered as the float is, with -0 below 0."""
    return bits.compare("slt", 0).choose(bits ^ _largest, bits)


def _rank(of_nan: Callable[[int], int]) -> Formula:
    """The two extreme integers are themselves the ranks of NaNs."""
    bits = operands(is_real=True)[0].bits()
    is_nan = (bits & _largest).compare("sgt", lambda width: _INFINITIES[width])
    return is_nan.choose(of_nan, _flipped(bits))


# The instructions for floats pass over a NaN, and are undefined if there is nothing else.
_RANKS: Final = {
    "minimumf": _rank(_least),
    "maximumf": _rank(_largest),
    "minnumf": _rank(_largest),
    "maxnumf": _rank(_least),
}
_OF_RANK: Final = _flipped(operands(is_real=False)[0]).real()


def _signed_sum() -> Formula:
    """The second operand is negative if all terms have a sign. Then so has their sum."""
    total, signs = operands(is_real=True)[0], operands(is_real=False)[1]
    return signs.compare("slt", 0).choose(-size_of(total), total)


_SIGNED_SUM: Final = _signed_sum()

REDUCING: Final = [
    *(*BY_LANES, *emitted_by([*_RANKS.values(), _OF_RANK, _SIGNED_SUM]), BUILT_IN),
    *("spv.Constant", "spv.UMod", "spv.IEqual", "spv.Bitcast", "scf.for", "scf.yield"),
    *[f"arith.{each}" for each in "extf truncf extsi trunci".split()],
    *[GROUP + each for each in _INSTRUCTIONS.values()],
]


@final
class Reduction:
    """What `op` does to values of that type. A device may start a sum from 0, and so lose the sign
    of -0 + -0. If that matters, the reduction `restores_sign`."""

    def __init__(self, context: Context, op: Operation, type: str) -> None:
        self.kind = combining_kind(op, type)
        self.restores_sign = (
            self.kind == "addf"
            and context.keeps_special_values(32 if element(type) == BFLOAT else width(type))
            and not attributes.allows(op.signature, "nsz")
        )


def reduced(builder: Builder, how: Reduction, value: Value, cluster: int = 0) -> Value:
    """Over the subgroup, or over each cluster of it."""
    type, scalar, kind = value.type, element(value.type), how.kind
    if scalar == BOOL:  # Extending its sign keeps both kinds of order.
        wide = builder.value("arith.extsi", [value], like(type, INT))
        return builder.value("arith.trunci", [reduced(builder, how, wide, cluster)], type)
    if scalar == BFLOAT or (scalar == "f16" and kind in _RANKS):
        wide = builder.value("arith.extf", [value], like(type, SINGLE))
        return builder.value("arith.truncf", [reduced(builder, how, wide, cluster)], type)
    if kind in _RANKS:
        (rank,) = evaluate(builder, [_RANKS[kind]], [value])
        best = _across(builder, "maxsi" if kind.startswith("max") else "minsi", rank, cluster)
        return evaluate(builder, [_OF_RANK], [best])[0]
    total = _across(builder, kind, value, cluster)
    if not how.restores_sign:
        return total
    words = [_word_with_sign(builder, each) for each in lanes_of(builder, value)]
    signs = _across(builder, "andi", from_lanes(builder, words, like(type, INT)), cluster)
    return evaluate(builder, [_SIGNED_SUM], [total, signs])[0]


def _across(builder: Builder, kind: str, value: Value, cluster: int) -> Value:
    scope = value_of(builder, SUBGROUP_SCOPE)
    size = [value_of(builder, cluster)] if cluster else []
    how = spv_ops.reduction(is_clustered=cluster > 0)
    parts = [
        builder.value(GROUP + _INSTRUCTIONS[kind], [scope, each, *size], each.type, how)
        for each in spread(builder, [value])
    ]
    return gather(builder, parts, [value.type])[0]


def _word_with_sign(builder: Builder, number: Value) -> Value:
    """An `i32` with its sign. A conversion, or another width of integer, would need a feature."""
    if number.type == "f64":
        return lanes_of(builder, builder.value("spv.Bitcast", [number], "vector<2xi32>"))[1]
    if number.type == "f16":
        number = from_lanes(builder, [number, number], "vector<2xf16>")
    return builder.value("spv.Bitcast", [number], INT)


def reduced_in_turns(
    builder: Builder, how: Reduction, value: Value, size: int, stride: int
) -> Value:
    """No instruction has a stride, so the clusters that interleave take turns."""
    lane, turns = built_in(builder, "SubgroupLocalInvocationId"), value_of(builder, stride)
    own_turn, type = builder.value("spv.UMod", [lane, turns]), value.type
    body, inside, (turn, so_far) = builder.region([INT, type])
    is_own = inside.value("spv.IEqual", [turn, own_turn], BOOL)
    term = inside.value("arith.select", [is_own, value, neutral(inside, how.kind, type)], type)
    total = reduced(inside, how, term, size * stride)
    inside.op("scf.yield", [inside.value("arith.select", [is_own, total, so_far], type)])
    inputs = [value_of(builder, 0), turns, value_of(builder, 1), value]
    return builder.op("scf.for", inputs, [type], regions=[body])[0]
