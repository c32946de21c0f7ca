"""Giving the private symbols of the new program the names and the order of their partners."""

from samebytes.analysis.symbol_uses import Symbol, SymbolUses
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation
from samebytes.ir.symbols import rename


def name_symbols_like_old(old: Module, new: Module) -> dict[str, str]:
    """A partner has the same name, or else is spelled alike, or else is the next of its type.
    Return the names that they had, where those were others."""
    uses = SymbolUses(new)
    olds = [each for each in SymbolUses(old).all if each.is_anonymous]
    news = [each for each in uses.all if each.is_anonymous]
    places = {each: place for place, each in enumerate(olds)}
    partners: dict[Symbol, Symbol] = {}
    for key in (_name, _outline, _type):
        waiting: dict[object, list[Symbol]] = {}
        taken = set(partners.values())
        for symbol in reversed([each for each in olds if each not in taken]):
            waiting.setdefault(key(symbol), []).append(symbol)
        for symbol in news:
            if symbol not in partners and waiting.get(key(symbol)):
                partners[symbol] = waiting[key(symbol)].pop()
    unpaired = {each.name for each in news if each not in partners}
    renamed: dict[str, str] = {}
    for symbol, partner in partners.items():
        if partner.name not in uses.names and partner.name not in unpaired:
            rename(symbol.op, symbol.users, partner.name, new.signatures)
            renamed.update({partner.name: symbol.name} if symbol.name != partner.name else {})
    order = {s.op: places[partners[s]] if s in partners else len(olds) for s in news}
    for table in dict.fromkeys([each.table for each in news]):
        _sort_among_themselves(table.regions[0].blocks[0].operations, order)
    return renamed


def _sort_among_themselves(ops: list[Operation], order: dict[Operation, int]) -> None:
    ordered = iter(sorted([op for op in ops if op in order], key=order.__getitem__))
    ops[:] = [next(ordered) if op in order else op for op in ops]


def _name(symbol: Symbol) -> object:
    return symbol.name


def _outline(symbol: Symbol) -> object:
    return _type(symbol), tuple([op.signature.name for op in walk.all_ops(symbol.op)])


def _type(symbol: Symbol) -> object:
    signature = symbol.op.signature
    return signature.name, signature.attribute("function_type"), signature.attribute("type")
