"""The two normal forms differ only in where a unit's ops go once they are numbered."""

from typing import final

from samebytes.analysis.effects import Effects
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.terms.graph import TermGraph, build_graph
from samebytes.passes.terms.in_place import remove_merged, rewrite_in_place, spare_all_but_carriers
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.placement import (
    EarlyPlacement,
    Placement,
    fill_blocks,
    first_need_order,
)


@final
class Layout:
    """By default each op stays where it is. With `any_order` it is placed anew: for few registers
    if that `schedules`, and with a proof if it `verifies`."""

    def __init__(self, any_order: bool, schedules: bool, verifies: bool) -> None:
        self.any_order = any_order
        self.schedules = schedules
        self.verifies = verifies

    def number(self, unit: Unit, signatures: Signatures, may_be_dead: bool) -> "Numbered":
        if self.any_order:
            return _Placed(unit, signatures, may_be_dead, self)
        return _Kept(unit, signatures, may_be_dead)


class Numbered:
    """A unit whose terms are merged and ranked, but whose blocks do not show that yet."""

    def __init__(self, graph: TermGraph, signatures: Signatures) -> None:
        numbering = Numbering(graph, signatures, merge=True)
        self.graph = graph
        self.layers = numbering.layers
        self.merged = numbering.merged

    def write_draft(self) -> None:
        """Good enough to compare carried values by."""
        raise NotImplementedError

    def write(self, is_last: bool) -> None:
        raise NotImplementedError


@final
class _Kept(Numbered):
    """An op that `may_be_dead` must not stand in for a later one, which would move that up."""

    def __init__(self, unit: Unit, signatures: Signatures, may_be_dead: bool) -> None:
        super().__init__(build_graph(unit, in_place=True), signatures)
        self._may_be_dead = may_be_dead
        self._is_written = False
        if may_be_dead:
            self.merged = spare_all_but_carriers(self.graph)

    def write_draft(self) -> None:
        if self._may_be_dead:
            remove_merged(self.graph)
        else:
            rewrite_in_place(self.graph)
        self._is_written = True

    def write(self, is_last: bool) -> None:
        if not self._is_written:
            self.write_draft()


@final
class _Placed(Numbered):
    def __init__(
        self, unit: Unit, signatures: Signatures, may_be_dead: bool, layout: Layout
    ) -> None:
        self._effects = Effects(unit) if layout.verifies else None
        super().__init__(build_graph(unit, in_place=False, may_be_dead=may_be_dead), signatures)
        self._schedules = layout.schedules

    def write_draft(self) -> None:
        EarlyPlacement().run(self.graph, self.layers)  # So that no term is carried out of a region.
        fill_blocks(self.graph, first_need_order(self.graph))

    def write(self, is_last: bool) -> None:
        from samebytes.passes.scheduling.checker import check_schedule
        from samebytes.passes.scheduling.scheduler import schedule

        graph, layers = self.graph, self.layers
        Placement().run(graph, layers)
        orders = schedule(graph, layers) if is_last and self._schedules else first_need_order(graph)
        fill_blocks(graph, orders)
        if self._effects is not None:
            check_schedule(graph, orders, self._effects)
