"""Writing the term graph back while every op stays where the input had it."""

from samebytes.ir.core import Block, Operation
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit, discard
from samebytes.passes.terms.graph import TermGraph, build_graph
from samebytes.passes.terms.model import Term
from samebytes.passes.terms.numbering import Numbering


def remove_merged(graph: TermGraph) -> None:
    """Their users take the survivors, and keep the order of their operands."""
    terms = graph.terms
    for term in terms:
        if term.op is not None:
            for index, operand in enumerate(term.op.operands):
                term.op.operands[index] = terms[operand.number].survivor().value
    _drop_merged(graph)


def rewrite_in_place(graph: TermGraph) -> None:
    """Also order commutative operands. Constants cost nothing wherever they are, so those that
    stand together are put in order too."""
    for term in graph.terms:
        if term.op is None:
            continue
        if term.same_as is None:
            term.rewrite(term.op)
        else:
            discard(term.op)
    _drop_merged(graph)
    for scope in graph.scopes:
        _sort_constants(scope.block, graph.terms)


def merge_only_carriers(unit: Unit, signatures: Signatures) -> int:
    """Merge the ops that carry several values, and return how many went. Any other may yet turn out
    to be dead, and must then not stand in for a later one, which would move that up."""
    graph = build_graph(unit, in_place=True)
    Numbering(graph, signatures, merge=True)
    count = 0
    for term in graph.terms:
        if term.same_as is None:
            continue
        if term.op is None:  # One of several results comes after its op.
            if term.operands[0].op is None or not carries_several(term.operands[0].op):
                term.same_as = None
        elif carries_several(term.op):
            count += 1
        else:
            term.same_as = None
    remove_merged(graph)
    graph.release()
    return count


def carries_several(op: Operation) -> bool:
    return op.signature.facts.control.carries and len(op.results) > 1


def _drop_merged(graph: TermGraph) -> None:
    """Each op is left with the number of its term."""
    terms = graph.terms
    for term in terms:
        if term.op is not None:
            term.op.number = term.number
    for scope in graph.scopes:
        operations = scope.block.operations
        scope.block.operations = [op for op in operations if terms[op.number].same_as is None]


def _sort_constants(block: Block, terms: list[Term]) -> None:
    operations, start = block.operations, 0
    for end in range(len(operations) + 1):
        if end < len(operations) and _is_free_constant(operations[end], terms):
            continue
        if end - start > 1:
            run = [(terms[op.number].rank, op.number, op) for op in operations[start:end]]
            operations[start:end] = [op for _, _, op in sorted(run)]
        start = end + 1


def _is_free_constant(op: Operation, terms: list[Term]) -> bool:
    return op.signature.facts.constant and not op.operands and not terms[op.number].is_step
