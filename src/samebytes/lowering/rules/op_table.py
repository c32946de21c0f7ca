"""The rows of all dialects, and the rules that they make."""

from collections.abc import Sequence
from typing import Final, final

from samebytes.ir.attributes import SpellingError
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.ir.types import element
from samebytes.legalize import SAME_OP, Builder, DeclinedError, Rule, RuleError, UnsuitedError
from samebytes.lowering.checks.known_attributes import foreign_attributes
from samebytes.lowering.emit.compounds import BY_LANES
from samebytes.lowering.emit.formulas import Formula, emitted_by
from samebytes.lowering.emit.indices import FOLDED, fold, value_of
from samebytes.lowering.emit.sanitizer import CHECKING
from samebytes.lowering.rules import (
    affine,
    arith,
    arith_float,
    arith_integer,
    fma,
    func,
    index,
    internal_ops,
    math_float,
    math_integer,
    memref,
    memref_global,
    memref_views,
    other_dialects,
    scf,
)
from samebytes.lowering.rules.bfloat import IN_SINGLE
from samebytes.lowering.rules.gpu import all_reduce, matrices, printing, subgroups, threads
from samebytes.lowering.rules.rows import Row, Way, way_in_context
from samebytes.lowering.rules.vector import lane_moves, masking, reductions, transfers
from samebytes.lowering.rules.vector.by_lanes import LANE_BY_LANE
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BFLOAT, is_wide


def _by_name(*files: list[Row]) -> dict[str, Row]:
    table: dict[str, Row] = {}
    for rows in files:
        for row in rows:
            if table.setdefault(row.name, row) is not row:
                raise RuleError(f"'{row.name}' has two rows")
    return table


TABLE: Final = _by_name(
    affine.ROWS,
    all_reduce.ROWS,
    arith.ROWS,
    arith_float.ROWS,
    arith_integer.ROWS,
    fma.ROWS,
    func.ROWS,
    index.ROWS,
    internal_ops.ROWS,
    lane_moves.ROWS,
    masking.ROWS,
    math_float.ROWS,
    math_integer.ROWS,
    matrices.ROWS,
    memref.ROWS,
    memref_global.ROWS,
    memref_views.ROWS,
    other_dialects.ROWS,
    printing.ROWS,
    reductions.ROWS,
    scf.ROWS,
    subgroups.ROWS,
    threads.ROWS,
    transfers.ROWS,
)
OP_SIZES: Final = {name: row.size for name, row in TABLE.items()}

# The cases of an op. A row's own ways are for the first, to which the others lead.
_PLAIN: Final = "plain"
_COMPOUND: Final = "compound"  # It is elementwise, and has a wide vector or a `bf16`.
_UNTESTED: Final = "untested"  # Under `run`, it is on indices that may overflow.


def built_in_rules(context: Context) -> list[Rule]:
    """An elementwise op needs no ways of its own for wide vectors and `bf16`."""
    maker, rules = _RuleMaker(context), list[Rule]()
    for row in TABLE.values():
        rules += [maker.rule(row, each, _PLAIN) for each in row.ways]
        if row.type.is_elementwise:
            rules.append(maker.rule(row, LANE_BY_LANE, _COMPOUND))
        if row.type.is_elementwise and row.type.is_for_floats():
            rules.append(maker.rule(row, IN_SINGLE, _COMPOUND))
        if context.sanitizer.is_on and row.fits_if is not None:
            rules.append(maker.rule(row, _tested(row.fits_if), _UNTESTED))
    return rules


def _tested(fits: Formula) -> Way:
    """It leaves the same op on `i32`, which needs no test, to the row's other ways."""

    def rewrite(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        context.sanitizer.arithmetic(builder, op, fits, operands)
        stated = op.signature
        return builder.op(
            stated.name, operands, builder.result_types(), stated.properties, stated.attributes
        )

    emits = [SAME_OP, *CHECKING, *BY_LANES, *emitted_by([fits])]
    return way_in_context(rewrite, emits, "{dialect}-{op}-tested")


def ignored_attributes(signature: Signature) -> list[str]:
    """Those of foreign dialects. An op without a row is left to a user's own rules."""
    if signature.name == "memref.global":
        return foreign_attributes(signature, memref_global.OF_A_GLOBAL)
    row = TABLE.get(signature.name)
    return [] if row is None else foreign_attributes(signature, row.attributes)


@final
class _RuleMaker:
    """A way sees no op that its row does not admit, or that is known to leave the range of an
    index."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._cases: dict[Signature, str] = {}  # For each that has been admitted.

    def rule(self, row: Row, way: Way, case: str) -> Rule:
        lower, folds = way.bind(self._context), row.name in FOLDED

        def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> Sequence[Value]:
            found = self._admitted_case(row, op)
            if found == _COMPOUND and case == _PLAIN:
                raise UnsuitedError("it is for the types that Vulkan has")
            if found == _UNTESTED and case != _UNTESTED:
                raise UnsuitedError("an index must be tested first")
            if case == _UNTESTED and found != _UNTESTED:
                raise UnsuitedError("it is for indices")
            if folds and (number := fold(op, operands)) is not None:
                return [value_of(builder, number)]
            try:
                return lower(builder, op, operands)
            except SpellingError as error:
                raise DeclinedError(str(error)) from None

        emits = list(way.emits)
        if folds:
            emits.append("spv.Constant")
        if self._context.sanitizer.is_on:
            emits += way.if_sanitized
        dialect, _, op_name = row.name.partition(".")
        name = way.name.replace("{dialect}", dialect).replace("{op}", op_name.replace(".", "-"))
        return Rule(name, row.name, emits, rewrite, way.benefit)

    def _admitted_case(self, row: Row, op: Operation) -> str:
        signature = op.signature
        row.check_regions(op)
        if signature not in self._cases:
            row.check_signature(signature, is_input=signature in self._context.uses)
            self._cases[signature] = self._case_of(row, signature)
        return self._cases[signature]

    def _case_of(self, row: Row, signature: Signature) -> str:
        types = signature.operand_types + signature.result_types
        may_overflow = row.fits_if is not None and element(types[0]) == "index"
        if may_overflow and self._context.sanitizer.is_on:
            return _UNTESTED
        is_bfloat = BFLOAT in types and signature.name != "arith.select"
        has_compounds = is_bfloat or any(is_wide(each) for each in types)
        return _COMPOUND if has_compounds and row.type.is_elementwise else _PLAIN
