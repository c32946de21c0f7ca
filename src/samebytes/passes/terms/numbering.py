"""Merging equal terms and ranking the rest, one height at a time.

A rank is an exact integer that depends only on what a term computes. Two terms that can be seen
from one place have the same rank only if they are duplicates, so no hash is needed, and no
comparison looks deeper than the ranks of the operands.
"""

from typing import Any, TypeAlias, final

from samebytes.ir.signature import Signatures
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, Body, Term
from samebytes.passes.terms.operand_order import OperandOrder

_Key: TypeAlias = tuple[Any, ...]


@final
class Numbering:
    """Run on construction. A merged term has its survivor in `same_as`."""

    def __init__(self, graph: TermGraph, signatures: Signatures, merge: bool) -> None:
        self.merged = 0
        self.swapped = 0
        self._in_place = graph.in_place
        self._order = OperandOrder(graph, signatures)
        self._next_rank = 0

        self._rank_leaves(graph)
        self.layers = _layers(graph)
        for layer in self.layers:
            for term in layer:
                self._prepare(term)
            survivors = self._merge(layer) if merge and len(layer) > 1 else layer
            self._rank(
                survivors, [_rank_key(term) for term in survivors] if len(survivors) > 1 else []
            )
            for term in survivors:
                if term.state != NO_STATE:
                    term.home.reads_memory = True
                if term.traps:
                    term.home.may_trap = True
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
        self._rank(graph.parameters, [(each.home.depth, -each.label) for each in graph.parameters])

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
        self.swapped += term.mirrored is not None
        if term.floats:
            term.home = term.home.wall
            for operand in operands:
                if operand.home.depth > term.home.depth:
                    term.home = operand.home
        elif term.body is not None and not term.is_step:
            term.traps = term.body.may_trap()
            if not term.body.reads_memory():
                term.state = NO_STATE

    def _merge(self, layer: list[Term]) -> list[Term]:
        """`layer` is in the preorder of scopes, so a term comes after every copy dominating it."""
        contested = _contested_region_ops(layer)
        latest: dict[_Key, Term] = {}
        survivors = []
        for term in layer:
            if not term.is_step:
                key = _identity(term)
                if term.body is not None and key in contested:
                    key += _contents(term.body, term.home.depth)
                if self._merge_into(term, latest.get(key)):
                    continue
                latest[key] = term
            survivors.append(term)
        return survivors

    def _merge_into(self, term: Term, copy: Term | None) -> bool:
        while copy is not None and not copy.home.dominates(term.home):
            copy = copy.shadowed
        if copy is None:
            return False
        # An outer copy that comes later is hoisted, which must not take a trap past a guard.
        if copy.epoch <= term.epoch or not (term.traps or self._in_place):
            term.same_as = copy
            self.merged += term.op is not None
            return True
        term.shadowed = copy
        return False

    def _rank(self, terms: list[Term], keys: list[_Key]) -> None:
        """Rank `terms` by `keys`, above all earlier terms. A lone term needs no key."""
        if len(terms) == 1:
            terms[0].rank = self._next_rank
        else:
            previous: _Key = ()
            for index in sorted(range(len(terms)), key=keys.__getitem__):
                if keys[index] != previous:
                    previous = keys[index]
                    self._next_rank += 1
                terms[index].rank = self._next_rank
        self._next_rank += 1


def _layers(graph: TermGraph) -> list[list[Term]]:
    layers: list[list[Term]] = []
    for scope in graph.scopes:
        for term in scope.terms:
            while len(layers) < term.height:
                layers.append([])
            layers[term.height - 1].append(term)
    return layers


def _identity(term: Term) -> _Key:
    operands = term.operands
    if len(operands) == 2:  # The usual case, without a list on the way.
        return (term.label, term.boundary, term.state, operands[0].number, operands[1].number)
    return (term.label, term.boundary, term.state, *[each.number for each in operands])


def _rank_key(term: Term) -> _Key:
    # The depth comes before the body. Parameters rank by their depth, so bodies are compared only
    # at equal depths, and the order within a region is the same however deep that region is.
    key: list[object] = [term.kind]
    for operand in term.operands:
        key.append(operand.rank)
    key.append(term.state)
    key.append(term.home.depth)
    key.append(term.body.shape if term.body else "")
    for step in term.body.steps if term.body else ():
        key.append(step.rank)
    key.append(term.label)
    return tuple(key)


def _contested_region_ops(layer: list[Term]) -> set[_Key]:
    """The identities of ops with regions that only their contents can tell apart."""
    latest: dict[_Key, Term] = {}
    contested: set[_Key] = set()
    for term in layer:
        if term.body is not None:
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
