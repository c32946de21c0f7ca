"""The pass. It ranks and places terms as `normalize` does, and binds those with several uses."""

from typing import Any, final

from tvm import ir, tirx

from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.passes.terms.graph import build_graph
from samebytes.passes.terms.numbering import Numbering
from samebytes.passes.terms.placement import Placement, fill_blocks, first_need_order
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TVM
from samebytes.program import collector_paused
from samebytes.tir.tvm.kernels import Launch, thread_of
from samebytes.tir.tvm.node_kinds import rebuilt
from samebytes.tir.tvm.op_facts import can_be_bound
from samebytes.tir.tvm.translation import Translation


def CommonSubexprElim() -> Any:  # noqa: N802 - TVM's name
    """Bind each repeated expression once, at the innermost scope that covers its uses.

    Inner expressions come first, and all in the order of first use. What may trap or read is
    reused only where an earlier copy is sure to have run, and a load only if nothing was written
    since. A GPU kernel keeps its loads in place, and gets the barriers that it would with TVM's own
    pass. O(n log n).
    """
    return tirx.transform.prim_func_pass(_eliminate, 0, "samebytes.CommonSubexprElim")


def enable() -> Patches:
    """Replace TVM's pass in this process, for good or in a `with`."""
    if not TVM.is_installed():
        return Patches()
    return Patches([(tirx.transform, "CommonSubexprElim", CommonSubexprElim)])


def _eliminate(function: Any, *_: object) -> Any:
    with collector_paused():
        rewriter = _Rewriter(Translation(function.body))
        body = rewriter.body()
        rewriter.graph.release()
        return function.with_body(body, function.span)


@final
class _Rewriter:
    """Back to TIR. An expression keeps the spelling of its first copy."""

    def __init__(self, translation: Translation) -> None:
        self.origins = translation.origins
        self.blocks = walk.all_blocks(translation.root)
        self.graph = build_graph(walk.Unit(translation.root), in_place=False)
        numbering = Numbering(self.graph, translation.signatures, merge=True)
        Placement().run(self.graph, numbering.layers)
        fill_blocks(self.graph, first_need_order(self.graph))
        self.bound = self._repeated(translation.is_kernel)
        self.nodes: dict[Value, Any] = dict(translation.atoms)
        self.unchanged = set(translation.atoms)
        self.bindings = 0

    def _repeated(self, is_kernel: bool) -> set[Operation]:
        """The ops to bind. Any other is written out at each use, and its operands with it."""
        repeated, uses = set[Operation](), dict[Value, int]()
        for op in reversed([op for block in self.blocks for op in block.operations]):
            copies = uses.get(op.results[0], 0) if op.results else 1
            may_move = copies > 1 and op.signature.name != "tir.confined"
            if may_move and can_be_bound(self.origins[op].node, op.results[0].type, is_kernel):
                repeated.add(op)
                copies = 1
            for operand in op.operands:
                uses[operand] = uses.get(operand, 0) + copies
        return repeated

    def body(self) -> Any:
        bodies: list[Any] = []
        walk.run(self._add_body(self.blocks[0], None, bodies))
        return bodies[0]

    def _add_body(self, block: Block, launch: Launch | None, bodies: list[Any]) -> walk.Task:
        statements = []
        for op in block.operations:
            inner: list[Any] = []
            if op.regions and (thread := thread_of(self.origins[op].node)) is not None:
                yield self._add_body(op.regions[0].blocks[0], new := Launch(thread), inner)
                inner = [new.with_alias(*inner)]
            else:
                for region in op.regions:
                    yield self._add_body(region.blocks[0], launch, inner)
            if not op.results:
                statements.append(self._rebuilt(op, launch, inner))
                continue
            node, (result,) = self._rebuilt(op, launch, inner), op.results
            if op in self.bound:
                self.bindings += 1
                variable = ir.Var(f"cse_v{self.bindings}", node.ty)
                statements.append(tirx.Bind(variable, node))
                node = variable
            elif node is self.origins[op].node:
                self.unchanged.add(result)
            self.nodes[result] = node
        bodies.append(statements[0] if len(statements) == 1 else tirx.SeqStmt(statements))

    def _rebuilt(self, op: Operation, launch: Launch | None, bodies: list[Any]) -> Any:
        origin = self.origins[op]
        node, values = origin.node, origin.values
        if bodies or any(each not in self.unchanged for each in values):
            terms = self.graph.terms
            parts = [self.nodes[terms[each.number].survivor().value] for each in values]
            new = rebuilt(node, parts + bodies)
        else:
            new = node
        return new if launch is None else launch.hiding_the_thread(new, node)
