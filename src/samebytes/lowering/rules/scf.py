"""The `scf` dialect, as SPIR-V's constructs."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Region, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import ANY, ANY_TYPES, I1, INDEX, SCALAR_INTEGER
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.compounds import BUNDLING, gather, spread, spread_types
from samebytes.lowering.emit.indices import check_counter, checked, known
from samebytes.lowering.emit.regions import SELECTING, expect_types, inlined, types_of
from samebytes.lowering.emit.sanitizer import CHECKING_INDICES
from samebytes.lowering.rules.affine import LOOP_BOUNDS
from samebytes.lowering.rules.rows import Row, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT
from samebytes.spirv import spv_ops
from samebytes.spirv.spv_ops import NO_CONTROL

_LOOP: Final = ["spv.loop", "spv.break_if", "spv.continue", "spv.repeat", *BUNDLING]
_MOST_CASES: Final = 16_383


def _construct(
    builder: Builder, name: str, operands: list[Value], properties: str, regions: list[Region]
) -> list[Value]:
    """One that gives the results of the rule's op."""
    types = builder.result_types()
    parts = builder.op(
        name, spread(builder, operands), spread_types(types), properties, regions=regions
    )
    return gather(builder, parts, types)


def _arm(builder: Builder, region: Region, exit: str) -> Region:
    arm, inside, _ = builder.region()
    types = builder.result_types()
    is_empty = not region.blocks and not types
    inside.op(
        exit, [] if is_empty else spread(inside, inlined(inside, region, [], ["scf.yield"], types))
    )
    return arm


def _if(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    arms = [_arm(builder, region, "spv.yield") for region in op.regions]
    return _construct(builder, "spv.selection", operands, NO_CONTROL, arms)


def _index_switch(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    cases = [checked(each) for each in attributes.integers(op.signature, "cases")]
    if not len(set(cases)) == len(cases) == len(op.regions) - 1:
        raise DeclinedError("it needs distinct cases, a region for each, and a default")
    if len(cases) > _MOST_CASES:
        raise DeclinedError(f"SPIR-V allows at most {_MOST_CASES:,} cases")
    arms = [_arm(builder, each, "spv.break_switch") for each in (*op.regions[1:], op.regions[0])]
    return _construct(builder, "spv.switch", operands, spv_ops.switch(cases), arms)


def _for(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    lower, upper, step, *initial = operands
    types = types_of([lower, *initial])
    expect_types(types_of([upper, step, *initial]), [lower.type] * 2 + builder.result_types())
    is_signed = op.signature.attribute("unsignedCmp") is None
    if op.signature.operand_types[0] == "index":
        if is_signed:
            check_counter(known(lower), known(upper), known(step))
        upper = context.sanitizer.upper_bound(builder, op, [lower, upper, step], is_signed)
    less = "spv.SLessThan" if is_signed else "spv.ULessThan"
    body, inside, arguments = builder.region(spread_types(types))
    goes_on = inside.value(less, [arguments[0], upper], BOOL)
    inside.op("spv.break_if", [goes_on, *arguments[1:]], properties=spv_ops.NEGATED)
    carried = inlined(
        inside, op.regions[0], gather(inside, arguments, types), ["scf.yield"], types[1:]
    )
    inside.op("spv.continue", [arguments[0], *spread(inside, carried)])
    latch, inside, arguments = builder.region(spread_types(types))
    inside.op("spv.repeat", [inside.value("spv.IAdd", [arguments[0], step]), *arguments[1:]])
    return _construct(builder, "spv.loop", [lower, *initial], NO_CONTROL, [body, latch])


def _while(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    types, (before, after) = types_of(operands), op.regions
    body, inside, arguments = builder.region(spread_types(types))
    state = gather(inside, arguments, types)
    passed = inlined(inside, before, state, ["scf.condition"], [BOOL, *builder.result_types()])
    parts = spread(inside, passed)
    inside.op("spv.break_if", parts, properties=spv_ops.NEGATED)
    state = gather(inside, parts[1:], types_of(passed[1:]))
    inside.op("spv.continue", spread(inside, inlined(inside, after, state, ["scf.yield"], types)))
    latch, inside, arguments = builder.region(spread_types(types))
    inside.op("spv.repeat", arguments)
    return _construct(builder, "spv.loop", operands, NO_CONTROL, [body, latch])


def _parallel(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    """One thread takes all the trips, in order."""
    types = builder.result_types()
    rank = (len(operands) - len(types)) // 3
    expect_types(types_of(operands), [INT] * 3 * max(1, rank) + types)
    bounds = [operands[axis : 3 * rank : rank] for axis in range(rank)]
    for each in bounds:
        each[1] = context.sanitizer.upper_bound(builder, op, each)
    return _nest(builder, op.regions[0], bounds, [], operands[3 * rank :])


def _nest(
    builder: Builder,
    region: Region,
    bounds: list[list[Value]],
    indices: list[Value],
    totals: list[Value],
) -> list[Value]:
    types = types_of(totals)
    if bounds:
        check_counter(known(bounds[0][0]), known(bounds[0][1]), known(bounds[0][2]))
        body, inside, (index, *state) = builder.region([INT, *types])
        inside.op("scf.yield", _nest(inside, region, bounds[1:], [*indices, index], state))
        return builder.op("scf.for", bounds[0] + totals, types, regions=[body])
    terms = inlined(builder, region, indices, ["scf.reduce", "scf.yield"], types)
    ways = region.blocks[0].operations[-1].regions
    if len(ways) != len(terms):
        raise DeclinedError("it needs a reduction for each result")
    return [
        inlined(builder, way, [total, term], ["scf.reduce.return"], [total.type])[0]
        for way, total, term in zip(ways, totals, terms, strict=True)
    ]


def _execute_region(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return inlined(builder, op.regions[0], [], ["scf.yield"], builder.result_types())


def _stray_yield(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    raise DeclinedError("the op around it was not lowered")


# The way of its parent takes a terminator's operands, so this is never used. It lets a way that
# builds such a parent count as reaching legal ops.
_TERMINATOR: Final = way(_stray_yield, [])

ROWS: Final = [
    Row("scf.if", OpType([I1], [Many(ANY)]), way(_if, SELECTING), regions=2),
    Row(
        "scf.index_switch",
        OpType([INDEX], [Many(ANY)]),
        way(_index_switch, ["spv.switch", "spv.break_switch", *BUNDLING]),
        attributes=["cases"],
        regions=None,
    ),
    Row(
        "scf.for",
        OpType([SCALAR_INTEGER, SCALAR_INTEGER, SCALAR_INTEGER, Many(ANY)], [Many(ANY)]),
        way_in_context(
            _for,
            [*_LOOP, "spv.SLessThan", "spv.ULessThan", "spv.IAdd"],
            if_sanitized=CHECKING_INDICES,
        ),
        attributes=["unsignedCmp", *LOOP_BOUNDS],  # MLIR leaves those of an affine.for on it.
        regions=1,
    ),
    Row("scf.while", ANY_TYPES, way(_while, _LOOP), regions=2),
    Row(
        "scf.parallel",
        ANY_TYPES,
        way_in_context(_parallel, ["scf.for", "scf.yield"], if_sanitized=CHECKING_INDICES),
        attributes=["mapping"],  # It is only for a pass that makes a launch of the loop.
        regions=1,
    ),
    Row("scf.execute_region", OpType([], [Many(ANY)]), way(_execute_region, []), regions=1),
    Row("scf.yield", ANY_TYPES, _TERMINATOR),
    Row("scf.condition", ANY_TYPES, _TERMINATOR),
]
