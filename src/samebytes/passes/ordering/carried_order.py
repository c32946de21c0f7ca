"""The order of the values that regions and blocks carry."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import replace_inputs
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Value
from samebytes.ir.signature import Signatures
from samebytes.passes.ordering.positions import Positions
from samebytes.passes.ordering.texts import Texts, kind_of
from samebytes.passes.ordering.value_graph import ValueGraph


@final
class CarriedOrder:
    """Inputs go by their types, and then by what they compute. Those that tie are equal, so once
    they are merged no tie is left. O(n log n)."""

    def __init__(self, unit: walk.Unit, carried: CarriedValues, signatures: Signatures) -> None:
        self._unit = unit
        self._carried = carried
        self._signatures = signatures
        self._cells: dict[Value, int] = {}
        self._groups = [each for each in carried.groups if len(each.inputs) > 1]
        alike = [each for each in self._groups if len(set(_kinds(each))) < len(each.inputs)]
        if alike:
            positions = Positions([unit], unlabelled=False, any_order=True)
            graph = ValueGraph([unit], carried, Texts(carried, signatures, {}, False), positions)
            nodes = {value: graph.node(value) for first in alike for value in first.inputs}
            partition = graph.partition([[nodes[each] for each in first.inputs] for first in alike])
            self._cells = {value: partition.cell(node) for value, node in nodes.items()}

    def merge(self) -> bool:
        """Return whether any were equal, which leaves this out of date."""
        replacements: dict[Value, Value] = {}
        for first in self._groups:
            earliest: dict[object, int] = {}
            for index, value in enumerate(first.inputs if first.inputs[0] in self._cells else []):
                if (other := earliest.setdefault((self._cells[value], value.type), index)) != index:
                    for each in first.tied:
                        replacements[each.inputs[index]] = each.inputs[other]
        return replace_inputs(self._unit, self._carried, replacements, self._signatures)

    def sort(self) -> bool:
        """Return whether any moved."""
        has_moved = False
        for first in self._groups:
            has_moved |= sort_inputs(first, [self._cells.get(value, 0) for value in first.inputs])
        if has_moved:
            self._carried.commit(self._signatures)
        return has_moved


def sort_inputs(first: Successor, cells: list[int]) -> bool:
    keys = sorted([(kind, cells[index], index) for index, kind in enumerate(_kinds(first))])
    order = [index for _, _, index in keys]
    if order == list(range(len(order))):
        return False
    first.keep(order)
    return True


def _kinds(successor: Successor) -> list[str]:
    return [kind_of(each.type) for each in successor.inputs]
