"""The order of signatures, and of the two operands that may change places."""

from typing import final

from samebytes.ir.core import Operation
from samebytes.ir.signature import DISTINCT, Signature, Signatures
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import Scope, Term


@final
class _Entry:
    def __init__(self, signature: Signature, signatures: Signatures) -> None:
        self.signature = signature
        text = signature.sort_key()
        self.text = self.full_text = text
        if "distinct[" in text:
            self.text = DISTINCT.sub("distinct", text)
            self.full_text = f"{self.text}\n{signatures.structures_in(text)}\n{text}"
        self.mirror: _Entry | None = None
        self.label = 0
        self.kind = 0
        self.group = 0


@final
class OperandOrder:
    """Results of ops come first, by op name and then rank; then block arguments; then constants.
    Only the phis of a shader's loop come before them all.

    A signature's label is its place in the order of the text of all those in `graph`. Its kind
    is the same, but blind to the numbers of `distinct` attributes, which are mere names.
    """

    def __init__(self, graph: TermGraph, signatures: Signatures) -> None:
        entries = self._entries = {each: _Entry(each, signatures) for each in graph.signatures}
        for signature in graph.signatures:
            if (mirror := signatures.mirror(signature)) is not None:
                if mirror not in entries:
                    entries[mirror] = _Entry(mirror, signatures)
                entries[signature].mirror = entries[mirror]
        self.argument_group = len(entries)
        name, group, text, kind = "", 0, "", 0
        for label, entry in enumerate(sorted(entries.values(), key=_text)):
            if entry.signature.name != name:
                name, group = entry.signature.name, label
            if entry.text != text:
                text, kind = entry.text, label
            entry.label, entry.kind = label, kind
            entry.group = len(entries) + 1 if entry.signature.facts.constant else group

    def group_of(self, signature: Signature) -> int:
        return self._entries[signature].group

    def group_of_argument(self, scope: Scope) -> int:
        """Drivers schedule `sum += x` and `sum = x + sum` apart, and authors write the first."""
        holder = scope.owner.op if scope.owner is not None else None
        control = holder.signature.facts.control if holder is not None else None
        is_accumulator = control is not None and control.construct and control.iterates
        return -1 if is_accumulator else self.argument_group

    def orient(self, term: Term, op: Operation) -> None:
        """Put the operands of `term` in order, and label it. `op` is left as it is."""
        entry = self._entries[op.signature]
        mirror = entry.mirror
        if mirror is not None:
            first, second = (
                op.signature.facts.operands.commutes[0],
                op.signature.facts.operands.commutes[1],
            )
            left, right = term.operands[first], term.operands[second]
            if mirror.label < entry.label if left is right else _comes_before(right, left):
                term.operands[first], term.operands[second] = right, left
                term.mirrored = mirror.signature
                entry = mirror
        term.label, term.kind = entry.label, entry.kind
        term.group = entry.group


def _text(entry: _Entry) -> str:
    return entry.full_text


def _comes_before(a: Term, b: Term) -> bool:
    if a.group != b.group:
        return a.group < b.group
    # Only duplicates that were not merged have the same rank.
    return a.rank < b.rank if a.rank != b.rank else a.number < b.number
