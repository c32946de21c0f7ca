"""An entry point with a copy of each callee in place of its call, for analyses alone."""

from samebytes.hints import Final
from samebytes.ir import walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.cloning import clone
from samebytes.ir.core import Block, Operation, Value
from samebytes.spirv.dialect import CALL, ID_TYPE, PARAMETER
from samebytes.spirv.shader import Shader

_MOST_OPS: Final = 500_000


def inlined_copy(shader: Shader, entry_point: Operation) -> list[Operation] | None:
    """Each call is an `spv.inlined`, and debug information is left out. None if a function cannot
    be inlined, or is a callback."""
    blocks, results, budget = [Block()], dict[Value, Value](), _MOST_OPS
    blocks[0].operations = [new_op(shader.signatures, CALL, "", entry_point.operands[:1])]
    for block in blocks:  # Grows as it is read.
        block.operations = [op for op in block.operations if not op.signature.facts.debug]
        for index, op in enumerate(block.operations):
            op.operands = [results.get(each, each) for each in op.operands]
            if op.signature.name == CALL:
                construct = _copy_callee(shader, op)
                budget -= len(walk.all_ops(construct)) if construct else 0
                if construct is None or budget < 0:
                    return None
                block.operations[index] = construct
                results.update(zip(op.results, construct.results, strict=False))
            elif any(each.type == ID_TYPE and shader.function(each) for each in op.operands):
                return None
            blocks += walk.blocks_of(block.operations[index])
    return blocks[0].operations


def _copy_callee(shader: Shader, call: Operation) -> Operation | None:
    """Its returns leave the construct. None if there is no structured body that fits the call."""
    function, signatures = shader.function(call.operands[0]), shader.signatures
    if function is None or len(function.regions[0].blocks) != 1:
        return None
    parameters = [op.results[0] for op in walk.ops_of(function) if op.signature.name == PARAMETER]
    body = [op for op in walk.ops_of(function) if op.signature.name != PARAMETER]
    types = [each.type for each in call.results if each.type != "none"]
    if not body or len(parameters) != len(call.operands) - 1:
        return None
    body = clone(body, dict(zip(parameters, call.operands[1:], strict=True)))
    construct = holding(new_op(signatures, "spv.inlined", "", [], types), body)
    for op in walk.all_ops(construct):
        is_return = op.signature.facts.symbols.returns
        if op.successors or (is_return and len(op.operands) != len(types)):
            return None
        if is_return:
            op.signature = signatures.get("spv.inlined_return", "", "", (), ())
    return construct
