"""Turning the term graph back into blocks, without a look at where the input had each term."""

from samebytes.hints import final
from samebytes.ir.core import Operation
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, Scope, Term


class Placement:
    """Each floating term goes as near to its uses as it can without entering a loop."""

    def run(self, graph: TermGraph, layers: list[list[Term]]) -> None:
        """Set the `place` of every term that the skeleton needs. Users go before their operands,
        and until a term's turn comes, its `place` is the common ancestor of its uses so far."""
        _mark_early(graph)
        for term in graph.terms:
            term.place = None
        for step in graph.skeleton:
            step.place = step.home
            _note_uses(step, step.home)
        for layer in reversed(layers):
            for term in layer:
                if (uses := term.place) is not None:
                    is_free = term.floats and not term.early and uses is not term.home
                    place = (
                        self.choose(term, uses.outside_fences(term.home.fences))
                        if is_free
                        else term.home
                    )
                    term.place = place
                    _note_uses(term, place)
                    if term.body is not None:
                        for step in term.body.steps:
                            step.place = step.home

    def choose(self, term: Term, latest: Scope) -> Scope:
        """One of the scopes from `term.home` down to `latest`."""
        scope = latest
        while scope.outside_loop is not None and scope.outside_loop.depth >= term.home.depth:
            scope = scope.outside_loop
        return scope


@final
class EarlyPlacement(Placement):
    """Each floating term goes as near to its operands as it can."""

    def choose(self, term: Term, latest: Scope) -> Scope:
        return term.home


def _mark_early(graph: TermGraph) -> None:
    """Mark what must be placed as high as it can go. What an affine op accepts as a symbol depends
    on where it and its inputs are defined, and nothing may come before an op that leads a block."""
    if not any(
        each.facts.operands.affine or each.facts.control.leads_block for each in graph.signatures
    ):
        return
    pending: list[Term] = []
    for term in graph.terms:
        if term.op is not None and term.op.signature.facts.control.leads_block:
            pending += term.operands
        elif term.op is not None and term.op.signature.facts.operands.affine:
            pending += [operand for operand in term.operands if operand.value.type == "index"]
    while pending:
        term = pending.pop()
        if not term.early:
            term.early = True
            pending += term.operands
            definer = term.value.definer
            if term.op is None and definer is not None and term.value.type.startswith("memref<"):
                # The size of a buffer is a symbol if the size that it was allocated with is.
                pending += [graph.terms[size.number].survivor() for size in definer.operands]


def _note_uses(user: Term, scope: Scope) -> None:
    for operand in user.operands:
        if operand.place is None or not operand.floats:
            operand.place = scope
        else:
            operand.place = operand.place.common_ancestor(scope)


def place_of(term: Term) -> Scope:
    """A leaf is where it is defined, and one of an op's several results is with that op."""
    if term.op is not None:
        return term.place or term.home
    return (term.operands[0].place or term.home) if term.operands else term.home


def first_need_order(graph: TermGraph) -> list[list[Term]]:
    """The ops of each scope. A term comes when it is first needed, after all that it needs."""
    orders: list[list[Term]] = [[] for _ in graph.scopes]
    seen = [False] * len(graph.terms)
    stack = [graph.scopes[0].steps[0]]
    expanded = [False]
    while stack:
        term = stack.pop()
        if expanded.pop():
            place = term.place
            if term.op is not None and place and not (term.is_step and term is place.steps[-1]):
                orders[place.number].append(term)
        elif not seen[term.number]:
            seen[term.number] = True
            stack.append(term)
            expanded.append(True)
            for need in reversed(_needs(term)):
                if not seen[need.number]:
                    stack.append(need)
                    expanded.append(False)
    for scope, order in zip(graph.scopes, orders, strict=True):
        # The last step waits until now, because later blocks may need a term placed in this one.
        if scope.steps and scope.steps[-1].op is not None and seen[scope.steps[-1].number]:
            order.append(scope.steps[-1])
    return orders


def fill_blocks(graph: TermGraph, orders: list[list[Term]]) -> None:
    for scope, order in zip(graph.scopes, orders, strict=True):
        operations: list[Operation] = []
        for term in order:
            if term.op is not None:
                term.rewrite(term.op)
                operations.append(term.op)
        scope.block.operations = operations


def due_before(step: Term) -> list[Term]:
    """The reads whose state it ends, and what may trap and must not follow it."""
    due = [read for read in step.due_reads or [] if read.state != NO_STATE]
    due += [each for each in step.due_traps or [] if each.traps]
    return sorted([each for each in due if each.same_as is None], key=rank_of)


def _needs(term: Term) -> list[Term]:
    needs = term.operands
    if term.due_reads is not None or term.due_traps is not None:
        needs = needs + due_before(term)
    return needs if term.body is None else needs + term.body.steps


def rank_of(term: Term) -> int:
    return term.rank
