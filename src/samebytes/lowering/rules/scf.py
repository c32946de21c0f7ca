"""`scf` and calls, as SPIR-V's constructs. Every call is inlined."""

from typing import Final

from samebytes.ir import attributes, syntax
from samebytes.ir.core import Operation, Region, Value
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.emit.compounds import BUNDLING, gather, spread, spread_types
from samebytes.lowering.emit.indices import check_counter, checked, known
from samebytes.lowering.emit.regions import (
    NO_CONTROL,
    RETURNS,
    SELECTING,
    expect_types,
    inlined,
    types_of,
)
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT
from samebytes.spirv.dialect import listed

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
        exit, [] if is_empty else spread(inside, inlined(inside, region, [], "scf.yield", types))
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
    entries = {
        "cases": listed([str(case) for case in cases]),
        "default": str(len(cases)),
        "literals": '["None"]',
        "targets": listed([str(index) for index in range(len(cases))]),
    }
    arms = [_arm(builder, each, "spv.break_switch") for each in (*op.regions[1:], op.regions[0])]
    return _construct(builder, "spv.switch", operands, syntax.dictionary(entries), arms)


def _for(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    lower, upper, step, *initial = operands
    types = types_of([lower, *initial])
    expect_types(types_of([upper, step, *initial]), [lower.type] * 2 + builder.result_types())
    is_signed = op.signature.attribute("unsignedCmp") is None
    if is_signed and op.signature.operand_types[0] == "index":
        check_counter(known(lower), known(upper), known(step))
    less = "spv.SLessThan" if is_signed else "spv.ULessThan"
    body, inside, arguments = builder.region(spread_types(types))
    goes_on = inside.value(less, [arguments[0], upper], BOOL)
    inside.op("spv.break_if", [goes_on, *arguments[1:]], properties="{negated}")
    carried = inlined(
        inside, op.regions[0], gather(inside, arguments, types), "scf.yield", types[1:]
    )
    inside.op("spv.continue", [arguments[0], *spread(inside, carried)])
    latch, inside, arguments = builder.region(spread_types(types))
    inside.op("spv.repeat", [inside.value("spv.IAdd", [arguments[0], step]), *arguments[1:]])
    return _construct(builder, "spv.loop", [lower, *initial], NO_CONTROL, [body, latch])


def _while(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    types, (before, after) = types_of(operands), op.regions
    body, inside, arguments = builder.region(spread_types(types))
    state = gather(inside, arguments, types)
    passed = inlined(inside, before, state, "scf.condition", [BOOL, *builder.result_types()])
    parts = spread(inside, passed)
    inside.op("spv.break_if", parts, properties="{negated}")
    state = gather(inside, parts[1:], types_of(passed[1:]))
    inside.op("spv.continue", spread(inside, inlined(inside, after, state, "scf.yield", types)))
    latch, inside, arguments = builder.region(spread_types(types))
    inside.op("spv.repeat", arguments)
    return _construct(builder, "spv.loop", operands, NO_CONTROL, [body, latch])


def _parallel(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """One thread takes all the trips, in order."""
    types = builder.result_types()
    rank = (len(operands) - len(types)) // 3
    expect_types(types_of(operands), [INT] * 3 * max(1, rank) + types)
    bounds = [operands[axis : 3 * rank : rank] for axis in range(rank)]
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
    terms = inlined(builder, region, indices, "scf.reduce scf.yield", types)
    ways = region.blocks[0].operations[-1].regions
    if len(ways) != len(terms):
        raise DeclinedError("it needs a reduction for each result")
    return [
        inlined(builder, way, [total, term], "scf.reduce.return", [total.type])[0]
        for way, total, term in zip(ways, totals, terms, strict=True)
    ]


def _execute_region(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return inlined(builder, op.regions[0], [], "scf.yield", builder.result_types())


def _stray_yield(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    raise DeclinedError("the op around it was not lowered")


def rules(context: Context) -> list[Rule]:
    def call(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        callee = context.named_by(op, "callee")
        block = callee.regions[0].blocks[0]
        results = inlined(builder, callee.regions[0], operands, RETURNS, builder.result_types())
        stated = [*op.signature.operand_types, *op.signature.result_types]
        expect_types(stated, types_of(block.arguments + block.operations[-1].operands))
        return results

    return [
        Rule("if", "scf.if", SELECTING, _if),
        Rule(
            "index_switch",
            "scf.index_switch",
            ["spv.switch", "spv.break_switch", *BUNDLING],
            _index_switch,
        ),
        Rule("for", "scf.for", [*_LOOP, "spv.SLessThan", "spv.ULessThan", "spv.IAdd"], _for),
        Rule("while", "scf.while", _LOOP, _while),
        Rule("parallel", "scf.parallel", ["scf.for", "scf.yield"], _parallel),
        Rule("execute_region", "scf.execute_region", [], _execute_region),
        # The rule for their parent takes their operands, so these are never used. They let a rule
        # that builds such a parent count as reaching legal ops.
        Rule("yield", "scf.yield", [], _stray_yield),
        Rule("condition", "scf.condition", [], _stray_yield),
        Rule("call", "func.call", [], call),
    ]
