"""Which shared array comes first.

Drivers lay them out in the order in which they are declared. Once a loop is unrolled, neighbouring
elements are read by one wide load anywhere. Those a stride apart are read in pairs on AMD's GPUs,
but only within the first KiB.
"""

from collections import Counter

from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.spirv.dialect import storage_class
from samebytes.spirv.spv_types import WORKGROUP


def has_several_shared_variables(shader: Operation) -> bool:
    return len([op for op in walk.ops_of(shader) if _is_shared_variable(op)]) > 1


def put_strided_arrays_first(shader: Operation) -> None:
    ops = shader.regions[0].blocks[0].operations
    places = [n for n, op in enumerate(ops) if _is_shared_variable(op)]
    if len(places) < 2:
        return
    strided: Counter[Operation | None] = Counter()
    for loop in [op for op in walk.all_ops(shader) if op.signature.name == "spv.loop"]:
        body = loop.regions[0].blocks[0]
        for op in body.operations:
            chain = op.operands[0].definer if op.signature.name == "spv.Load" else None
            if (
                chain is not None
                and chain.operands
                and _is_strided(chain.operands[-1], body.arguments)
            ):
                strided[chain.operands[0].definer] += 1
    # Each must follow the constants and types of its own, so all go where the last one is.
    variables = sorted([ops[n] for n in places], key=lambda op: -strided[op])
    others = [op for op in ops[: places[-1]] if not _is_shared_variable(op)]
    ops[: places[-1] + 1] = others + variables


def _is_shared_variable(op: Operation) -> bool:
    return op.signature.name == "spv.Variable" and storage_class(op.results[0].type) == WORKGROUP


def _is_strided(index: Value, counters: list[Value]) -> bool:
    """Whether a term of it is a multiple of one of `counters`."""
    terms, seen = [index], {index}
    for term in terms:  # Grows as it is read.
        name, operands = (
            (term.definer.signature.name, term.definer.operands) if term.definer else ("", [])
        )
        if name == "spv.IMul" and any(each in counters for each in operands):
            return True
        if name == "spv.IAdd":
            terms += [each for each in operands if each not in seen]
            seen.update(operands)
    return False
