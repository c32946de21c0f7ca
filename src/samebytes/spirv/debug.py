"""Names and lines as locations, where they steer nothing."""

from samebytes.hints import Final
from samebytes.ir import walk
from samebytes.ir.building import replace_uses
from samebytes.ir.core import Module, Operation, Value
from samebytes.spirv.dialect import give_name, items_of, name_in
from samebytes.spirv.shader import constant_in

_LINES: Final = (".DebugLine", ".DebugNoLine", ".103", ".104")  # Newer sets go by their numbers.


def describes_source(op: Operation) -> bool:
    """Whether it is of any version of a set of debug instructions."""
    return "DebugInfo" in op.signature.name


def keep_only_locations(module: Module) -> None:
    """Delete the instructions of debug information. A `DebugLine` goes to the ops after it."""
    for block in walk.all_blocks(module.root):
        line = ""
        for op in block.operations:
            if describes_source(op) and op.signature.name.endswith(_LINES):
                line = _line_of(op)
            elif line and ":" not in op.location:
                name = name_in(op.location)
                op.location = f"loc({name}({line}))" if name else f"loc({line})"
        block.operations = [op for op in block.operations if not _is_debug(op)]
    fold_copies(module.root)


def fold_copies(root: Operation) -> None:
    """A copy that only bears a name gives it to the original."""
    originals: dict[Value, Value] = {}
    blocks = walk.all_blocks(root)
    for op in [op for block in blocks for op in block.operations]:
        if op.signature.name == "spv.CopyObject" and not op.signature.entries():
            originals[op.results[0]] = op.operands[0]
            give_name(op.operands[0], name_in(op.location))
    for block in blocks if originals else []:
        block.operations = [
            op for op in block.operations if not (op.results and op.results[0] in originals)
        ]
        replace_uses(block.operations, originals)


def _is_debug(op: Operation) -> bool:
    is_note = (
        op.signature.attribute("standalone") is not None
        and "kernel_arg_" not in op.signature.properties
    )
    return op.signature.facts.debug or describes_source(op) or is_note


def _line_of(op: Operation) -> str:
    source = op.operands[0].definer if len(op.operands) > 1 else None
    file = source.operands[0].definer if source and source.operands else None
    return (
        f"{''.join(items_of(file.signature))}:{constant_in(op.operands[1]) or 0}:0" if file else ""
    )
