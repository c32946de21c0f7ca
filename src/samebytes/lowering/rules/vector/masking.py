"""`vector.mask`, which hands its mask to the one op in it."""

from functools import partial

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import like
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.lowering.checks.known_attributes import check_attributes
from samebytes.lowering.emit.regions import expect_types, types_of
from samebytes.lowering.emit.sanitizer import Checks
from samebytes.lowering.rules.op_table import check_form
from samebytes.lowering.rules.vector import reductions, transfers
from samebytes.lowering.target.value_types import BOOL


def _mask(
    ways: dict[str, reductions.Maskable], builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    mask, *passed = operands
    ops = [each for block in op.regions[0].blocks for each in block.operations]
    if not 1 <= len(ops) <= 2 or ops[-1].signature.name != "vector.yield":
        raise DeclinedError("it needs at most one op, and then vector.yield")
    expect_types(list(ops[-1].signature.operand_types), list(op.signature.result_types))
    if len(ops) == 1:
        results = [builder.converted(each) for each in ops[0].operands]
    else:
        inner = ops[0]
        maskable = ways.get(inner.signature.name.removeprefix("vector."))
        if maskable is None or ops[1].operands != inner.results:
            raise DeclinedError(f"it must yield what one of these gives: {', '.join(ways)}")
        check_attributes(inner.signature)
        check_form(inner.signature)
        results = maskable(builder, inner, [builder.converted(v) for v in inner.operands], mask)
    for other in passed[:1]:
        expect_types([mask.type, *types_of(results)], [like(other.type, BOOL), other.type])
        results = [builder.value("arith.select", [mask, results[0], other], other.type)]
    return results


def rules(checks: Checks) -> list[Rule]:
    ways: dict[str, reductions.Maskable] = {
        **reductions.MASKABLE,
        "transfer_read": partial(transfers.load, checks),
        "gather": partial(transfers.load, checks),
        "transfer_write": partial(transfers.store, checks),
    }
    emits = [*reductions.EMITS, *transfers.EMITS, *checks.emits]
    return [Rule("mask", "vector.mask", emits, partial(_mask, ways))]
