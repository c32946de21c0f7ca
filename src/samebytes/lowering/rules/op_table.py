"""What comes before every built-in rule."""

from collections.abc import Container, Sequence
from typing import final

from samebytes.ir.attributes import SpellingError
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.legalize import Builder, DeclinedError, Rule, UnsuitedError
from samebytes.lowering.checks import op_types
from samebytes.lowering.checks.known_attributes import check_attributes
from samebytes.lowering.emit.indices import FOLDED, fold, value_of
from samebytes.lowering.target.value_types import BFLOAT, is_wide


@final
class Guard:
    """A guarded rule sees no op that is malformed, has an unknown attribute, or is known to leave
    the range of an index. `inputs` are the signatures that no rule made."""

    def __init__(self, inputs: Container[Signature]) -> None:
        self._inputs = inputs
        self._has_compounds: dict[Signature, bool] = {}  # For each that has passed.

    def around(self, rule: Rule, takes_compounds: bool = False) -> Rule:
        """Unless it `takes_compounds`, a rule for arithmetic sees no wide vector and no `bf16`."""
        folds = rule.root in FOLDED
        is_plain = not takes_compounds and rule.root in op_types.ELEMENTWISE

        def rewrite(builder: Builder, op: Operation, operands: list[Value]) -> Sequence[Value]:
            if self._check(op) and is_plain:
                raise UnsuitedError("it is for the types that Vulkan has")
            if folds and (number := fold(op, operands)) is not None:
                return [value_of(builder, number)]
            try:
                return rule.rewrite(builder, op, operands)
            except SpellingError as error:
                raise DeclinedError(str(error)) from None

        emits = [*rule.emits, "spv.Constant"] if folds else rule.emits
        return Rule(rule.name, rule.root, emits, rewrite, rule.benefit)

    def _check(self, op: Operation) -> bool:
        signature = op.signature
        if not op_types.has_its_regions(op):
            raise DeclinedError("it has the wrong number of regions or successors")
        if signature not in self._has_compounds:
            check_attributes(signature)
            if signature in self._inputs:
                check_form(signature)
            types = signature.operand_types + signature.result_types
            is_bfloat = BFLOAT in types and signature.name != "arith.select"
            self._has_compounds[signature] = is_bfloat or any(is_wide(each) for each in types)
        return self._has_compounds[signature]


def check_form(signature: Signature) -> None:
    if not op_types.has_its_types(signature):
        operands, results = ", ".join(signature.operand_types), ", ".join(signature.result_types)
        raise DeclinedError(f"its type cannot be ({operands}) -> ({results})")
