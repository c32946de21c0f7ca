"""The normal form of one unit: rounds of deleting, merging and ordering, until nothing changes."""

from collections.abc import Callable
from enum import Enum

from samebytes.analysis.effects import Effects
from samebytes.hints import TypeAlias, final
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.facts import PINNED
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.ordering.carried_order import CarriedOrder
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.in_place import carries_several, merge_only_carriers
from samebytes.passes.transforms.affine_accesses import merge_affine_operands
from samebytes.passes.transforms.arrangement import Arrangement, InAnyOrder, InPlace, Numbered
from samebytes.passes.transforms.dead_code import (
    remove_dead_blocks,
    remove_dead_code,
    remove_empty_elses,
)


class Change(Enum):
    """What a round did to the carried values, and to what they are computed from."""

    NONE = 0
    MOVED = 1
    PRUNED = 2  # Something else went, which may have left ops dead.
    MERGED = 3


# Orders what carried values are computed from.
Label: TypeAlias = Callable[[Unit, CarriedValues], Change]


class _Unused(Enum):
    """What becomes of the carried values that nothing uses."""

    STAY = 0
    GO = 1


@final
class Simplifier:
    """It counts what it has removed."""

    def __init__(self, signatures: Signatures, arrangement: Arrangement) -> None:
        self.signatures = signatures
        self.arrangement = arrangement
        self.dead = 0
        self.duplicates = 0

    def run(self, unit: Unit) -> None:
        """Give `unit` a form that no spelling changes, for the passes that follow."""
        self._rounds(self._merge_carriers(unit, None), None, _Unused.GO).write()

    def finish(self, unit: Unit, label: Label | None = None) -> None:
        """As `run`, for the last time."""
        self._rounds(self._merge_carriers(unit, label), label, _Unused.GO).write_final()

    def _rounds(self, unit: Unit, label: Label | None, unused: _Unused) -> Numbered:
        """Delete, number and order, until a round leaves the carried values as they are."""
        change, carried = Change.MERGED, CarriedValues().add_unit(unit := _reachable(unit))
        while True:
            removed = self.dead + self.duplicates
            if change is not Change.MOVED:  # Neither merging ops nor moving them leaves one dead.
                carried = self._remove_dead(unit, carried, change, unused)
            remove_empty_elses(unit)
            numbered = self._number(unit, unused)
            if change is not Change.MERGED and removed == self.dead + self.duplicates:
                break
            if not (carried.groups or label or _has_maps(numbered.graph)):
                break
            numbered.write_draft()
            change, carried = self._order(unit := unit.anew(), carried, numbered.graph, label)
            if change is Change.NONE:
                break
            numbered.graph.release()
            if change is Change.MERGED and not self.arrangement.any_order:
                # Of the ops that fed two equal values, the earlier stay, whichever value does.
                self._number(unit.anew(), unused).write()
            former, unit = unit, _reachable(unit.anew())
            if change is Change.MOVED and len(unit.region_ops) < len(former.region_ops):
                change = Change.PRUNED  # A function went as it was labelled.
            carried = carried.anew(unit)
        carried.release()
        return numbered

    def _merge_carriers(self, unit: Unit, label: Label | None) -> Unit:
        """Copies of an op that carries values must merge before each loses what its own users
        leave unused."""
        if not _may_have_copies(unit):
            return unit
        if self.arrangement.any_order:
            self._rounds(unit, label, _Unused.STAY).write()
        else:
            unit = _reachable(unit)
            self.dead += remove_dead_code([unit], CarriedValues(), self.signatures)
            remove_empty_elses(unit)
            self.duplicates += merge_only_carriers(unit, self.signatures)
        return unit.anew()

    def _remove_dead(
        self, unit: Unit, carried: CarriedValues, after: Change, unused: _Unused
    ) -> CarriedValues:
        if after is Change.MERGED and remove_redundant_inputs(unit, carried, self.signatures):
            carried = carried.anew(unit)
        removable = carried if unused is _Unused.GO else CarriedValues()
        self.dead += remove_dead_code([unit], removable, self.signatures)
        return carried

    def _number(self, unit: Unit, unused: _Unused) -> Numbered:
        numbered: Numbered
        if self.arrangement.any_order:
            may_be_dead = unused is _Unused.STAY
            numbered = InAnyOrder(unit, self.signatures, self.arrangement, may_be_dead)
        else:
            numbered = InPlace(unit, self.signatures)
        self.duplicates += numbered.merged
        return numbered

    def _order(
        self, unit: Unit, carried: CarriedValues, graph: TermGraph, label: Label | None
    ) -> tuple[Change, CarriedValues]:
        if merge_affine_operands(graph, self.signatures):
            return Change.MERGED, carried
        carried, change = carried.anew(unit), Change.NONE
        if remove_redundant_inputs(unit, carried, self.signatures):
            carried, change = carried.anew(unit), Change.MERGED
        elif label is not None and (change := label(unit, carried)) is not Change.NONE:
            carried = carried.anew(unit.anew())
        order = CarriedOrder(unit, carried, self.signatures)
        if order.merge() or change is Change.MERGED:
            return Change.MERGED, carried
        return Change.MOVED if order.sort() and change is Change.NONE else change, carried


def _reachable(unit: Unit) -> Unit:
    return unit.anew() if remove_dead_blocks(unit) else unit


def _has_maps(graph: TermGraph) -> bool:
    return any(each.facts.operands.inline_maps for each in graph.signatures)


def _may_have_copies(unit: Unit) -> bool:
    carriers = [op for op in unit.region_ops if carries_several(op)]
    if len(carriers) < 2:
        return False
    effects = Effects(unit)
    pure = [op.signature.name for op in carriers if not effects.of(op) & PINNED]
    return len(set(pure)) < len(pure)
