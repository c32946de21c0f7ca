"""Merging the repeated operands of an affine access, as MLIR's parser does.

Custom syntax writes `affine.load %m[%i, %i]`, which comes back as `(d0) -> (d0, d0)` on one
operand. Merging duplicates makes such repeats, so without this a file's hash would change when
it is printed and read again.
"""

from samebytes.ir import walk
from samebytes.ir.affine import AffineMap
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signatures


def merge_affine_operands(module: Module) -> bool:
    """Return whether any op changed."""
    if not any(signature.facts.inline_maps for signature in module.signatures.all):
        return False
    changed = False
    for block in walk.all_blocks(module.root):
        for op in block.operations:
            if op.signature.facts.inline_maps and len(set(op.operands)) < len(op.operands):
                try:
                    changed |= _merge(op, module.signatures)
                except ValueError:
                    continue  # A map that we cannot read stays as it is.
    return changed


def _merge(op: Operation, signatures: Signatures) -> bool:
    """The maps' operands are the op's last, in the order of `inline_maps`."""
    signature, operands = op.signature, list(op.operands)
    end = len(operands)
    for key in reversed(signature.facts.inline_maps):
        old = AffineMap(signature.attribute(key) or "")
        start = end - len(old.dimensions) - len(old.symbols)
        inputs = operands[max(start, 0) : end]
        if len(set(inputs)) < len(inputs):
            text, operands[start:end] = _without_repeats(old, inputs)
            signature = signatures.with_attribute(signature, key, text)
        end = start
    if len(operands) == len(op.operands):
        return False
    op.operands = operands
    op.signature = signatures.with_operand_types(signature, tuple(each.type for each in operands))
    return True


def _without_repeats(old: AffineMap, inputs: list[Value]) -> tuple[str, list[Value]]:
    """A value that is both a dimension and a symbol becomes a symbol, which is valid anywhere."""
    count = len(old.dimensions)
    names = {value: f"{'d' if at < count else 's'}{at}" for at, value in enumerate(inputs)}
    text, used = old.with_inputs([names[value] for value in inputs])
    return text, [inputs[int(name[1:])] for name in used]
