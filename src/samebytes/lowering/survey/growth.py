"""How much kernels grow when calls are inlined and vectors unrolled, found without doing that."""

from collections.abc import Mapping
from math import isqrt, prod
from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature
from samebytes.ir.types import element, element_count
from samebytes.lowering.target.memref_types import static_sizes
from samebytes.lowering.target.value_types import BFLOAT, is_wide

MOST_ADDED: Final = 200_000
_DEEPEST: Final = 1023  # SPIR-V's limit on nested control flow.

_OF_BFLOAT: Final = 10  # To round each result.
_FREE: Final = ("vector.shape_cast", "arith.constant")
_STATIC_OPERANDS: Final = {"vector.extract": 1, "vector.insert": 2}  # Any others are positions.
_ELEMENTS_PER_OP: Final = 16  # Of a constant table, which is spelled out even if it is a splat.


def _cost(signature: Signature, sizes: Mapping[str, int]) -> int:
    """For one lane."""
    dialect, _, name = signature.name.rpartition(".")
    if name.startswith("transfer_") and "false" in (signature.attribute("in_bounds") or "false"):
        return sizes.get("vector.maskedload", 1)
    size = sizes.get(signature.name, 1)
    is_rounded = dialect in ("arith", "math") and BFLOAT in map(element, signature.result_types)
    if is_rounded and name not in ("constant", "select"):
        return size + _OF_BFLOAT * (4 if name == "fma" else 1)
    return size


def _copies(signature: Signature) -> int:
    """An op on wide vectors becomes one for each lane, and a contraction one for each product. A
    position that only the run knows takes a test and a choice for each lane."""
    types = signature.operand_types + signature.result_types
    counts = [element_count(each) for each in types if is_wide(each)]
    if not counts or signature.name in _FREE:
        return 1
    if signature.name in _STATIC_OPERANDS:
        is_dynamic = len(signature.operand_types) > _STATIC_OPERANDS[signature.name]
        return 2 * max(counts) if is_dynamic else 1
    if signature.name == "vector.contract":
        return isqrt(prod([element_count(each) for each in signature.operand_types]))
    return max(counts)


@final
class Growth:
    """The cost of a function counts its callees once for each call. What is written in the file
    is free: the limit is on what copying adds to that, over all kernels."""

    def __init__(self, op_sizes: Mapping[str, int]) -> None:
        self._op_sizes = op_sizes
        self._costs: dict[Operation, int] = {}
        self._depths: dict[Operation, int] = {}
        self._by_signature: dict[Signature, tuple[int, int]] = {}
        self._written = 0
        self._total = 0

    def measure(self, function: Operation, symbols: dict[Operation, Operation | str]) -> None:
        """Its callees must have been measured."""
        cost, deepest, region_ops = 0, 0, [(function, 0)]
        for region_op, depth in region_ops:  # Grows as it is read.
            deepest = max(deepest, depth)
            for op in walk.ops_of(region_op):
                own, copies = self._cost_and_copies(op.signature)
                self._written += own
                cost += own * copies
                if op.regions:
                    is_inlined = op.signature.name == "scf.execute_region"
                    region_ops.append((op, depth if is_inlined else depth + 1))
                elif isinstance(named := symbols.get(op), Operation):
                    cost += self._costs[named]
                    deepest = max(deepest, depth + self._depths[named])
        if function.signature.attribute("constant") is not None:
            sizes = static_sizes(function.signature.attribute("type") or "")
            cost += min(prod([each or 1 for each in sizes]), 1 << 16) // _ELEMENTS_PER_OP
        # Without a cap, a long chain of calls would make numbers of as many bits.
        self._costs[function], self._depths[function] = min(cost, 1 << 40), deepest

    def _cost_and_copies(self, signature: Signature) -> tuple[int, int]:
        if signature not in self._by_signature:
            self._by_signature[signature] = _cost(signature, self._op_sizes), _copies(signature)
        return self._by_signature[signature]

    def add_kernel(self, kernel: Operation) -> str:
        """What limit is passed, or ""."""
        self._total += self._costs[kernel]
        if self._total - self._written > MOST_ADDED:
            return f"inlining and unrolling it would add over {MOST_ADDED:,} ops, the limit"
        if self._depths[kernel] > _DEEPEST:
            return f"its control flow is nested over {_DEEPEST:,} deep, which SPIR-V does not allow"
        return ""
