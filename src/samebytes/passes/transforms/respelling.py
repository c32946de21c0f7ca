"""One spelling for what an op can say in several ways."""

from typing import Final

from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.ir.signature import Signature, Signatures
from samebytes.passes.transforms.affine_accesses import respell_affine_access
from samebytes.passes.transforms.switches import sort_cases

_LISTS_OF_DICTIONARIES: Final = ("arg_attrs", "res_attrs")


def respell_attributes(module: Module) -> None:
    """Drop what only states a default, flatten the maps of affine accesses, and sort cases."""
    signatures = module.signatures
    plain = [_without_defaults(each, signatures) for each in list(signatures.all)]
    module.root.signature = plain[module.root.signature.number]
    for block in walk.all_blocks(module.root):
        for op in block.operations:
            signature = op.signature = plain[op.signature.number]
            if signature.facts.operands.inline_maps:
                respell_affine_access(op, signatures)
            elif signature.facts.control.cases:
                sort_cases(op, signatures)


def _without_defaults(old: Signature, signatures: Signatures) -> Signature:
    keys = [key for key, value in old.facts.defaults.items() if old.attribute(key) == value]
    for key in _LISTS_OF_DICTIONARIES if old.facts.known else ():
        if not (old.attribute(key) or "absent").strip("[{}], "):
            keys.append(key)
    return signatures.without(old, keys) if keys else old
