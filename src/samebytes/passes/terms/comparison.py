"""Finding equal terms and sorting the others, without making a tuple for each."""

from samebytes.hints import Final, final, i64
from samebytes.passes.terms.model import Body, Term

_HASH_BITS: Final = (1 << 31) - 1
_FACTOR: Final = 0x2545F491


@final
class IdentityTable:
    """A slot for each combination of label, boundary, memory state and operands, for up to `count`
    terms without regions. Its user fills the slots."""

    def __init__(self, count: int) -> None:
        size = 2 << count.bit_length()
        self.slots: list[Term | None] = [None] * size
        self._mask: i64 = size - 1

    def slot_for(self, term: Term) -> i64:
        """The one that holds a term like this, or else a free one."""
        hash = _mixed(
            _mixed(_mixed(0, term.label), term.boundary ^ term.boundary >> 30), term.state
        )
        for operand in term.operands:
            hash = _mixed(hash, operand.number)
        slot = hash & self._mask
        while (other := self.slots[slot]) is not None and not _are_identical(term, other):
            slot = slot + 1 & self._mask
        return slot


def _mixed(hash: i64, number: i64) -> i64:
    product = (hash + number & _HASH_BITS) * _FACTOR
    return (product ^ product >> 29) & _HASH_BITS


def _are_identical(a: Term, b: Term) -> bool:
    if a.label != b.label or a.boundary != b.boundary or a.state != b.state:
        return False
    return all(operand is b.operands[index] for index, operand in enumerate(a.operands))


def compare(a: Term, b: Term) -> i64:
    """Negative if `a` ranks lower, and 0 if they tie. Both are of one height.

    The depth comes before the body. Parameters rank by their depth, so bodies are compared only at
    equal depths, and the order within a region is the same however deep that region is.
    """
    if a.kind != b.kind:
        return a.kind - b.kind
    if difference := _compare_ranks(a.operands, b.operands):
        return difference
    if a.state != b.state:
        return a.state - b.state
    if a.home.depth != b.home.depth:
        return a.home.depth - b.home.depth
    return _compare_bodies(a.body, b.body) or a.label - b.label


def _compare_ranks(first: list[Term], second: list[Term]) -> i64:
    """Of lists of one length."""
    for index, term in enumerate(first):
        if difference := term.rank - second[index].rank:
            return difference
    return 0


def _compare_bodies(a: Body | None, b: Body | None) -> i64:
    if a is None or b is None:
        return 0 if a is b else -1 if a is None else 1
    if a.shape != b.shape:
        return -1 if a.shape < b.shape else 1
    return _compare_ranks(a.steps, b.steps)


def sort_terms(terms: list[Term]) -> list[Term]:
    """By merging runs of twice the length each time. `terms` is spent."""
    count, width, merged = i64(len(terms)), i64(1), terms.copy()
    while width < count:
        start = i64(0)
        while start < count:
            middle, end = min(start + width, count), min(start + 2 * width, count)
            _merge(terms, merged, start, middle, end)
            start = end
        terms, merged, width = merged, terms, 2 * width
    return terms


def _merge(runs: list[Term], merged: list[Term], start: i64, middle: i64, end: i64) -> None:
    left, right = start, middle
    for place in range(start, end):
        if right == end or (left < middle and compare(runs[left], runs[right]) <= 0):
            merged[place] = runs[left]
            left += 1
        else:
            merged[place] = runs[right]
            right += 1
