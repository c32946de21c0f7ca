"""Common-subexpression elimination."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.control.region_flow import has_constructs
from samebytes.ir.core import Module
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit, units
from samebytes.passes.base import Pass
from samebytes.passes.ordering.carried_order import CarriedOrder
from samebytes.passes.terms.graph import build_graph
from samebytes.passes.terms.in_place import remove_merged
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.transforms.affine_accesses import merge_affine_operands
from samebytes.passes.transforms.dead_code import remove_dead_code, remove_dead_resources
from samebytes.passes.transforms.pinning import while_pinned


@dataclass(frozen=True)
class EliminateCommonSubexpressions(Pass):
    """Remove dead ops, and ops that a dominating op has already computed.

    `b+a` repeats `a+b`, `b>a` repeats `a<b`, and a read repeats one that no write separates from
    it. The earliest copy stays, and no op moves or has its operands reordered. O(n log n).
    """

    name: ClassVar[str] = "cse"
    summary: ClassVar[str] = "remove duplicate and dead ops, and leave the rest in place"

    def run(self, module: Module) -> dict[str, int]:
        counts = {"dead ops": 0, "duplicate ops": 0}
        for _ in while_pinned(module):
            for unit in units(module.root):
                again = _round(unit, module.signatures, counts)
                while again:
                    again = _round(Unit(unit.root), module.signatures, counts)
        remove_dead_resources(module)
        return counts


def _round(unit: Unit, signatures: Signatures, counts: dict[str, int]) -> bool:
    """Return whether another round may find more."""
    counts["dead ops"] += remove_dead_code([unit], _phis(unit), signatures)
    graph = build_graph(unit, in_place=True, crosses_walls=True)
    counts["duplicate ops"] += Numbering(graph, signatures, merge=True).merged
    remove_merged(graph)
    graph.release()
    if merge_affine_operands(graph, signatures):
        return True
    phis = _phis(unit := Unit(unit.root)) if has_constructs(unit) else CarriedValues()
    return (
        remove_redundant_inputs(unit, phis, signatures)
        or CarriedOrder(unit, phis, signatures).merge()
    )


def _phis(unit: Unit) -> CarriedValues:
    return CarriedValues().add_unit(unit, only_constructs=True)
