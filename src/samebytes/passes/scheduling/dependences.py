"""What constrains the order of one block, as a graph of its own."""

from samebytes.hints import Final, final, i64
from samebytes.passes.scheduling.weights import (
    DEVICE_BUDGET,
    DEVICE_LATENCY,
    Weights,
    guarded_reads,
    is_branch,
    latency_of,
)
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, NO_VALUE, Scope, Term
from samebytes.passes.terms.placement import due_before, place_of

_NONE: Final["list[Node]"] = []  # Shared, and never changed.


@final
class Node:
    """An op or a value of the block. `earliest` counts the steps that must come before it, and
    `due` are the nodes that must come before it if it is a step. `position` is canonical."""

    def __init__(self, term: Term, weight: i64, position: i64, latency: i64) -> None:
        self.term = term
        self.weight = weight
        self.latency = latency
        self.inside: i64 = 0  # The most that is live in its regions, which adds to all else.
        self.position = position
        self.needs: list[Node] = []
        self.users: list[Node] = []
        self.results: list[Node] = _NONE  # The values that appear with it.
        self.due: list[Node] = _NONE
        self.earliest: i64 = 0
        self.height: i64 = 0  # The longest path from the block's entry.
        self.scratch: i64 = 0  # What computing it takes, beyond its weight.
        self.depth: i64 = 0  # The longest path to its end.

        # These belong to the ordering that is under way.
        self.priority: i64 = 0
        self.waiting_users: i64 = 0
        self.live: i64 = 0
        self.is_done = False
        self.cursor: i64 = -1  # Which of `needs` a search takes next, and whence it came.
        self.caller: Node | None = None
        self.users_in_cone: i64 = 0


@final
class Dependences:
    """Of the blocks of one graph, whose terms have been placed and put in some canonical order.

    An op with regions also uses all that they use of its block.
    """

    def __init__(self, graph: TermGraph, orders: list[list[Term]], weights: Weights) -> None:
        self._graph = graph
        self._weights = weights.of
        self._captures: dict[Term, list[Term]] = {}
        self._nodes: list[Node | None] = [None] * len(graph.terms)  # Of the block at hand.
        self.inside = [0] * len(graph.terms)  # For ops whose regions have been scheduled.
        self._guarded_reads = guarded_reads(graph, orders)
        for scope, order in zip(graph.scopes, orders, strict=True):
            for term in order:
                for operand in term.operands:
                    place = place_of(operand)
                    if place is not scope and place.steps:
                        user = scope.ancestor_at(place.depth + 1).owner or place.steps[-1]
                        self._captures.setdefault(user, []).append(operand)

    def nodes(self, scope: Scope, order: list[Term]) -> list[Node]:
        """In the order given, after the block's arguments, and each op before its results."""
        nodes: list[Node] = []
        terms, steps = self._graph.terms, 0
        batch_ends = self._batch_ends(scope)
        for argument in scope.block.arguments:
            self._add(nodes, terms[argument.number])
        for term in order:
            node = self._add(nodes, term)
            node.earliest, node.inside = _window_start(term), self.inside[term.number]
            self._link(node, term.operands)
            if term.is_step or term.body is not None:
                self._link(node, self._captured_by(term))
            node.height += node.inside
            if term.is_step:
                due = [self._nodes[each.number] for each in due_before(term)]
                node.due = [each for each in due if each is not None]
                steps = node.earliest = steps + 1
            if term.op is not None and term.value is NO_VALUE:
                node.weight = 0
                node.results = [self._add(nodes, terms[each.number]) for each in term.op.results]
            for result in node.results:
                result.needs, result.height, result.earliest = [node], node.height, node.earliest
                result.earliest = batch_ends.get(term, node.earliest)
                node.users.append(result)
        for node in nodes:
            self._nodes[node.term.number] = None
        return nodes

    def _batch_ends(self, scope: Scope) -> dict[Term, int]:
        """Guarded reads with only other branches between them make a batch. What uses one waits
        for the last, or the driver would wait for each before it asks for the next."""
        ends: dict[Term, int] = {}
        batch: list[Term] = []
        weight = end = 0
        for count, step in enumerate(scope.steps, 1):
            if not is_branch(step) or weight >= DEVICE_BUDGET:
                ends.update(dict.fromkeys(batch, end))
                batch, weight = [], 0
            if step.op is not None and step in self._guarded_reads:
                batch.append(step)
                weight += sum([self._weights[each.number] for each in step.op.results])
                end = count
        return ends

    def _latency_of(self, term: Term) -> int:
        return DEVICE_LATENCY if term in self._guarded_reads else latency_of(term)

    def _add(self, nodes: list[Node], term: Term) -> Node:
        node = self._nodes[term.number] = Node(
            term, self._weights[term.number], len(nodes), self._latency_of(term)
        )
        nodes.append(node)
        return node

    def _captured_by(self, term: Term) -> list[Term]:
        """In the block's order, since the order of scopes is the input's."""
        nodes = [self._nodes[each.number] for each in self._captures.get(term, [])]
        return [each.term for each in sorted(filter(None, nodes), key=_position)]

    def _link(self, node: Node, operands: list[Term]) -> None:
        for operand in operands:
            need = self._nodes[operand.number]
            if need is not None and not (need.users and need.users[-1] is node):
                need.users.append(node)
                node.needs.append(need)
                node.earliest = max(node.earliest, need.earliest)
                node.height = max(node.height, need.height + need.latency)


def cone_of(root: Node, limit: i64) -> list[Node]:
    """`root`, after all that it needs and that is not done. Empty if that is over `limit`."""
    cone: list[Node] = []
    node: Node | None = root
    root.cursor, root.caller, count = 0, None, i64(1)
    while node is not None and count <= limit:
        if node.cursor == len(node.needs):
            cone.append(node)
            node = node.caller
            continue
        need = node.needs[node.cursor]
        node.cursor += 1
        if not need.is_done and need.cursor < 0:
            need.cursor, need.caller, node, count = 0, node, need, count + 1
    for each in cone:
        each.cursor = -1
    if node is None:
        return cone
    while node is not None:
        node.cursor, node = -1, node.caller
    return []


def growth_of(cone: list[Node]) -> i64:
    """How much more is live after these nodes than before."""
    growth: i64 = 0
    for node in cone:
        growth += node.weight
        for result in node.results:
            growth += result.weight
        for need in node.needs:
            need.users_in_cone += 1
            if need.users_in_cone == need.waiting_users:
                growth -= need.weight
    for node in cone:
        for need in node.needs:
            need.users_in_cone = 0
    return growth


def release(nodes: list[Node]) -> None:
    """Break the cycles, so that the next block reuses this one's memory."""
    for node in nodes:
        node.needs = node.users = node.results = node.due = _NONE
        node.caller = None


def peak_of(order: list[Node]) -> i64:
    """The greatest `live`, which it sets: what is live after a node, or while its regions run."""
    live = peak = i64(0)
    for node in order:
        node.waiting_users, during = len(node.users), live + node.inside
        if node.users:
            live += node.weight
        for need in node.needs:
            need.waiting_users -= 1
            if not need.waiting_users:
                live -= need.weight
        node.live = max(live, during) if node.inside else live
        peak = max(peak, node.live)
    return peak


def _position(node: Node) -> int:
    return node.position


def _window_start(term: Term) -> int:
    after_write = term.after_write if term.state != NO_STATE else 0
    return max(after_write, term.after_guard if term.traps else 0)
