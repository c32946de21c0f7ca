"""Giving affine accesses a spelling that survives MLIR's custom syntax.

That syntax writes a map's operands inside its expressions, as in `affine.load %m[%i, %i + 1]`.
MLIR's parser then merges repeated operands, drops unused ones, numbers the rest as they appear
and simplifies. Unless we do so first, a file's hash changes when it is printed and read again.
"""

from contextlib import suppress

from samebytes.ir.affine import AffineMap, parse_map
from samebytes.ir.affine_sums import simplified
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.passes.terms.graph import TermGraph


def merge_affine_operands(graph: TermGraph, signatures: Signatures) -> bool:
    """Respell the accesses in which merging made an operand repeat. Return whether any did.

    One may then be a copy of another, and so make an operand repeat further on. Such copies are
    followed within each block, or a chain would take a round of merging for each link.
    """
    if not any(signature.facts.operands.inline_maps for signature in graph.signatures):
        return False
    changed, originals = False, dict[Value, Value]()
    for scope in graph.scopes:
        if not originals and not any(_repeats(op, op.operands) for op in scope.block.operations):
            continue
        firsts: dict[object, Value] = {}
        for op in scope.block.operations:
            operands = [originals.get(each, each) for each in op.operands]
            if _repeats(op, operands):
                op.operands = operands
                respell_affine_access(op, signatures)
                changed |= len(op.operands) < len(operands)
                operands = op.operands
            if len(op.results) == 1 and not op.regions:
                result = op.results[0]
                if (term := graph.terms[result.number]).op is op and not term.is_step:
                    key = (op.signature, term.boundary, term.state, *operands)
                    if firsts.setdefault(key, result) is not result:
                        originals[result] = firsts[key]
    return changed


def _repeats(op: Operation, operands: list[Value]) -> bool:
    return bool(op.signature.facts.operands.inline_maps) and len(set(operands)) < len(operands)


def respell_affine_access(op: Operation, signatures: Signatures) -> None:
    signature, operands = op.signature, list(op.operands)
    start = 0
    with suppress(ValueError):  # A map that we cannot read stays as it is.
        for key in signature.facts.operands.inline_maps:
            if not key:
                start += 1
                continue
            old = parse_map(signature.attribute(key) or "")
            end = start + old.inputs
            text, inputs = _on_distinct_values(old, operands[start:end])
            signature = signatures.with_attribute(signature, key, text)
            operands[start:end] = inputs
            start += len(inputs)
        op.operands = operands
        op.signature = signatures.with_operand_types(signature, tuple(v.type for v in operands))


def _on_distinct_values(old: AffineMap, inputs: list[Value]) -> tuple[str, list[Value]]:
    """A value that is both a dimension and a symbol becomes a symbol, which is valid anywhere."""
    count = old.dimensions
    names = {value: f"{'d' if at < count else 's'}{at}" for at, value in enumerate(inputs)}
    text, used = simplified(old, [names[value] for value in inputs])
    return text, [inputs[int(name[1:])] for name in used]
