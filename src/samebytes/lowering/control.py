"""`scf` and calls, as SPIR-V's constructs. Every call is inlined."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Region, Value
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.types import BOOL, VIEW
from samebytes.spirv.dialect import listed

_NO_CONTROL: Final = '{literals = ["None"]}'
_LOOP: Final = ["spv.loop", "spv.break_if", "spv.continue", "spv.repeat"]


def _types(values: list[Value]) -> list[str]:
    return [value.type for value in values]


def _carried(types: list[str]) -> list[str]:
    if VIEW in types:
        raise DeclinedError("Vulkan cannot carry a memref through control flow")
    return types


def _arm(builder: Builder, region: Region, exit: str) -> Region:
    arm, inside, _ = builder.region()
    inside.op(exit, inside.inline(region, []) if region.blocks else [])
    return arm


def _if(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    arms = [_arm(builder, region, "spv.yield") for region in op.regions]
    types = _carried(builder.result_types())
    return builder.op("spv.selection", operands, types, _NO_CONTROL, regions=arms)


def _index_switch(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    cases = attributes.integer_array(op.signature.attribute("cases") or "")
    if any(not -(1 << 31) <= case < 1 << 31 for case in cases):
        raise DeclinedError("a case does not fit in 32 bits")
    entries = {
        "cases": listed([str(case) for case in cases]),
        "default": str(len(cases)),
        "literals": '["None"]',
        "targets": listed([str(index) for index in range(len(cases))]),
    }
    arms = [_arm(builder, each, "spv.break_switch") for each in (*op.regions[1:], op.regions[0])]
    types = _carried(builder.result_types())
    return builder.op("spv.switch", operands, types, attributes.dictionary(entries), regions=arms)


def _for(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    lower, upper, step, *initial = operands
    types = _carried(_types([lower, *initial]))
    less = "spv.SLessThan" if op.signature.attribute("unsignedCmp") is None else "spv.ULessThan"
    body, inside, arguments = builder.region(types)
    goes_on = inside.value(less, [arguments[0], upper], BOOL)
    inside.op("spv.break_if", [goes_on, *arguments[1:]], properties="{negated}")
    inside.op("spv.continue", [arguments[0], *inside.inline(op.regions[0], arguments)])
    latch, inside, arguments = builder.region(types)
    inside.op("spv.repeat", [inside.value("spv.IAdd", [arguments[0], step]), *arguments[1:]])
    return builder.op("spv.loop", [lower, *initial], types[1:], _NO_CONTROL, regions=[body, latch])


def _while(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    types = _carried(_types(operands))
    body, inside, arguments = builder.region(types)
    passed = inside.inline(op.regions[0], arguments)
    inside.op("spv.break_if", passed, properties="{negated}")
    inside.op("spv.continue", inside.inline(op.regions[1], passed[1:]))
    latch, inside, arguments = builder.region(types)
    inside.op("spv.repeat", arguments)
    results = _carried(builder.result_types())
    return builder.op("spv.loop", operands, results, _NO_CONTROL, regions=[body, latch])


def _execute_region(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    return builder.inline(op.regions[0], [])


def _stray_yield(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    raise DeclinedError("the op around it was not lowered")


def rules(callees: dict[Operation, Operation | str]) -> list[Rule]:
    """`callees` has the function for each call, or why it cannot be inlined."""

    def call(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        callee = callees.get(op, "its callee is unknown")
        if isinstance(callee, str):
            raise DeclinedError(callee)
        return builder.inline(callee.regions[0], operands)

    return [
        Rule("if", "scf.if", ["spv.selection", "spv.yield"], _if),
        Rule("index_switch", "scf.index_switch", ["spv.switch", "spv.break_switch"], _index_switch),
        Rule("for", "scf.for", [*_LOOP, "spv.SLessThan", "spv.ULessThan", "spv.IAdd"], _for),
        Rule("while", "scf.while", _LOOP, _while),
        Rule("execute_region", "scf.execute_region", [], _execute_region),
        # The rule for its holder takes its operands, so this one is never used. It lets a rule
        # that builds such a holder count as reaching legal ops.
        Rule("yield", "scf.yield", [], _stray_yield),
        Rule("call", "func.call", [], call),
    ]
