"""A canonical order for commutative operands."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Module
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit, units
from samebytes.passes.base import Pass
from samebytes.passes.ordering.carried_order import CarriedOrder
from samebytes.passes.terms.graph import build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.transforms.pinning import while_pinned


@dataclass(frozen=True)
class SortCommutative(Pass):
    """Order commutative operands and mirror comparisons. Move and delete nothing.

    Results of ops come first, by op name and then by what they compute; then block arguments;
    then constants. Of two duplicates, the one defined first comes first. O(n log n).
    """

    name: ClassVar[str] = "sort-commutative"
    summary: ClassVar[str] = "order commutative operands by what they compute"

    def run(self, module: Module) -> dict[str, int]:
        swapped = 0
        for _ in while_pinned(module):
            for unit in units(module.root):
                swapped += _sort(unit, module.signatures)
        return {"swapped ops": swapped}


def _sort(unit: Unit, signatures: Signatures) -> int:
    CarriedOrder(unit, CarriedValues().add_unit(unit, only_constructs=True), signatures).sort()
    graph = build_graph(unit, in_place=False)
    swapped = Numbering(graph, signatures, merge=False).swapped
    for term in graph.terms:
        if term.op is not None:
            term.rewrite(term.op)
    graph.release()
    return swapped
