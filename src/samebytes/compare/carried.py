"""Putting the carried values of the new program in the order of their partners in the old one.

The normal form orders them by what they compute, so one edit can shuffle them all.
"""

from samebytes.analysis.symbol_uses import SymbolUses
from samebytes.compare.matching import Matching
from samebytes.compare.outline import Interner, kind_of
from samebytes.hints import Final, final, i64
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Module, Operation, Value

_HALF: Final = (1 << 30) - 1
_BITS: Final = (1 << 60) - 1
_FARTHEST: Final = 12  # How many ops away a value's sources and uses are looked at.


def order_inputs_like_old(old: Module, new: Module) -> None:
    intern = Interner()
    olds, news = _Surroundings(old, intern), _Surroundings(new, intern)
    if not news.carried.groups:
        return
    partners = Matching(old, new).ops
    by_place = {olds.place(first): first for first in olds.carried.groups}
    for first in news.carried.groups:
        op, index = news.place(first)
        if (partner := by_place.get((partners.get(op, op), index))) is not None:
            first.keep(
                _order(
                    [olds.marks(v) for v in partner.inputs], [news.marks(v) for v in first.inputs]
                )
            )
    news.carried.commit(new.signatures)


def _order(olds: list[list[int]], news: list[list[int]]) -> list[int]:
    """Pair by the surest mark that two share. What has no partner comes last."""
    places: dict[int, int] = {}
    taken: set[int] = set()
    for level in range(len(news[0])):
        waiting: dict[int, list[int]] = {}
        for index in reversed(range(len(olds))):
            if index not in taken:
                waiting.setdefault(olds[index][level], []).append(index)
        for index, marks in enumerate(news):
            if index not in places and waiting.get(marks[level]):
                places[index] = waiting[marks[level]].pop()
                taken.add(places[index])
    return [index for _, index in sorted([(places.get(n, len(olds)), n) for n in range(len(news))])]


@final
class _Surroundings:
    """`sources[n]` and `uses[n]` have a fingerprint of all within `n` ops before and after a
    value."""

    def __init__(self, module: Module, intern: Interner) -> None:
        self.carried = CarriedValues()
        for unit in walk.units(module.root):
            self.carried.add_unit(unit)
        for symbol in SymbolUses(module).all:
            if symbol.has_free_signature():
                self.carried.add_function(symbol.op, symbol.users)
        self._intern = intern
        self._blocks: dict[Value, int] = {}
        self._links: list[tuple[Value, int, Value]] = []  # From a source, by a way, to a result.
        for op in walk.all_ops(module.root) if self.carried.groups else []:
            self._add(op, intern(kind_of(op, module.signatures)))
        for successor in self.carried.successors:
            for index, edge in enumerate(successor.edges):
                way = 0 if edge.op.signature.facts.symbols.calls else index
                self._links += [
                    (a, -way, b) for a, b in zip(edge.values, successor.inputs, strict=True)
                ]
        self._numbers: dict[Value, int] = {}
        sources = [self._number(source) for source, _, _ in self._links]
        results = [self._number(result) for _, _, result in self._links]
        ways, count = [way for _, way, _ in self._links], len(self._numbers) + 1
        self._sources = _spread(sources, ways, results, count)
        self._uses = _spread(results, ways, sources, count)

    def place(self, first: Successor) -> tuple[Operation, int]:
        return first.region_op, self._blocks.get(first.inputs[0], -1)

    def marks(self, value: Value) -> list[int]:
        """From the surest to the weakest."""
        number = self._numbers.get(value, len(self._numbers))  # The last has no links.
        sources = [each[number] for each in reversed(self._sources)]
        uses = [each[number] for each in reversed(self._uses)]
        marks = [each for pair in zip(uses, sources, strict=True) for each in (pair, *pair)]
        return [self._intern((value.type, each)) for each in [*marks, 0]]

    def _add(self, op: Operation, kind: int) -> None:
        for index, block in enumerate(walk.blocks_of(op)):
            self._blocks.update(dict.fromkeys(block.arguments, index))
        result = op.results[0] if op.results and not op.regions else Value("")
        commutes = op.signature.facts.operands.commutes
        for index, operand in enumerate(self.carried.own.get(op, op.operands) or [Value("")]):
            self._links.append(
                (operand, self._intern((kind, index not in commutes and index + 1)), result)
            )

    def _number(self, value: Value) -> int:
        return self._numbers.setdefault(value, len(self._numbers))


def _spread(starts: list[int], ways: list[int], ends: list[int], count: int) -> list[list[int]]:
    """For each round and each value, a sum over its links, which makes their order not count."""
    rounds = [[0] * count]
    for _ in range(_FARTHEST):
        earlier, sums = rounds[-1], [0] * count
        for link, end in enumerate(ends):
            sums[end] = (sums[end] + _mixed(earlier[starts[link]], ways[link])) & _BITS
        rounds.append(sums)
    return rounds[1:]


def _mixed(fingerprint: i64, way: i64) -> i64:
    """Two rounds of Feistel's kind on the halves, so that no product overflows."""
    high, low = fingerprint >> 30, (fingerprint + way + 0x1234567) & _HALF
    for _ in range(2):
        high = (high + (low * 0x2545F491 >> 15) + way) & _HALF
        low = (low + (high * 0x3C6EF372 >> 15)) & _HALF
    return high << 30 | low
