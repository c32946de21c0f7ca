"""Common-subexpression elimination."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module
from samebytes.passes.affine_operands import merge_affine_operands
from samebytes.passes.base import Pass
from samebytes.passes.dead_code import remove_dead_code
from samebytes.passes.terms.graph import TermGraph, build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.operand_order import OperandOrder


@dataclass(frozen=True)
class EliminateCommonSubexpressions(Pass):
    """Remove dead ops, and ops that a dominating op has already computed.

    `b+a` repeats `a+b`, `b>a` repeats `a<b`, and a read repeats one that no write separates from
    it. The earliest copy stays, and no op moves or has its operands reordered. O(n log n).
    """

    name: ClassVar[str] = "cse"
    summary: ClassVar[str] = "remove duplicate and dead ops, and leave the rest in place"

    def run(self, module: Module) -> dict[str, int]:
        dead = merged = 0
        settled = False
        while not settled:
            dead += remove_dead_code(module, simplify_blocks=False)
            graph = build_graph(module, in_place=True)
            merged += Numbering(graph, OperandOrder(module.signatures), merge=True).merged
            _remove_merged(graph)
            settled = not merge_affine_operands(module)
        return {"dead ops": dead, "duplicate ops": merged}


def _remove_merged(graph: TermGraph) -> None:
    for term in graph.terms:
        if term.op is not None:
            term.op.number = term.number
            for index, operand in enumerate(term.op.operands):
                term.op.operands[index] = graph.terms[operand.number].survivor().value
    for scope in graph.scopes:
        operations = scope.block.operations
        scope.block.operations = [op for op in operations if graph.terms[op.number].same_as is None]
