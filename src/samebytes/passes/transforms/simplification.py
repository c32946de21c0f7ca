"""The normal form of one unit: rounds of deleting, merging and ordering, until nothing changes."""

from collections.abc import Callable
from enum import Enum
from typing import TypeAlias, final

from samebytes.analysis.effects import Effects
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.facts import PINNED
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.ordering.carried_order import CarriedOrder
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.in_place import carries_several
from samebytes.passes.transforms.affine_accesses import merge_affine_operands
from samebytes.passes.transforms.arrangement import Layout
from samebytes.passes.transforms.dead_code import (
    remove_dead_blocks,
    remove_dead_code,
    remove_empty_elses,
)

# Orders what carried values are computed from, and returns whether any of that moved.
Label: TypeAlias = Callable[[Unit], bool]


class _Change(Enum):
    """What a round did to the carried values."""

    NONE = 0
    MOVED = 1
    MERGED = 2


@final
class Simplifier:
    """It counts what it has removed. `layout` says where the ops go."""

    def __init__(self, signatures: Signatures, layout: Layout) -> None:
        self.signatures = signatures
        self.layout = layout
        self.dead = 0
        self.duplicates = 0

    def run(self, unit: Unit, is_last: bool = False, label: Label | None = None) -> None:
        if _may_have_copies(unit):
            if self.layout.any_order:
                self._settle(unit, label, trims=False, is_last=False)
            else:
                self._merge_in_place(self._remove_dead(unit, False, False)[0], may_be_dead=True)
            unit = Unit(unit.root, unit.captures)
        self._settle(unit, label, trims=True, is_last=is_last)

    def _settle(self, unit: Unit, label: Label | None, trims: bool, is_last: bool) -> None:
        """Unless it `trims`, the carried values that nothing uses stay."""
        change = _Change.MERGED
        while True:
            removed = self.dead + self.duplicates
            unit, carried = self._remove_dead(unit, trims, change is _Change.MERGED)
            numbered = self.layout.number(unit, self.signatures, may_be_dead=not trims)
            self.duplicates += numbered.merged
            is_settled = change is _Change.MOVED and removed == self.dead + self.duplicates
            if is_settled or not (carried.groups or label or _has_maps(numbered.graph)):
                change = _Change.NONE
            else:
                numbered.write_draft()
                change = self._order(Unit(unit.root, unit.captures), numbered.graph, label)
            if change is _Change.NONE:
                numbered.write(is_last)
                numbered.graph.release()
                return
            numbered.graph.release()
            unit = Unit(unit.root, unit.captures)
            if change is _Change.MERGED and not self.layout.any_order:
                # Of the ops that fed two equal values, the earlier stay, whichever value does.
                self._merge_in_place(unit, may_be_dead=False)
                unit = Unit(unit.root, unit.captures)

    def _merge_in_place(self, unit: Unit, may_be_dead: bool) -> None:
        numbered = self.layout.number(unit, self.signatures, may_be_dead)
        self.duplicates += numbered.merged
        numbered.write(is_last=False)
        numbered.graph.release()

    def _remove_dead(self, unit: Unit, trims: bool, may_repeat: bool) -> tuple[Unit, CarriedValues]:
        if remove_dead_blocks(unit):
            unit = Unit(unit.root, unit.captures)
        carried = CarriedValues().add_unit(unit)
        if may_repeat and remove_redundant_inputs(unit, carried, self.signatures):
            carried = CarriedValues().add_unit(unit)
        self.dead += remove_dead_code(
            [unit], carried if trims else CarriedValues(), self.signatures
        )
        remove_empty_elses(unit)
        return unit, carried

    def _order(self, unit: Unit, graph: TermGraph, label: Label | None) -> _Change:
        if merge_affine_operands(graph, self.signatures):
            return _Change.MERGED
        carried = CarriedValues().add_unit(unit)
        has_merged = remove_redundant_inputs(unit, carried, self.signatures)
        has_moved = not has_merged and label is not None and label(unit)
        if has_merged or has_moved:
            carried = CarriedValues().add_unit(unit)
        order = CarriedOrder(unit, carried, self.signatures)
        if order.merge() or has_merged:
            return _Change.MERGED
        return _Change.MOVED if order.sort() or has_moved else _Change.NONE


def _has_maps(graph: TermGraph) -> bool:
    return any(each.facts.operands.inline_maps for each in graph.signatures)


def _may_have_copies(unit: Unit) -> bool:
    """Of an op that carries values. They must merge before each loses what its own users leave."""
    carriers = [op for op in unit.region_ops if carries_several(op)]
    if len(carriers) < 2:
        return False
    effects = Effects(unit)
    pure = [op.signature.name for op in carriers if not effects.of(op) & PINNED]
    return len(set(pure)) < len(pure)
