"""Removing the debug information that is not in locations, so that it counts in no hash."""

import re

from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.mlir.aliases import MENTION


def strip_debug_information(module: Module) -> None:
    """Delete ops like `llvm.intr.dbg.value`, and blank each attribute's references to the rest."""
    signatures, names = module.signatures, set(module.debug_attributes)
    if not names and not any(each.facts.debug for each in signatures.all):
        return

    def blank(match: re.Match[str]) -> str:
        return "loc(unknown)" if match[1] in names else match[0]

    blanked = {
        old: signatures.get(
            old.name,
            MENTION.sub(blank, old.properties),
            MENTION.sub(blank, old.attributes),
            old.operand_types,
            old.result_types,
        )
        for old in list(signatures.all)
    }
    module.root.signature = blanked[module.root.signature]
    for block in walk.all_blocks(module.root):
        block.operations = [op for op in block.operations if not op.signature.facts.debug]
        for op in block.operations:
            op.signature = blanked[op.signature]
