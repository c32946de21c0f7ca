"""One spelling for what a shader says of its entry points."""

from samebytes.hints import Final
from samebytes.ir import walk
from samebytes.ir.building import retype
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signatures
from samebytes.spirv.dialect import storage_class

_MODES: Final = ("spv.ExecutionMode", "spv.ExecutionModeId")


def sort_execution_modes(shader: Operation) -> None:
    """By their entry points, and then by what they say."""
    block = shader.regions[0].blocks[0]
    entry_points = [op for op in block.operations if op.signature.name == "spv.EntryPoint"]
    order = {op.operands[0]: index for index, op in enumerate(entry_points)}
    keys = {
        op: (order.get(op.operands[0], 0), [each.signature.sort_key() for each in _parts(op)])
        for op in block.operations
        if op.signature.name in _MODES
    }
    others = [op for op in block.operations if op not in keys]
    block.operations = others + sorted(keys, key=keys.__getitem__)


def prune_interfaces(shader: walk.Unit, signatures: Signatures) -> bool:
    """From SPIR-V 1.4 on, an entry point lists variables that no host sees too. Those that nothing
    else uses go. Return whether there was one."""
    ops, has_changed = shader.ops(), False
    entry_points = [
        op for op in walk.ops_of(shader.root) if op.signature.facts.operands.lists_interface
    ]
    unused = {
        v
        for op in entry_points
        for v in op.operands
        if storage_class(v.type) in ("Private", "Workgroup")
    }
    for op in ops if unused else []:
        if not op.signature.facts.operands.lists_interface:
            unused.difference_update(op.operands)
    for op in entry_points:
        if not unused.isdisjoint(op.operands):
            op.operands, has_changed = [each for each in op.operands if each not in unused], True
            retype(op, signatures)
    return has_changed


def _parts(mode: Operation) -> list[Operation]:
    return [mode, *[each.definer for each in mode.operands[1:] if each.definer]]
