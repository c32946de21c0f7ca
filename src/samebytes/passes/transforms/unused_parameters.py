"""Parameters and results of private functions that say nothing."""

from samebytes.analysis.symbol_uses import Symbol
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.building import insert_before, last_of, replace_uses
from samebytes.ir.cloning import clone
from samebytes.ir.control.carried_values import CarriedValues, returns_of
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.passes.transforms.dead_code import remove_dead_code


def remove_unused_parameters(
    units: list[walk.Unit], functions: list[Symbol], signatures: Signatures
) -> int:
    """Also those that are only passed round. `units` hold the functions, but need not hold their
    calls. Return how many ops and values went."""
    carried = CarriedValues()
    for symbol in functions:
        carried.add_function(symbol.op, symbol.users, with_results=False)
    return _remove_dead(units, carried, signatures)


def trim_signatures(
    units: list[walk.Unit], functions: list[Symbol], signatures: Signatures
) -> bool:
    """Remove what is unused, what repeats another, what is always one constant, and a result that
    is always one parameter. `functions` are callees first, and `units` hold them and their calls.
    Return whether there was any."""
    forwarder = _Forwarder()
    for symbol in functions:
        forwarder.forward_results(symbol)
    for symbol in reversed(functions):
        forwarder.forward_parameters(symbol)
    for unit in units:
        insert_before(unit.blocks, forwarder.preludes)
        replace_uses(unit.ops(), forwarder.replacements)

    carried = CarriedValues()
    for symbol in functions:
        carried.add_function(symbol.op, symbol.users)
    return _remove_dead(units, carried, signatures) > 0


def _remove_dead(units: list[walk.Unit], carried: CarriedValues, signatures: Signatures) -> int:
    for unit in units:
        carried.add_unit(unit)
    removed = remove_dead_code(units, carried, signatures)
    carried.release()
    return removed


@final
class _Forwarder:
    def __init__(self) -> None:
        self.replacements: dict[Value, Value] = {}
        self.preludes: dict[Operation, list[Operation]] = {}

    def forward_results(self, symbol: Symbol) -> None:
        returns, earliest = returns_of(symbol.op), dict[object, int]()
        entry = symbol.op.regions[0].blocks[0]
        parameters = {value: index for index, value in enumerate(entry.arguments)}
        for index in range(len(returns[0].operands) if returns else 0):
            values = self._operands(returns, index)
            first, constant = earliest.setdefault(tuple(values), index), _constant(values)
            is_parameter = values[0] in parameters and all(each is values[0] for each in values)
            for call in symbol.users:
                if constant is not None:
                    self._replace(call.results[index], self._copy(constant, call))
                elif is_parameter:
                    self._replace(call.results[index], call.operands[parameters[values[0]]])
                else:
                    self._replace(call.results[index], call.results[first])

    def forward_parameters(self, symbol: Symbol) -> None:
        entry, earliest = symbol.op.regions[0].blocks[0], dict[object, Value]()
        for index, parameter in enumerate(entry.arguments):
            values = self._operands(symbol.users, index)
            constant = _constant([each for each in values if each is not parameter])
            if constant is not None and entry.operations:
                self._replace(parameter, self._copy(constant, entry.operations[0]))
            else:
                self._replace(parameter, earliest.setdefault(tuple(values), parameter))

    def _operands(self, ops: list[Operation], index: int) -> list[Value]:
        return [last_of(op.operands[index], self.replacements) for op in ops]

    def _replace(self, value: Value, replacement: Value) -> None:
        if last_of(replacement, self.replacements) is not value:
            self.replacements[value] = replacement

    def _copy(self, constant: Operation, before: Operation) -> Value:
        """A shader's constants can be seen everywhere."""
        if not constant.signature.facts.declares:
            self.preludes.setdefault(before, []).append(constant := clone([constant], {})[0])
        return constant.results[0]


def _constant(values: list[Value]) -> Operation | None:
    """The one that they all are."""
    first = values[0].definer if values else None
    if first is None or not first.signature.facts.constant or first.regions:
        return None
    if first.signature.facts.declares:
        return first if all(each is values[0] for each in values) else None
    is_shared = all(each.definer and each.definer.signature is first.signature for each in values)
    is_plain = not first.operands and not first.signature.facts.symbols.refers
    return first if is_shared and is_plain and len(first.results) == 1 else None
