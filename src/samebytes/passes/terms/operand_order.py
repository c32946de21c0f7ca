"""The order of signatures, and of the two operands that may change places."""

from typing import final

from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature, Signatures
from samebytes.passes.terms.model import Term


@final
class OperandOrder:
    """Results of ops come first, by op name and then rank; then block arguments; then constants.

    A signature's label is its place in the order of all signatures' text.
    """

    def __init__(self, signatures: Signatures) -> None:
        self._mirrors = [signatures.mirror(each) for each in list(signatures.all)]
        count = len(signatures.all)
        self._labels = [0] * count
        self._groups = [0] * count
        self.argument_group = count
        name, group = "", 0
        for label, signature in enumerate(sorted(signatures.all, key=Signature.sort_key)):
            if signature.name != name:
                name, group = signature.name, label
            self._labels[signature.number] = label
            self._groups[signature.number] = count + 1 if signature.facts.constant else group

    def group_of(self, signature: Signature) -> int:
        return self._groups[signature.number]

    def orient(self, term: Term, op: Operation) -> None:
        """Put the operands of `term` in order, and label it. `op` is left as it is."""
        signature = op.signature
        mirror = self._mirrors[signature.number]
        if mirror is not None:
            first, second = signature.facts.commutes[0], signature.facts.commutes[1]
            left, right = term.operands[first], term.operands[second]
            if left is right:
                term.swapped = self._labels[mirror.number] < self._labels[signature.number]
            else:
                term.swapped = _comes_before(right, left)
            if term.swapped:
                term.operands[first], term.operands[second] = right, left
                signature = mirror
        term.label = self._labels[signature.number]
        term.group = self._groups[signature.number]

    def rewrite(self, term: Term, op: Operation) -> None:
        """Give `op` the operands of `term`, in their order."""
        if term.swapped:
            mirror = self._mirrors[op.signature.number]
            assert mirror is not None
            op.signature = mirror
        for index, operand in enumerate(term.operands):
            op.operands[index] = operand.value


def _comes_before(a: Term, b: Term) -> bool:
    if a.group != b.group:
        return a.group < b.group
    # Only duplicates that were not merged have the same rank.
    return a.rank < b.rank if a.rank != b.rank else a.number < b.number
