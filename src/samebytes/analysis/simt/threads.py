"""Following each thread through branches, constructs and their exits.

A thread whose way cannot be worked out is lost from sight, so that no store of its counts.
"""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.simt.evaluation import Evaluator, PerThread
from samebytes.hints import TypeAlias, final
from samebytes.ir.control.region_flow import Edge, Successor
from samebytes.ir.core import Operation, Value

Threads: TypeAlias = list[int]  # The numbers of those that are at one place.


@final
class ThreadTracker:
    def __init__(self, evaluator: Evaluator, control: ControlFlow) -> None:
        self.evaluator = evaluator
        self.control = control
        self._waiting: dict[Successor, list[tuple[Threads, list[PerThread | None]]]] = {}
        self._bound: dict[Value, PerThread | None] = {}

    def enter(self, construct: Operation, active: Threads) -> list[Successor]:
        regions = self.control.regions
        for successor in regions.of[construct]:
            self._waiting.pop(successor, None)
        if not regions.own[construct]:
            self._send(regions.edges[construct], [active])
        elif construct.signature.facts.control.conditional:
            self._send(regions.edges[construct], self.split(construct, active))
        return regions.of[construct]

    def exit(self, op: Operation, active: Threads) -> None:
        edges, is_conditional = self.control.regions.edges[op], bool(self.control.regions.own[op])
        groups = self.split(op, active) if is_conditional else [active, []]
        if is_conditional and op.signature.attribute("negated") is not None:
            groups.reverse()
        self._send(edges, groups)
        active[:] = groups[1] if len(edges) == 1 else []

    def leave(self, construct: Operation, active: Threads) -> None:
        """If nothing leads elsewhere, threads that were lost inside it are found again after it."""
        results = self.control.regions.of[construct][-1]
        arrived = self.take(results)
        if construct in self.control.exits:
            active[:] = arrived
        elif len(arrived) < len(active):
            self._bind(dict.fromkeys(results.inputs))

    def is_awaited(self, successors: list[Successor]) -> bool:
        return any(each in self._waiting for each in successors)

    def take(self, successor: Successor) -> Threads:
        """The threads that wait at `successor`. Its inputs become the values that they brought."""
        arrivals, bindings = self._waiting.pop(successor, []), dict[Value, PerThread | None]()
        for index, value in enumerate(successor.inputs):
            merged: PerThread | None = None
            for threads, carried in arrivals:
                brought = carried[index]
                if brought is None:
                    merged = None
                    break
                merged = merged or list(brought)
                for thread in threads:
                    merged[thread] = brought[thread]
            bindings[value] = merged
        self._bind(bindings)
        return [thread for threads, _ in arrivals for thread in threads]

    def forget(self) -> None:
        self.evaluator.bind(dict.fromkeys(self._bound))

    def split(self, op: Operation, active: Threads) -> list[Threads]:
        """Those for which its first operand is true, and those for which it is false."""
        condition = self.evaluator.evaluate(op.operands[0])
        return [[n for n in active if condition and condition[n] == truth] for truth in (1, 0)]

    def _send(self, edges: list[Edge], groups: list[Threads]) -> None:
        for edge, threads in zip(edges, groups, strict=False):
            if threads:
                carried = [self.evaluator.evaluate(value) for value in edge.values]
                self._waiting.setdefault(edge.successor, []).append((list(threads), carried))

    def _bind(self, bindings: dict[Value, PerThread | None]) -> None:
        self._bound.update(bindings)
        self.evaluator.bind(bindings)
