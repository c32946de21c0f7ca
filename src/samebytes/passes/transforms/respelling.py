"""One spelling for what an op can say in several ways."""

from samebytes.hints import Final, final
from samebytes.ir.core import Module, Operation
from samebytes.ir.facts import RIGID
from samebytes.ir.signature import Signature, Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.transforms.affine_accesses import respell_affine_access
from samebytes.passes.transforms.switches import sort_cases

_LISTS_OF_DICTIONARIES: Final = ("arg_attrs", "res_attrs")


@final
class Respeller:
    """Drops what only states a default, flattens the maps of affine accesses, and sorts cases. A
    hint whose result is used becomes a term."""

    def __init__(self, module: Module) -> None:
        self._signatures = module.signatures
        self._kept = (
            "" if module.is_stripped else "sym_visibility"
        )  # Like a name, it helps to read.
        self._plain: list[Signature] = []

    def run(self, unit: Unit) -> None:
        signatures, plain = self._signatures, self._plain
        plain += [
            _without_defaults(each, self._kept, signatures) for each in signatures.all[len(plain) :]
        ]
        unit.root.signature = plain[unit.root.signature.number]
        hints: list[Operation] = []
        for block in unit.blocks:
            for op in block.operations:
                signature = op.signature = plain[op.signature.number]
                if signature.facts.operands.inline_maps:
                    respell_affine_access(op, signatures)
                elif signature.facts.control.cases:
                    sort_cases(op, signatures)
                elif signature.facts.effects.pure_if_used and not signature.effects & RIGID:
                    hints.append(op)
        used = {value.definer for op in unit.ops() for value in op.operands} if hints else set()
        for op in [each for each in hints if each in used]:
            op.signature = signatures.with_inferred(op.signature, 0)


def _without_defaults(old: Signature, kept: str, signatures: Signatures) -> Signature:
    keys = [
        key
        for key, value in old.facts.defaults.items()
        if key != kept and old.attribute(key) == value
    ]
    for key in _LISTS_OF_DICTIONARIES if old.facts.known else ():
        if not (old.attribute(key) or "absent").strip("[{}], "):
            keys.append(key)
    return signatures.without(old, keys) if keys else old
