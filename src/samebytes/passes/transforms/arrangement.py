"""The two normal forms differ only in where a unit's ops go once they are numbered."""

from samebytes.analysis.effects import Effects
from samebytes.hints import final
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.terms.graph import TermGraph, build_graph
from samebytes.passes.terms.in_place import rewrite_in_place
from samebytes.passes.terms.model import Term
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.placement import (
    EarlyPlacement,
    Placement,
    fill_blocks,
    first_need_order,
)


@final
class Arrangement:
    """By default each op stays where it is. With `any_order` it is placed anew: for few registers
    if that `schedules`, and with a proof if it `verifies`."""

    def __init__(self, any_order: bool, schedules: bool, verifies: bool) -> None:
        self.any_order = any_order
        self.schedules = schedules
        self.verifies = verifies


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

    def write(self) -> None:
        """In an order that no spelling changes. The graph is spent."""
        raise NotImplementedError

    def write_final(self) -> None:
        """As `write`, for the next compiler."""
        self.write()


@final
class InPlace(Numbered):
    def __init__(self, unit: Unit, signatures: Signatures) -> None:
        super().__init__(build_graph(unit, in_place=True), signatures)
        self._is_written = False

    def write_draft(self) -> None:
        rewrite_in_place(self.graph)
        self._is_written = True

    def write(self) -> None:
        if not self._is_written:
            rewrite_in_place(self.graph)
        self.graph.release()


@final
class InAnyOrder(Numbered):
    def __init__(
        self, unit: Unit, signatures: Signatures, arrangement: Arrangement, may_be_dead: bool
    ) -> None:
        self._effects = Effects(unit) if arrangement.verifies else None
        super().__init__(build_graph(unit, in_place=False, may_be_dead=may_be_dead), signatures)
        self._schedules = arrangement.schedules

    def write_draft(self) -> None:
        EarlyPlacement().run(self.graph, self.layers)  # So that no term is carried out of a region.
        fill_blocks(self.graph, first_need_order(self.graph))

    def write(self) -> None:
        Placement().run(self.graph, self.layers)
        self._fill(first_need_order(self.graph))

    def write_final(self) -> None:
        if not self._schedules:
            self.write()
            return
        from samebytes.passes.scheduling.scheduler import schedule

        Placement().run(self.graph, self.layers)
        self._fill(schedule(self.graph, self.layers))

    def _fill(self, orders: list[list[Term]]) -> None:
        fill_blocks(self.graph, orders)
        if self._effects is not None:
            from samebytes.passes.scheduling.checker import check_schedule

            check_schedule(self.graph, orders, self._effects)
        self.graph.release()
