"""`vector.mask`, which hands its mask to the one op in it."""

from collections.abc import Callable
from typing import Final, TypeAlias

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import like
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import NUMBER, VECTOR
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.regions import expect_types, types_of
from samebytes.lowering.emit.sanitizer import CHECKING_INDICES
from samebytes.lowering.rules.rows import Row, way_in_context
from samebytes.lowering.rules.vector import reductions, transfers
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL

_Maskable: TypeAlias = Callable[[Context, Builder, Operation, list[Value], Value], list[Value]]

_MASKABLE: Final[dict[str, _Maskable]] = {
    "vector.reduction": reductions.reduce_lanes,
    "vector.multi_reduction": reductions.reduce_lanes,
    "vector.contract": reductions.contract,
    "vector.outerproduct": reductions.outer_product,
    "vector.transfer_read": transfers.load,
    "vector.gather": transfers.load,
    "vector.transfer_write": transfers.store,
}
_INNER_ROWS: Final = {row.name: row for row in reductions.ROWS + transfers.ROWS}


def _mask(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    mask, *passed = operands
    ops = [each for block in op.regions[0].blocks for each in block.operations]
    if not 1 <= len(ops) <= 2 or ops[-1].signature.name != "vector.yield":
        raise DeclinedError("it needs at most one op, and then vector.yield")
    expect_types(list(ops[-1].signature.operand_types), list(op.signature.result_types))
    if len(ops) == 1:
        results = [builder.converted(each) for each in ops[0].operands]
    else:
        inner, name = ops[0], ops[0].signature.name
        if name not in _MASKABLE or ops[1].operands != inner.results:
            names = ", ".join([each.removeprefix("vector.") for each in _MASKABLE])
            raise DeclinedError(f"it must yield what one of these gives: {names}")
        _INNER_ROWS[name].check_signature(inner.signature)
        given = [builder.converted(each) for each in inner.operands]
        results = _MASKABLE[name](context, builder, inner, given, mask)
    for other in passed[:1]:
        expect_types([mask.type, *types_of(results)], [like(other.type, BOOL), other.type])
        results = [builder.value("arith.select", [mask, results[0], other], other.type)]
    return results


ROWS: Final = [
    Row(
        "vector.mask",
        OpType([VECTOR, Many(NUMBER)], [Many(NUMBER)]),
        way_in_context(_mask, [*reductions.EMITS, *transfers.EMITS], if_sanitized=CHECKING_INDICES),
        regions=1,
    ),
]
