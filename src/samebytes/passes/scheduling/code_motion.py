"""Global code motion: a block for each floating term, between its operands and its uses."""

from samebytes.hints import Final, final
from samebytes.passes.scheduling.weights import REGISTER, Weights
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import Scope, Term
from samebytes.passes.terms.placement import Placement

_HOISTED: Final = 4 * REGISTER  # What invariants may add to one loop.
_WORTH_A_GUESS: Final = 2 * REGISTER  # What running terms before their guards must save.
_DEEPEST_LOOP: Final = 60


@final
class CodeMotion(Placement):
    """A term runs as seldom as it can, as in Click's method, with three exceptions.

    - Terms that free more than they weigh stay beside their operands, if that saves enough.
    - A term that does not change with some outer loop stays out of guards, so that a back end
      that unrolls can share it between trips.
    - Once a loop's budget is spent, invariants that weigh more than they free stay inside it. The
      longest computations come first.

    The terms must have been placed once.
    """

    def __init__(self, graph: TermGraph, layers: list[list[Term]], weights: Weights) -> None:
        self._weights = weights
        self._spent = [0] * len(graph.scopes)
        self._saved = [0] * len(graph.scopes)
        self._loops = [_all_loops(term.home) for term in graph.terms]  # That it may change with.
        for scope in graph.scopes:
            owner = scope.owner
            if owner is not None and scope.loop_depth > owner.home.loop_depth:
                self._enter_loop(graph, scope, owner)
        for layer in layers:
            for term in layer:
                if term.place is not None and term.body is None:
                    loops = 0
                    for operand in term.operands:
                        loops |= self._loops[operand.number]
                    self._loops[term.number] = loops
                    if term.floats and term.place is not term.home:
                        self._saved[term.home.number] += max(0, -self._growth(term))

    def choose(self, term: Term, latest: Scope) -> Scope:
        home, scope, growth = term.home, latest, self._growth(term)
        while scope.outside_loop is not None and scope.outside_loop.depth >= home.depth:
            if growth > 0:
                if self._spent[scope.loop] + growth > _HOISTED:
                    return scope.ancestor_at(max(home.depth, scope.outside_loop.depth + 1))
                self._spent[scope.loop] += growth
            scope = scope.outside_loop
        if growth < 0 and self._saved[home.number] >= _WORTH_A_GUESS:
            return home
        return scope if self._loops[term.number] == _all_loops(home) else home

    def _growth(self, term: Term) -> int:
        return self._weights.of[term.number] - self._weights.freed[term.number]

    def _enter_loop(self, graph: TermGraph, scope: Scope, loop: Term) -> None:
        """An argument that starts from a constant runs through the same values each time."""
        arguments = scope.block.arguments[::-1]
        for argument, start in zip(arguments, loop.operands[::-1], strict=False):
            if not self._weights.of[start.number]:
                self._loops[argument.number] = 1 << min(scope.loop_depth, _DEEPEST_LOOP) >> 1


def _all_loops(scope: Scope) -> int:
    return (1 << min(scope.loop_depth, _DEEPEST_LOOP)) - 1
