"""Merging equal terms and ranking the rest, one height at a time.

A rank is an exact integer that depends only on what a term computes. Two terms that can be seen
from one place have the same rank only if they are duplicates, so no hash is needed, and no
comparison looks deeper than the ranks of the operands.
"""

from samebytes.hints import Any, TypeAlias, final, i64
from samebytes.ir.signature import Signatures
from samebytes.passes.terms.comparison import IdentityTable, compare, sort_terms
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, Body, Term
from samebytes.passes.terms.operand_order import OperandOrder

_Key: TypeAlias = tuple[Any, ...]


@final
class Numbering:
    """Run on construction. A merged term has its survivor in `same_as`."""

    def __init__(self, graph: TermGraph, signatures: Signatures, merge: bool) -> None:
        self.merged: i64 = 0
        self.swapped: i64 = 0
        self._in_place = graph.in_place
        self._order = OperandOrder(graph, signatures)
        self._latest = IdentityTable(len(graph.terms) if merge else 0)
        self._next_rank: i64 = 0

        self._rank_leaves(graph)
        self.layers = _layers(graph)
        for layer in self.layers:
            for term in layer:
                self._prepare(term)
            if merge and len(layer) > 1:
                self._merge(layer)
            self._rank_survivors(layer)
        for step in graph.skeleton:
            self._prepare(step)

    def _rank_leaves(self, graph: TermGraph) -> None:
        order = self._order
        for leaf in graph.leaves:
            definer = leaf.value.definer
            if definer is not None:
                leaf.group = order.group_of(definer.signature)
            else:
                leaf.group = order.group_of_argument(leaf.home)
            leaf.rank = self._next_rank
            self._next_rank += 1
        for parameter in graph.parameters:
            parameter.group = order.group_of_argument(parameter.home)
        places = sorted({_place_of_parameter(each) for each in graph.parameters})
        ranks = {place: self._next_rank + index for index, place in enumerate(places)}
        for parameter in graph.parameters:
            parameter.rank = ranks[_place_of_parameter(parameter)]
        self._next_rank += len(places)

    def _prepare(self, term: Term) -> None:
        """Settle everything that depends on which of the lower terms were merged."""
        operands, op = term.operands, term.op
        for index, operand in enumerate(operands):
            if operand.same_as is not None:
                operands[index] = operand.same_as
        if op is None:
            term.home, term.group, term.kind = operands[0].home, operands[0].group, term.label
            return
        self._order.orient(term, op)
        if term.mirrored is not None:
            self.swapped += 1
        if term.floats:
            term.home = term.home.wall
            for operand in operands:
                if operand.home.depth > term.home.depth:
                    term.home = operand.home
        elif term.body is not None and not term.is_step:
            term.traps = term.body.may_trap()
            if not term.body.reads_memory():
                term.state = NO_STATE

    def _merge(self, layer: list[Term]) -> None:
        """`layer` is in the preorder of scopes, so a term comes after every copy dominating it."""
        region_ops: list[Term] = []
        for term in layer:
            if term.is_step:
                continue
            if term.body is not None:
                region_ops.append(term)
                continue
            slot = self._latest.slot_for(term)
            if not self._merge_into(term, self._latest.slots[slot]):
                self._latest.slots[slot] = term
        if len(region_ops) > 1:
            self._merge_region_ops(region_ops)

    def _merge_region_ops(self, terms: list[Term]) -> None:
        contested = _contested_region_ops(terms)
        latest: dict[_Key, Term] = {}
        for term in terms:
            key = _identity(term)
            if term.body is not None and key in contested:
                key += _contents(term.body, term.home.depth)
            if not self._merge_into(term, latest.get(key)):
                latest[key] = term

    def _merge_into(self, term: Term, copy: Term | None) -> bool:
        while copy is not None and not copy.home.dominates(term.home):
            copy = copy.shadowed
        if copy is None:
            return False
        # An outer copy that comes later is hoisted, which must not take a trap past a guard.
        if copy.epoch <= term.epoch or not (term.traps or self._in_place):
            term.same_as = copy
            if term.op is not None:
                self.merged += 1
            return True
        term.shadowed = copy
        return False

    def _rank_survivors(self, layer: list[Term]) -> None:
        """Above all earlier terms. One that needs no rank gets the next, as it comes."""
        ranked: list[Term] = []
        for term in layer:
            if term.same_as is None:
                term.home.reads_memory |= term.state != NO_STATE
                term.home.may_trap |= term.traps
                term.rank = self._next_rank
                self._next_rank += 1
                if self._order.needs_rank(term):
                    ranked.append(term)
        if len(ranked) > 1:
            ranked = sort_terms(ranked)
            for index, term in enumerate(ranked):
                if index and compare(ranked[index - 1], term):
                    self._next_rank += 1
                term.rank = self._next_rank
            self._next_rank += 1


def _place_of_parameter(parameter: Term) -> tuple[int, int]:
    return parameter.home.depth, -parameter.label


def _layers(graph: TermGraph) -> list[list[Term]]:
    layers: list[list[Term]] = []
    for scope in graph.scopes:
        for term in scope.terms:
            while len(layers) < term.height:
                layers.append([])
            layers[term.height - 1].append(term)
    return layers


def _identity(term: Term) -> _Key:
    return (term.label, term.boundary, term.state, *[each.number for each in term.operands])


def _contested_region_ops(terms: list[Term]) -> set[_Key]:
    """The identities of ops with regions that only their contents can tell apart."""
    latest: dict[_Key, Term] = {}
    contested: set[_Key] = set()
    for term in terms:
        key = _identity(term)
        if key in latest and latest[key].home.dominates(term.home):
            contested.add(key)
        latest[key] = term
    return contested


def _contents(body: Body, depth: int) -> _Key:
    """The graph inside `body`: inner terms by order of discovery, outer ones by identity."""
    key: list[object] = [body.shape]
    found = list(body.steps)
    indices = {term.number: index for index, term in enumerate(found)}
    for term in found:
        key += [term.label, term.home.depth - depth, len(term.operands)]
        inputs = term.operands
        if term.body is not None:
            key.append(term.body.shape)
            inputs = inputs + term.body.steps
        for each in inputs:
            if not body.first <= each.home.number <= body.last:
                key.append(-1 - each.number)
                continue
            if each.number not in indices:
                indices[each.number] = len(found)
                found.append(each)
            key.append(indices[each.number])
    return tuple(key)
