"""Finding an order of one block in which few values are live at once."""

from samebytes.hints import Final, i64
from samebytes.passes.scheduling.dependences import Node, cone_of, peak_of
from samebytes.passes.scheduling.list_scheduling import ListScheduler
from samebytes.passes.scheduling.weights import REGISTER

_GOOD_ENOUGH: Final = 12 * REGISTER  # Below this, other orders are not worth their time.


def least_pressure(nodes: list[Node]) -> list[Node]:
    """The best of three orders, of which `nodes` is the last. Each takes O(n log n)."""
    best = ListScheduler(nodes, _depth_first(nodes)).order
    if (least := peak_of(best)) <= _GOOD_ENOUGH:
        return best
    for order in [ListScheduler(nodes, _by_level(nodes)).order, nodes]:
        if (peak := peak_of(order)) < least:
            best, least = order, peak
    return best


def _depth_first(nodes: list[Node]) -> list[Node]:
    """Each step after what it needs, as if nothing were due. It suits trees."""
    order: list[Node] = []
    for node in nodes:
        node.is_done = False
        _order_needs(node)
    for step in [each for each in nodes if each.term.is_step]:
        for node in cone_of(step, len(nodes)):
            node.is_done = True
            order.append(node)
    return order


def _order_needs(node: Node) -> None:
    """Shared values first, then trees as Sethi and Ullman order them. The taller wins a tie."""
    needs = node.needs
    if len(needs) > 2:
        needs.sort(key=_urgency)
    elif len(needs) == 2 and _urgency(needs[1]) < _urgency(needs[0]):
        needs.reverse()
    held = most = i64(0)
    for need in node.needs:
        if len(need.users) == 1:
            most = max(most, held + need.weight + need.scratch)
            held += need.weight
    node.scratch = max(0, max(most, held + node.inside) - node.weight)


def _urgency(node: Node) -> i64:
    """In one number, for speed. Heights stay below 2**30, or it matters little."""
    scratch = node.scratch if len(node.users) == 1 else i64(1 << 24)
    return -((scratch << 30) + node.height)


def _by_level(nodes: list[Node]) -> list[Node]:
    """Those furthest from the block's end first. It suits chains that share their operands, such
    as the accumulators of a matrix product."""
    later = 0
    for node in reversed(nodes):
        if node.term.is_step:
            later = node.depth = max(node.depth, later + 1)
        for need in node.needs:
            need.depth = max(need.depth, node.depth + 1)
    return sorted([each for each in nodes if each.term.is_step or len(each.needs) > 1], key=_level)


def _level(node: Node) -> tuple[int, int]:
    return -node.depth, node.position
