"""Emitting the ops of one block so that values die soon."""

from samebytes.hints import Final, final, i64
from samebytes.passes.scheduling.dependences import Node, cone_of, growth_of
from samebytes.passes.scheduling.weights import REGISTER

_FEW: Final = 8 * REGISTER
_LARGEST_CONE: Final = 24
_FURTHEST_USER: Final = 3


@final
class ListScheduler:
    """Takes `roots` in turn, each with what it needs. In between, it takes at once any small cone
    of ops that frees as much as it leaves live, unless that ends in a read or little is live."""

    def __init__(self, nodes: list[Node], roots: list[Node]) -> None:
        self.order: list[Node] = []
        self._count: i64 = len(nodes)
        self._steps = [each for each in nodes if each.term.is_step]
        self._steps_done: i64 = 0
        self._live: i64 = 0
        self._candidates: list[Node] = []
        for node in nodes:
            node.is_done, node.waiting_users, node.priority = False, len(node.users), len(nodes)
        for priority, root in enumerate(roots):
            root.priority = priority
        for node in reversed(nodes):
            for need in node.needs:
                need.priority = min(need.priority, node.priority)
        for node in nodes:
            if node.term.op is None and not node.needs:
                self._emit(node)
        self._candidates.clear()
        for root in roots:
            self._pass_steps(root.earliest)
            self._take(root)
        self._pass_steps(len(self._steps))

    def _pass_steps(self, count: int) -> None:
        while self._steps_done < count:
            step = self._steps[self._steps_done]
            for node in sorted(step.due + step.needs, key=_priority):
                self._take(node)
            self._steps_done += 1
            self._emit(step)
            self._take_free_cones()

    def _take(self, root: Node) -> None:
        if root.is_done:
            return
        for node in cone_of(root, self._count):
            if not node.is_done:
                self._emit(node)
                self._take_free_cones()

    def _emit(self, node: Node) -> None:
        node.is_done = True
        self.order.append(node)
        if node.users:
            self._live += node.weight
        for need in node.needs:
            need.waiting_users -= 1
            if not need.waiting_users:
                self._live -= need.weight
            elif need.waiting_users == 1 and need.weight:
                self._note_candidates(need)
        if node.results:
            for result in node.results:
                self._emit(result)
        elif node.weight:
            for user in reversed(node.users):
                self._candidates.append(user)

    def _note_candidates(self, value: Node) -> None:
        for user in value.users:
            if not user.is_done:
                self._candidates.append(user)

    def _take_free_cones(self) -> None:
        while self._candidates and self._live > _FEW:
            node = self._candidates.pop()
            for _ in range(_FURTHEST_USER):
                if node.is_done or node.term.is_step or node.earliest > self._steps_done:
                    break
                cone = cone_of(node, _LARGEST_CONE)
                if cone and node.latency == 1 and growth_of(cone) <= 0:
                    for each in cone:
                        if not each.is_done:
                            self._emit(each)
                    break
                if not cone or len(node.users) != 1:
                    break
                node = node.users[0]


def _priority(node: Node) -> tuple[int, int]:
    return node.priority, node.position
