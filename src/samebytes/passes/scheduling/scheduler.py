"""The whole of scheduling, for one term graph."""

from samebytes.passes.scheduling.code_motion import CodeMotion
from samebytes.passes.scheduling.dependences import Dependences, peak_of, release
from samebytes.passes.scheduling.latency import EarlyReads
from samebytes.passes.scheduling.pressure import least_pressure
from samebytes.passes.scheduling.weights import Weights
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import Scope, Term
from samebytes.passes.terms.placement import first_need_order, rank_of


def schedule(graph: TermGraph, layers: list[list[Term]]) -> list[list[Term]]:
    """The ops of each scope. The terms must have been ranked, and placed once."""
    weights = Weights(graph, layers)
    for layer in layers:
        layer.sort(key=rank_of)  # A loop's budget goes to those that come first.
    CodeMotion(graph, layers, weights).run(graph, layers)
    orders = first_need_order(graph)
    dependences = Dependences(graph, orders, weights)
    inside = dependences.inside
    for scope in reversed(graph.scopes):
        order = orders[scope.number]
        if _may_reorder(scope, order):
            nodes = EarlyReads(least_pressure(dependences.nodes(scope, order))).order
            order[:] = [each.term for each in nodes if each.term.op is not None]
            peak = peak_of(nodes)
            release(nodes)
        else:
            peak = max([0] + [inside[term.number] for term in order])
        if scope.owner is not None:
            inside[scope.owner.number] = max(peak, inside[scope.owner.number])
    return orders


def _may_reorder(scope: Scope, order: list[Term]) -> bool:
    """Only code is worth it, which ends in a terminator."""
    if len(order) <= len(scope.steps) + 1 or not scope.steps:
        return False
    first, last = order[0].op, order[-1].op
    if first is None or last is None or first.signature.facts.control.leads_block:
        return False
    return last.signature.facts.control.terminator
