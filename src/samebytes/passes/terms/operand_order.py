"""The order of signatures, and of the two operands that may change places."""

from samebytes.hints import Final, final, i64
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature, Signatures
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import Scope, Term

# Groups of operands, in their order. Where ops move, each name of an op is a group of results.
_LOOP_ARGUMENT: Final = -2
_BASE: Final = -1
_RESULT: Final = 0
_BROADCAST: Final = 1
_SPLAT: Final = 2
_ARGUMENT: Final = 1 << 29
_CONSTANT: Final = _ARGUMENT + 1


@final
class _Entry:
    def __init__(self, signature: Signature, signatures: Signatures) -> None:
        self.signature = signature
        text = signature.sort_key()
        self.text = self.full_text = signature.blind_key()
        if distincts := signature.distincts():
            self.full_text = f"{self.text}\n{signatures.structures_of(distincts)}\n{text}"
        self.mirror: i64 = -1  # The slot of its mirror, if it has one.
        commutes = signature.facts.operands.commutes or [0, 0]
        self.first: i64 = commutes[0]
        self.second: i64 = commutes[1]
        self.label: i64 = 0
        self.kind: i64 = 0
        self.group: i64 = 0


@final
class OperandOrder:
    """A loop's arguments come first, then results of ops, other block arguments, and constants.

    Drivers schedule `a + b` and `b + a` apart, so the order is the one that authors write most.
    Where ops stay in place, the earlier result comes first, which leaves an expression alone whose
    operands are both computed for it. Broadcasts follow, as in `x * scale`, but for a splat to
    which offsets are added. Where ops move, results go by the name of their op and then by rank,
    and of the loops only a shader's count.

    A signature's label is its place in the order of the text of all those in `graph`. Its kind
    is the same, but blind to the numbers of `distinct` attributes, which are mere names.
    """

    def __init__(self, graph: TermGraph, signatures: Signatures) -> None:
        mirrors = [signatures.mirror(each) for each in graph.signatures]
        for mirror in mirrors:
            if mirror is not None:
                graph.add_signature(mirror)
        entries = self._entries = [_Entry(each, signatures) for each in graph.signatures]
        for slot, mirror in enumerate(mirrors):
            if mirror is not None:
                entries[slot].mirror = mirror.slot
        self._in_place = graph.in_place
        name, group, text, kind = "", 0, "", 0
        for label, entry in enumerate(sorted(entries, key=_text)):
            if entry.signature.name != name:
                name, group = entry.signature.name, label
            if entry.text != text:
                text, kind = entry.text, label
            entry.label, entry.kind = label, kind
            if entry.signature.facts.constant:
                entry.group = _CONSTANT
            elif self._in_place:
                entry.group = _group_in_place(entry.signature)
            else:
                entry.group = group

    def group_of(self, signature: Signature) -> i64:
        return self._entries[signature.slot].group

    def group_of_argument(self, scope: Scope) -> i64:
        holder = scope.owner.op if scope.owner is not None else None
        if holder is None or not holder.signature.facts.control.iterates:
            return _ARGUMENT
        is_first = self._in_place or holder.signature.facts.control.construct
        return _LOOP_ARGUMENT if is_first else _ARGUMENT

    def orient(self, term: Term, op: Operation) -> None:
        """Put the operands of `term` in order, and label it. `op` is left as it is."""
        entry = self._entries[op.signature.slot]
        if entry.mirror >= 0:
            mirror = self._entries[entry.mirror]
            first, second = entry.first, entry.second
            left, right = term.operands[first], term.operands[second]
            if left is right:
                is_swapped = mirror.label < entry.label
            else:
                is_swapped = self._comes_before(right, left, op.signature.facts.operands.offsets)
            if is_swapped:
                term.operands[first], term.operands[second] = right, left
                term.mirrored = mirror.signature
                entry = mirror
        term.label, term.kind = entry.label, entry.kind
        term.group = entry.group

    def needs_rank(self, term: Term) -> bool:
        """Where ops stay in place, only constants are ordered by what they are made of."""
        if not self._in_place or term.group == _CONSTANT:
            return True
        return term.op is not None and term.op.signature.facts.declares

    def _comes_before(self, a: Term, b: Term, adds_offsets: bool) -> bool:
        first, second = a.group, b.group
        if adds_offsets and self._in_place:
            if first == _SPLAT:
                first = _BASE
            if second == _SPLAT:
                second = _BASE
        if first != second:
            return first < second
        # Only duplicates that were not merged have the same rank.
        if (self._in_place and first != _CONSTANT) or a.rank == b.rank:
            return a.number < b.number
        return a.rank < b.rank


def _group_in_place(signature: Signature) -> int:
    if not signature.facts.operands.spreads:
        return _RESULT
    return _BROADCAST if any("<" in each for each in signature.operand_types) else _SPLAT


def _text(entry: _Entry) -> str:
    return entry.full_text
