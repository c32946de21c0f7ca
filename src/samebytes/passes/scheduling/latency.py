"""Issuing reads early and together, as far as registers allow, so that their waits overlap."""

from samebytes.hints import Final, final
from samebytes.passes.scheduling.dependences import Node, cone_of, growth_of, peak_of
from samebytes.passes.scheduling.weights import DEVICE_BUDGET, DEVICE_LATENCY, REGISTER, is_branch

_LARGEST_ADDRESS: Final = 128
_FURTHEST: Final = 512
_LEAST_BUDGET: Final = 8 * REGISTER  # No GPU gives a thread fewer.
_MOST_AHEAD: Final = 8 * REGISTER  # With 12, RADV takes twice the registers for a recurrence.
_MOST_AHEAD_FROM_DEVICE: Final = 48 * REGISTER


@final
class EarlyReads:
    """After each step and each read, it takes the reads that follow, with their addresses, until
    one cannot come yet, lies beyond an op with regions, or would raise the block's peak. O(n)."""

    def __init__(self, order: list[Node]) -> None:
        self.order: list[Node] = []
        self._given = order
        self._budget = max(_LEAST_BUDGET, int(peak_of(order)))
        self._reads = [at for at, node in enumerate(order) if _may_come_early(node)][::-1]
        self._fences = [at for at, node in enumerate(order) if _is_fence(node)][::-1]
        self._steps = 0
        self._ahead = [0] * len(order)  # What was taken early, by where it would have come.
        self._weight_ahead = 0
        for node in order:
            node.is_done, node.waiting_users = False, len(node.users)
        is_due = True
        for position, node in enumerate(order):
            self._weight_ahead -= self._ahead[position]
            if not node.is_done:
                if is_due and node.term.op is not None:
                    self._take_reads(position)
                    is_due = False
                if not node.is_done:
                    self._emit(node)
                    is_due |= node.term.is_step or node.latency > 1 or node.term.body is not None

    def _take_reads(self, position: int) -> None:
        while self._fences and self._fences[-1] < position:
            self._fences.pop()
        end = position + _FURTHEST
        if self._fences:
            end = min(end, self._fences[-1])
        highest, seen = 0, position
        while self._reads:
            at = self._reads[-1]
            read = self._given[at]
            if not read.is_done:
                if read.earliest > self._steps or at > end:
                    return
                while seen < at:
                    highest, seen = max(highest, int(self._given[seen].live)), seen + 1
                cone = cone_of(read, _LARGEST_ADDRESS)
                growth = max(growth_of(cone), 0)
                room = min(_MOST_AHEAD, self._budget - highest)
                if read.latency == DEVICE_LATENCY:
                    room = max(
                        room,
                        min(_MOST_AHEAD_FROM_DEVICE, max(self._budget, DEVICE_BUDGET) - highest),
                    )
                if not cone or growth > room - self._weight_ahead:
                    return
                self._ahead[at] += growth
                self._weight_ahead += growth
                for node in cone:
                    if not node.is_done:
                        self._emit(node)
            self._reads.pop()

    def _emit(self, node: Node) -> None:
        node.is_done = True
        self.order.append(node)
        if node.term.is_step:
            self._steps += 1
        for need in node.needs:
            need.waiting_users -= 1
        for result in node.results:
            self._emit(result)


def _may_come_early(node: Node) -> bool:
    return node.latency > 1 and not node.term.is_step


def _is_fence(node: Node) -> bool:
    """A branch costs a read that passes it nothing but a register."""
    return node.term.body is not None and not (
        is_branch(node.term) and node.inside <= _LEAST_BUDGET
    )
