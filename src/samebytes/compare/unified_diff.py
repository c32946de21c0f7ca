"""The unified diff of two normal forms."""

from bisect import bisect_left
from collections import Counter
from difflib import Match, SequenceMatcher
from typing import TypeVar

from samebytes.compare.alignment import align
from samebytes.compare.listing import Listing
from samebytes.compare.symbol_pairs import name_symbols_like_old
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Module
from samebytes.mlir.writer import Names

_CONTEXT_LINES = 3
_MOST_PAIRS = 4_000_000  # Of equal lines, each of which `SequenceMatcher` looks at many times.
_RUN_LENGTHS = (16, 4)  # Most long runs are unique, but edits may leave only short ones whole.

_Key = TypeVar("_Key", str, tuple[str, ...])


def difference(old: Module, new: Module, reorders: bool) -> str:
    """Empty if the two print alike. With `reorders`, orders that mean nothing are made alike
    first."""
    names = Names(old.root)
    before, unaligned = Listing(old, names), Listing(new, Names(new.root))
    if before.lines == unaligned.lines:
        return ""
    aligned = clone_module(new)
    renamed = name_symbols_like_old(old, aligned) if reorders else {}
    after = Listing(aligned, align(old, names, aligned, reorders))
    if after.lines == before.lines:  # Alignment must never hide that they differ.
        after = unaligned
    out = [f"--- {old.source.name}", f"+++ {new.source.name}"]
    for hunk in _PatienceMatcher(before.lines, after.lines).get_grouped_opcodes(_CONTEXT_LINES):
        old_start, old_end, new_start, new_end = hunk[0][1], hunk[-1][2], hunk[0][3], hunk[-1][4]
        tag, old_from, _, new_from, _ = next(each for each in hunk if each[0] != "equal")
        function = after.function_at(new_from) if tag == "insert" else before.function_at(old_from)
        function += f", now {renamed[function]}" if function in renamed else ""
        spans = f"-{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start}"
        out.append(f"@@ {spans} @@ {function}".rstrip())
        for tag, old_from, old_to, new_from, new_to in hunk:
            if tag == "equal":
                out += [" " + line for line in before.lines[old_from:old_to]]
            else:
                out += ["-" + before.explained(number) for number in range(old_from, old_to)]
                out += ["+" + after.explained(number) for number in range(new_from, new_to)]
    return "\n".join(out) + "\n"


class _PatienceMatcher(SequenceMatcher[str]):
    """Anchors on lines that occur once on each side, as nearly all do. `SequenceMatcher` alone
    takes time in proportion to lines times edits."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        """Names start afresh in each function, so a gap has unique lines of its own."""
        found: list[Match] = []
        gaps = [(0, len(self.old), 0, len(self.new))]
        for old_from, old_end, new_from, new_end in gaps:  # Grows as it is read.
            old, new = self.old[old_from:old_end], self.new[new_from:new_end]
            pairs = _anchors(old, new) or _anchors_of_runs(old, new)
            anchors = [(old_from + a, new_from + b) for a, b in pairs]
            if not anchors:
                matches = SequenceMatcher(None, old, new).get_matching_blocks()[:-1]
                found += [Match(old_from + a, new_from + b, size) for a, b, size in matches]
                continue
            found += [Match(a, b, 1) for a, b in anchors]
            for old_to, new_to in [*anchors, (old_end, new_end)]:
                if old_from < old_to and new_from < new_to:
                    gaps.append((old_from, old_to, new_from, new_to))
                old_from, new_from = old_to + 1, new_to + 1
        blocks: list[Match] = []
        for match in sorted(found):
            _extend(blocks, *match)
        return [*blocks, Match(len(self.old), len(self.new), 0)]


def _extend(blocks: list[Match], old_start: int, new_start: int, size: int) -> None:
    if (
        blocks
        and (last := blocks[-1]).a + last.size == old_start
        and last.b + last.size == new_start
    ):
        blocks[-1] = Match(last.a, last.b, last.size + size)
    else:
        blocks.append(Match(old_start, new_start, size))


def _anchors_of_runs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """In a long gap with no unique line, the first lines of short runs that are unique."""
    counts = Counter(old)
    if sum([counts[line] for line in new]) > _MOST_PAIRS:
        for length in _RUN_LENGTHS:
            if anchors := _anchors(_runs(old, length), _runs(new, length)):
                return anchors
    return []


def _runs(lines: list[str], length: int) -> list[tuple[str, ...]]:
    return [tuple(lines[start : start + length]) for start in range(len(lines) - length + 1)]


def _anchors(old: list[_Key], new: list[_Key]) -> list[tuple[int, int]]:
    """The longest sequence of unique lines that both sides have in the same order."""
    old_counts, new_counts = Counter(old), Counter(new)
    old_index = {
        line: at for at, line in enumerate(old) if old_counts[line] == new_counts[line] == 1
    }
    pairs = [(old_index[line], at) for at, line in enumerate(new) if line in old_index]
    tops: list[tuple[int, int]] = []
    below: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        pile = bisect_left(tops, pair)
        below[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    anchors = []
    link = tops[-1] if tops else None
    while link is not None:
        anchors.append(link)
        link = below[link]
    return anchors[::-1]
