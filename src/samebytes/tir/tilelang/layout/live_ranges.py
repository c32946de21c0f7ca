"""When each shared buffer needs its bytes.

A *step* is a statement that is taken as a whole: all that it touches is live throughout. Loops and
branches that all threads take together are looked into, and a barrier can go before any step.
"""

from itertools import accumulate
from operator import or_

from samebytes.dataflow import Flow, members, or_all
from samebytes.tir.tilelang.layout.whole_writes import overwrites
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.statements import (
    Statement,
    nested,
    producer_and_consumer,
    side_by_side,
)
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.async_lifetimes import prolong_accesses
from samebytes.tir.tilelang.solve.contexts import Contexts


class StepLiveness:
    """`moments` are sets of buffers that are live together, in the order of the program.
    `loosely` are the same if every statement at the top is a step, as TileLang's default has it.
    `steps[node]` is the step at a node of `flow`."""

    def __init__(self, kernel: TirKernel) -> None:
        self.kernel = kernel
        self.flow = Flow()
        self.steps: dict[int, Statement] = {}
        self._contexts = Contexts(kernel)
        self._touched = 0
        self._nodes: list[int] = []  # That of each moment.
        self._fresh: dict[int, int] = {}
        self._dead: dict[int, int] = {}
        prolong_accesses(self._contexts)
        top = _with_handshakes_joined(kernel.body)
        self._visit(top, in_loop=False)

        steps = self.steps.items()
        written = self.flow.spread({n: s.touches | s.busy for n, s in steps}, self._fresh, True)
        reads = {n: s.reads | s.busy_reading for n, s in steps}
        needed = self.flow.spread(reads, self._dead, forwards=False)
        self.moments: list[int] = []
        for node, step in steps:
            before = [written[each] for each in self.flow.predecessors[node]]
            after = [needed[each] for each in self.flow.successors[node]]
            self.moments += _moments(step, or_all(before), or_all(after))
            self._nodes += [node] * (len(self.moments) - len(self._nodes))
        used = [each.touches | each.busy for each in top]
        begun, to_come = [0, *accumulate(used, or_)], [*_from_each_on(used), 0]
        self.loosely = [
            moment
            for index, step in enumerate(top)
            for moment in _moments(step, begun[index], to_come[index + 1])
        ]
        self.moments, self.loosely = map(self._with_remote_uses, (self.moments, self.loosely))

    def _with_remote_uses(self, moments: list[int]) -> list[int]:
        """Another block may write at any time before this one reads, and read at any time."""
        written, read = self.kernel.written_remotely, self.kernel.read_remotely
        to_come = _from_each_on(moments)
        return [now | read | (later & written) for now, later in zip(moments, to_come, strict=True)]

    def _visit(self, body: list[Statement], in_loop: bool) -> None:
        flow = self.flow
        for index, statement in enumerate(body):
            node = flow.advance()
            self._fresh[node] = statement.allocates
            self._dead[node] = statement.allocates | self._overwritten(body, index, in_loop)
            if not self._can_look_into(statement):
                self.steps[flow.advance()] = statement
                self._touched |= statement.touches
            elif statement.is_loop:
                head = flow.advance()
                self._visit(statement.bodies[0], in_loop=True)
                flow.link(flow.current, head)
                flow.join([flow.current if statement.runs_its_body else head])
            else:
                ends = []
                for arm in statement.bodies:
                    flow.current = node
                    self._visit(arm, in_loop)
                    ends.append(flow.current)
                flow.join(ends)
        flow.advance()

    def _can_look_into(self, statement: Statement) -> bool:
        kernel, node = self.kernel, statement.node
        is_unsure = statement.diverges or statement.has_jump or statement.opaque
        return (
            bool(statement.bodies)
            and (statement.touches.bit_count() > 1 or bool(statement.reads & statement.writes))
            and not (is_unsure or statement.has_divergent_handshake)
            and not (kernel.may_lose_threads or kernel.reaches_other_blocks)
            and getattr(node, "kind", None) != tir.ForKind.VECTORIZED
        )

    def _overwritten(self, body: list[Statement], index: int, in_loop: bool) -> int:
        """The buffers that are wholly rewritten from `body[index]` on, before any read of the old.

        Only the first of several writes in a row is tried, and only if there is something old.
        """
        found = 0
        for number in members(body[index].writes & (-1 if in_loop else self._touched)):
            buffer = self.kernel.buffers[number]
            earlier = [each for each in body[:index] if each.touches & buffer.bit][-1:]
            is_first = all(each.reads & buffer.bit for each in earlier)
            if is_first and overwrites(self._contexts, body[index:], buffer):
                found |= buffer.bit
        return found

    def why_live(self, number: int, time: int) -> str:
        """At the moment of that rank among those at which something is live."""
        node = [n for n, now in zip(self._nodes, self.moments, strict=True) if now][time]
        step, bit = self.steps[node], 1 << number
        if (self.kernel.written_remotely | self.kernel.read_remotely) & bit:
            return "other blocks of the cluster use it"
        if step.is_specialised and step.touches & bit:
            return "a producer and a consumer, which run side by side, use it"
        if step.touches & bit:
            verbs = [
                v for v, bits in [("reads", step.reads), ("writes", step.writes)] if bits & bit
            ]
            return f"that step {' and '.join(verbs)} it"
        if step.busy & bit:
            return f"an asynchronous {'write' if step.busy_writing & bit else 'read'} is in flight"
        reached = [node]
        for each in reached:  # Grows as it is read.
            reader = self.steps.get(each)
            if each != node and reader and (reader.reads | reader.busy_reading) & bit:
                when = "later" if each > node else "in a later trip, before it is all rewritten"
                return f"it is read {when}, by {_reading(reader, bit)}"
            successors = self.flow.successors[each]
            reached += [
                n for n in successors if n not in reached and not self._dead.get(n, 0) & bit
            ]
        return "a later trip of that step reads it"


def _reading(step: Statement, bit: int) -> str:
    leaves = [each for each in nested([step]) if each.reads & bit and each.accesses]
    return f"`{leaves[0].text}`" if leaves else "asynchronous work"


def _from_each_on(sets: list[int]) -> list[int]:
    """The union of each set with all that follow it."""
    return [*accumulate(sets[::-1], or_)][::-1]


def _with_handshakes_joined(body: list[Statement]) -> list[Statement]:
    """Those that run side by side are one statement."""
    together = side_by_side(body)
    if len(together) < 2:
        return body
    first, last = together[0], together[-1]
    joined = Statement(None, body[first].path, diverges=True)
    for each in body[first : last + 1]:
        joined.absorb(each)
        joined.busy_reading |= each.busy_reading
        joined.busy_writing |= each.busy_writing
    return [*body[:first], joined, *body[last + 1 :]]


def _moments(step: Statement, written: int, needed: int) -> list[int]:
    """`written` may have been written before `step`, and `needed` may be read after it."""
    live = step.touches | step.busy | (written & needed)
    if not step.is_specialised:
        return [live] if step.touches or step.busy else []
    # Roles run side by side. Only the consumer's order counts: a buffer that the producer writes
    # may be written from the start, and one that it reads may be read to the end.
    producer, consumer = producer_and_consumer(step)
    consumer = _with_handshakes_joined(consumer)
    used = [each.touches | each.busy for each in consumer]
    unseen = live & ~or_all([each.touches for each in consumer])
    fed = or_all([each.writes for each in producer])
    unread = fed & ~or_all([each.reads for each in consumer])
    early = (written & live) | fed | unseen
    late = (needed & live) | or_all([each.reads for each in producer]) | unread | unseen
    return [
        (early | or_all(used[: index + 1])) & (late | or_all(used[index:]))
        for index in range(len(used))
    ] + [early, late]
