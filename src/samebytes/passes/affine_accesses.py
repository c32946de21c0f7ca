"""Giving affine accesses a spelling that survives MLIR's custom syntax.

That syntax writes a map's operands inside its expressions, as in `affine.load %m[%i, %i + 1]`.
MLIR's parser then merges repeated operands, drops unused ones, numbers the rest as they appear
and simplifies. Unless we do so first, a file's hash changes when it is printed and read again.
"""

from contextlib import suppress

from samebytes.ir import walk
from samebytes.ir.affine import AffineMap
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signature, Signatures
from samebytes.passes.terms.graph import TermGraph


def respell_affine_accesses(module: Module) -> None:
    if not any(signature.facts.inline_maps for signature in module.signatures.all):
        return
    settled: set[Signature] = set()
    for block in walk.all_blocks(module.root):
        for op in block.operations:
            signature = op.signature
            if signature.facts.inline_maps and signature not in settled:
                _respell(op, module.signatures)
                if op.signature is signature:
                    settled.add(signature)


def merge_affine_operands(graph: TermGraph, signatures: Signatures) -> bool:
    """Respell the accesses in which merging made an operand repeat. Return whether any did."""
    changed = False
    if any(signature.facts.inline_maps for signature in graph.signatures):
        for scope in graph.scopes:
            for op in scope.block.operations:
                count = len(op.operands)
                if op.signature.facts.inline_maps and len(set(op.operands)) < count:
                    _respell(op, signatures)
                    changed |= len(op.operands) < count
    return changed


def _respell(op: Operation, signatures: Signatures) -> None:
    """The maps' operands are the op's last, in the order of `inline_maps`."""
    signature, operands = op.signature, list(op.operands)
    end = len(operands)
    with suppress(ValueError):  # A map that we cannot read stays as it is.
        for key in reversed(signature.facts.inline_maps):
            old = AffineMap(signature.attribute(key) or "")
            start = end - len(old.dimensions) - len(old.symbols)
            text, operands[start:end] = _on_distinct_values(old, operands[max(start, 0) : end])
            signature = signatures.with_attribute(signature, key, text)
            end = start
        op.operands = operands
        op.signature = signatures.with_operand_types(signature, tuple(v.type for v in operands))


def _on_distinct_values(old: AffineMap, inputs: list[Value]) -> tuple[str, list[Value]]:
    """A value that is both a dimension and a symbol becomes a symbol, which is valid anywhere."""
    count = len(old.dimensions)
    names = {value: f"{'d' if at < count else 's'}{at}" for at, value in enumerate(inputs)}
    text, used = old.with_inputs([names[value] for value in inputs])
    return text, [inputs[int(name[1:])] for name in used]
