"""The normal form of one unit: rounds of deleting, merging and ordering, until nothing changes."""

from collections.abc import Callable
from typing import final

from samebytes.analysis.effects import Effects
from samebytes.ir.facts import PINNED
from samebytes.ir.junctions import Junctions
from samebytes.ir.redundancy import remove_redundant_inputs
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.ordering.inputs import InputOrder
from samebytes.passes.scheduling.checker import check_schedule
from samebytes.passes.scheduling.scheduler import schedule
from samebytes.passes.terms.graph import TermGraph, build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.placement import (
    EarlyPlacement,
    Placement,
    fill_blocks,
    first_need_order,
)
from samebytes.passes.transforms.affine_accesses import merge_affine_operands
from samebytes.passes.transforms.dead_code import (
    remove_dead_blocks,
    remove_dead_code,
    remove_empty_elses,
)


@final
class Simplifier:
    """It counts what it has removed. With `verifies`, it proves the order that it leaves."""

    def __init__(self, signatures: Signatures, verifies: bool = False) -> None:
        self.signatures = signatures
        self.dead = 0
        self.duplicates = 0
        self._verifies = verifies

    def run(
        self, unit: Unit, schedules: bool = False, label: Callable[[Unit], bool] | None = None
    ) -> None:
        """`label` orders what carried values are computed from, and returns whether any moved."""
        is_ordered, trims = False, not _may_have_copies(unit)
        while True:
            before = self.dead + self.duplicates
            if remove_dead_blocks(unit):
                unit = Unit(unit.root, unit.captures)
            junctions = Junctions().add_unit(unit)
            if not is_ordered and remove_redundant_inputs(unit, junctions, self.signatures):
                junctions = Junctions().add_unit(unit)
            self.dead += remove_dead_code(
                [unit], junctions if trims else Junctions(), self.signatures
            )
            remove_empty_elses(unit)
            effects = Effects(unit) if self._verifies else None
            graph = build_graph(unit, in_place=False, may_be_dead=not trims)
            numbering = Numbering(graph, self.signatures, merge=True)
            self.duplicates += numbering.merged
            is_done = is_ordered and before == self.dead + self.duplicates
            if not is_done and (junctions.all or label or _has_maps(graph)):
                EarlyPlacement().run(graph, numbering.layers)  # So that none is carried out.
                fill_blocks(graph, first_need_order(graph))
                is_ordered, is_done = self._order(Unit(unit.root, unit.captures), graph, label)
            else:
                is_done = True
            if is_done:
                Placement().run(graph, numbering.layers)
                is_last = schedules and trims
                orders = schedule(graph, numbering.layers) if is_last else first_need_order(graph)
                fill_blocks(graph, orders)
                if effects is not None:
                    check_schedule(graph, orders, effects)
            graph.release()
            if is_done and trims:
                return
            unit, trims = Unit(unit.root, unit.captures), trims or is_done

    def _order(
        self, unit: Unit, graph: TermGraph, label: Callable[[Unit], bool] | None
    ) -> tuple[bool, bool]:
        """Return whether there was nothing to merge, and whether nothing changed at all."""
        if merge_affine_operands(graph, self.signatures):
            return False, False
        junctions = Junctions().add_unit(unit)
        has_merged = remove_redundant_inputs(unit, junctions, self.signatures)
        has_moved = not has_merged and label is not None and label(unit)
        if has_merged or has_moved:
            junctions = Junctions().add_unit(unit)
        order = InputOrder(unit, junctions, self.signatures)
        if order.merge() or has_merged:
            return False, False
        return True, not (order.sort() or has_moved)


def _has_maps(graph: TermGraph) -> bool:
    return any(each.facts.operands.inline_maps for each in graph.signatures)


def _may_have_copies(unit: Unit) -> bool:
    """Of an op that carries values. They must merge before each loses what its own users leave."""
    names = [
        op for op in unit.region_ops if op.signature.facts.control.carries and len(op.results) > 1
    ]
    if len(names) < 2:
        return False
    effects = Effects(unit)
    pure = [op.signature.name for op in names if not effects.of(op) & PINNED]
    return len(set(pure)) < len(pure)
