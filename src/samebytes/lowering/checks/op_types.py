"""The types that an op may have: a constraint on each operand and result, as in MLIR's ODS."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, final

from samebytes.ir.signature import Signature


@final
class Constraint:
    """`holds` tests one type of an op that has that signature. Only a memref, or a type that Vulkan
    has, is ever tested."""

    def __init__(
        self,
        holds: Callable[[str, Signature], bool],
        is_for_floats: bool = False,
        is_one_type: bool = False,
    ) -> None:
        self.holds = holds
        self.is_for_floats = is_for_floats
        self.is_one_type = is_one_type


def one_type(constraint: Constraint) -> Constraint:
    """A new constraint, which stands for the same type wherever one op has it."""
    return Constraint(constraint.holds, constraint.is_for_floats, is_one_type=True)


@final
class Many:
    """Any number of types, or none. It comes last."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint


Constraints: TypeAlias = Sequence[Constraint | Many]


@final
class OpType:
    """An op that `is_elementwise` does the same in each lane of a vector."""

    def __init__(
        self, operands: Constraints, results: Constraints, is_elementwise: bool = False
    ) -> None:
        self._operands = operands
        self._results = results
        self.is_elementwise = is_elementwise

    def is_for_floats(self) -> bool:
        both = [*self._operands, *self._results]
        return any(isinstance(each, Constraint) and each.is_for_floats for each in both)

    def admits(self, signature: Signature) -> bool:
        bound: dict[Constraint, str] = {}
        return _hold(self._operands, signature.operand_types, signature, bound) and _hold(
            self._results, signature.result_types, signature, bound
        )


def elementwise(operands: Constraints, results: Constraints) -> OpType:
    return OpType(operands, results, is_elementwise=True)


def _hold(
    constraints: Constraints,
    types: Sequence[str],
    signature: Signature,
    bound: dict[Constraint, str],
) -> bool:
    one_each: list[Constraint] = []
    for each in constraints:
        if isinstance(each, Many):
            one_each += [each.constraint for _ in types[len(one_each) :]]
        else:
            one_each.append(each)
    if len(one_each) != len(types):
        return False
    for constraint, type in zip(one_each, types, strict=True):
        if not constraint.holds(type, signature):
            return False
        if constraint.is_one_type and bound.setdefault(constraint, type) != type:
            return False
    return True
