"""Private symbols that are copies of one another."""

from samebytes.analysis.symbol_uses import Symbol, SymbolUses
from samebytes.hints import final
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signatures
from samebytes.ir.symbols import with_reference
from samebytes.passes.ordering.partition import Partition, edge
from samebytes.passes.transforms.spelling import spelling_of


@final
class FunctionCopies:
    """Functions come in bottom-up, and in their normal form. Two are copies if they are spelled
    alike but for their calls to recursive functions, and those are copies in turn."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        self._by_spelling: dict[object, list[Symbol]] = {}
        self._callees: dict[Symbol, list[Symbol]] = {}
        self.originals: dict[Symbol, Symbol] = {}

    def merge(self, component: dict[Symbol, dict[Operation, Symbol]]) -> None:
        """`component` has each function with its recursive calls. Send the calls of each copy to
        its original."""
        groups: dict[object, list[Symbol]] = {}
        for symbol, recursive_calls in component.items():
            spelling = symbol.table, spelling_of(symbol.op, recursive_calls, self._signatures)
            self._callees[symbol] = list(recursive_calls.values())
            groups.setdefault(spelling, list(self._by_spelling.get(spelling, []))).append(symbol)
        cells = self._cells(list(groups.values()))
        for key, group in groups.items():
            firsts: dict[int, Symbol] = {}
            for symbol in group:
                if (first := firsts.setdefault(cells[symbol], symbol)) is not symbol:
                    self.originals[symbol] = first
                    redirect(symbol, first, self._signatures)
            self._by_spelling[key] = list(firsts.values())

    def _cells(self, groups: list[list[Symbol]]) -> dict[Symbol, int]:
        members = [symbol for group in groups for symbol in group]
        nodes = {symbol: node for node, symbol in enumerate(members)}
        colours = [[nodes[symbol] for symbol in group] for group in groups]
        edges_to: list[list[int]] = [[] for _ in members]
        for symbol in members:
            for label, named in enumerate(self._callees[symbol]):
                callee = self.originals.get(named, named)
                if callee not in nodes:
                    nodes[callee] = len(nodes)
                    colours.append([nodes[callee]])
                    edges_to.append([])
                edges_to[nodes[callee]].append(edge(label, nodes[symbol]))
        partition = Partition(colours, edges_to)
        return {symbol: partition.cell(nodes[symbol]) for symbol in members}


def merge_constants(uses: SymbolUses, signatures: Signatures) -> int:
    """Globals that are constant and equal, and are only ever read. Return how many copies go."""
    groups: dict[object, list[Symbol]] = {}
    for symbol in uses.all:
        signature = symbol.op.signature
        is_constant = signature.attribute("constant") is not None and signature.is_neutral()
        if symbol.is_live and symbol.may_be_merged and is_constant:
            key = symbol.table, signatures.without(signature, ["sym_name"])
            groups.setdefault(key, []).append(symbol)
    alike, count = [group for group in groups.values() if len(group) > 1], 0
    users = [op for op in uses.table.ops if not op.signature.facts.memory.accesses] if alike else []
    escaping = {operand.definer for op in users for operand in op.operands}
    for group in alike:
        group = [each for each in group if not any(op in escaping for op in each.users)]
        for copy in group[1:]:
            redirect(copy, group[0], signatures)
            count += 1
    return count


def redirect(copy: Symbol, original: Symbol, signatures: Signatures) -> None:
    for op in copy.users:
        op.signature = with_reference(op.signature, original.name, signatures)
