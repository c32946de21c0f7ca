"""The pass. It ranks and places terms as `normalize` does, and binds those with several uses."""

from collections import Counter
from typing import Any

import tvm
from tvm import ir, tirx

from samebytes.api import collector_paused
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.passes.terms.graph import build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.placement import emit_terms, place_terms
from samebytes.tir.patches import Patches, is_tested
from samebytes.tir.tvm.facts import can_be_bound
from samebytes.tir.tvm.nodes import rebuilt
from samebytes.tir.tvm.translation import Translation

TESTED_VERSION = "0.27"


def CommonSubexprElim() -> Any:  # noqa: N802 - TVM's name
    """Bind each repeated expression once, at the innermost scope that covers its uses.

    Inner expressions come first, and all in the order of first use. What may trap or read is
    reused only where an earlier copy is sure to have run, and a load only if nothing was written
    since. O(n log n).
    """
    return tirx.transform.prim_func_pass(_eliminate, 0, "samebytes.CommonSubexprElim")


def enable() -> Patches:
    """Replace TVM's pass in this process, for good or in a `with`."""
    if not is_tested("TVM", tvm.__version__, TESTED_VERSION):
        return Patches()
    return Patches([(tirx.transform, "CommonSubexprElim", CommonSubexprElim)])


def _eliminate(function: Any, *_: object) -> Any:
    with collector_paused():
        return function.with_body(_Rewriter(Translation(function.body)).body(), function.span)


class _Rewriter:
    """Back to TIR. An expression keeps the spelling of its first copy."""

    def __init__(self, translation: Translation) -> None:
        self.origins = translation.origins
        self.blocks = walk.all_blocks(translation.root)
        self.graph = build_graph(walk.Unit(translation.root), in_place=False)
        place_terms(self.graph, Numbering(self.graph, translation.signatures, merge=True).layers)
        emit_terms(self.graph)
        self.uses = Counter(v for b in self.blocks for op in b.operations for v in op.operands)
        self.nodes: dict[Value, Any] = dict(translation.atoms)
        self.unchanged = set(translation.atoms)
        self.bindings = 0

    def body(self) -> Any:
        bodies: list[Any] = []
        walk.run(self._add_body(self.blocks[0], bodies))
        return bodies[0]

    def _add_body(self, block: Block, bodies: list[Any]) -> walk.Task:
        statements = []
        for op in block.operations:
            inner: list[Any] = []
            for region in op.regions:
                yield self._add_body(region.blocks[0], inner)
            if not op.results:
                statements.append(self._rebuilt(op, inner))
                continue
            node, (result,) = self._rebuilt(op, inner), op.results
            is_repeated = self.uses[result] > 1 and op.signature.name != "tir.confined"
            if is_repeated and can_be_bound(node, result.type):
                self.bindings += 1
                variable = ir.Var(f"cse_v{self.bindings}", node.ty)
                statements.append(tirx.Bind(variable, node))
                node = variable
            elif node is self.origins[op].node:
                self.unchanged.add(result)
            self.nodes[result] = node
        bodies.append(statements[0] if len(statements) == 1 else tirx.SeqStmt(statements))

    def _rebuilt(self, op: Operation, bodies: list[Any]) -> Any:
        node, values = self.origins[op]
        if self.unchanged.issuperset(values) and not bodies:
            return node
        terms = self.graph.terms
        return rebuilt(
            node, [self.nodes[terms[v.number].survivor().value] for v in values] + bodies
        )
