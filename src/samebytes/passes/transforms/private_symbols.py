"""Removing, ordering and naming private symbols."""

from samebytes.analysis.symbol_uses import Symbol, SymbolUses
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Module, Operation
from samebytes.ir.symbols import rename
from samebytes.passes.ordering.labelling import Labelling


def live_symbols(module: Module) -> SymbolUses:
    """The others are removed."""
    uses = SymbolUses(module)
    dead = {symbol.op for symbol in uses.all if not symbol.is_live}
    for table in dict.fromkeys([symbol.table for symbol in uses.all if not symbol.is_live]):
        for block in walk.blocks_of(table):
            block.operations = [op for op in block.operations if op not in dead]
    uses.all = [symbol for symbol in uses.all if symbol.is_live]
    return uses


@final
class SymbolNames:
    """While a module is put in its normal form, its anonymous symbols have names that say only
    their place. They keep those if it is stripped."""

    def __init__(self, module: Module, any_order: bool) -> None:
        self._module = module
        self._any_order = any_order
        self._former: dict[Operation, str] = {}

    def label(self, uses: SymbolUses, known: dict[Operation, CarriedValues]) -> bool:
        """Order all that `Labelling` does, and return whether anything changed. Private symbols
        follow the others, and first come those whose names count. `known` is as for
        `Labelling`."""
        signatures = self._module.signatures
        anonymous = [symbol for symbol in uses.all if symbol.is_anonymous]
        symbols: dict[Operation, Operation | None] = {
            op: symbol.op for symbol in anonymous for op in [symbol.op, *symbol.users]
        }
        calls = {symbol.op: symbol.users for symbol in anonymous if symbol.has_free_signature()}
        units = uses.anonymous_units()
        labelling = Labelling(units, symbols, calls, signatures, self._any_order, known)
        has_changed = labelling.sort()
        ranks = {symbol: labelling.ranks.get(symbol.op, 0) for symbol in anonymous}
        anonymous.sort(key=ranks.__getitem__)
        named = [symbol for symbol in uses.all if symbol.is_private and not symbol.is_anonymous]
        _move_to_end(sorted(named, key=_name) + anonymous)
        number = 0
        for symbol in anonymous:
            while (name := f"private{number}") in uses.names:
                number += 1
            self._former.setdefault(symbol.op, symbol.name)
            has_changed, number = has_changed or name != symbol.name, number + 1
            rename(symbol.op, symbol.users, name, signatures)
        return has_changed

    def finish(self) -> None:
        module, signatures = self._module, self._module.signatures
        for symbol in SymbolUses(module).all if self._former and not module.is_stripped else []:
            if symbol.op in self._former:
                rename(symbol.op, symbol.users, self._former[symbol.op], signatures)


def _move_to_end(symbols: list[Symbol]) -> None:
    by_table: dict[Operation, dict[Operation, None]] = {}
    for symbol in symbols:
        by_table.setdefault(symbol.table, {})[symbol.op] = None
    for table, moved in by_table.items():
        block = table.regions[0].blocks[0]
        ops = block.operations
        if len([op for op in ops if op in moved]) != len(moved):  # A table has but one block.
            continue
        end = len(ops) - int(ops[-1].signature.facts.control.terminator)
        if table.signature.facts.declares:  # What follows a shader's functions may refer to them.
            end = 1 + max([n for n, op in enumerate(ops) if op.signature.facts.symbols.defines])
        block.operations = [op for op in ops[:end] if op not in moved] + list(moved) + ops[end:]


def _name(symbol: Symbol) -> str:
    return symbol.name
