"""The normal form."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module
from samebytes.passes.affine_operands import merge_affine_operands
from samebytes.passes.base import Pass
from samebytes.passes.dead_code import remove_dead_code
from samebytes.passes.terms.graph import build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.operand_order import OperandOrder
from samebytes.passes.terms.placement import emit_terms, place_terms


@dataclass(frozen=True)
class Normalize(Pass):
    """Give all spellings of a program the same ops in the same order.

    Dead code goes, duplicates merge, commutative operands are sorted, and every op without
    effects is placed from its operands and uses alone. Effects keep their order, and an op that
    may trap or read never leaves its guard. Ties go to the text of an op's name, attributes and
    types, never to the name or position of a value. O(n log n) a round, and nearly always one.
    """

    name: ClassVar[str] = "normalize"
    summary: ClassVar[str] = "the normal form: all of the above, and a canonical order of ops"

    def run(self, module: Module) -> dict[str, int]:
        dead = merged = rounds = 0
        settled = False
        while not settled:
            dead += remove_dead_code(module, simplify_blocks=True)
            graph = build_graph(module, in_place=False)
            order = OperandOrder(module.signatures)
            numbering = Numbering(graph, order, merge=True)
            place_terms(graph, numbering.layers)
            emit_terms(graph, order)
            merged += numbering.merged
            rounds += 1
            # Every further round but the second follows one that removed an op or an operand.
            retry = numbering.may_merge_later and (rounds == 1 or numbering.merged > 0)
            settled = not (merge_affine_operands(module) or retry)
        return {"dead ops": dead, "duplicate ops": merged}
