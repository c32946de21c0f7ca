"""Building the term graph: classify each op, and number the leaves."""

from samebytes.analysis.effects import Effects, hands_over
from samebytes.analysis.memory_states import MemoryStates
from samebytes.hints import final, i64
from samebytes.ir import walk
from samebytes.ir.control.cfg import FlowGraph
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.ir.facts import (
    CONTEXTUAL,
    GUARDS,
    LOCAL,
    PINNED,
    READS,
    TRAPS,
    WRITES,
)
from samebytes.ir.signature import Signature
from samebytes.ir.walk import Unit
from samebytes.passes.terms.model import Body, Scope, Term


@final
class TermGraph:
    """`terms[value.number]` is the term of a value.

    `skeleton` has the steps outside effect-free regions, and `leaves` their results and the
    arguments of their blocks, in an order that only the order of those steps decides.
    `parameters` has the block arguments of effect-free regions. All else is in `Scope.terms`.
    """

    def __init__(self, in_place: bool) -> None:
        self.in_place = in_place
        self.terms: list[Term] = []
        self.scopes: list[Scope] = []
        self.skeleton: list[Term] = []
        self.leaves: list[Term] = []
        self.parameters: list[Term] = []
        self.signatures: list[Signature] = []  # Each has its index here in its `slot`.

    def add_signature(self, signature: Signature) -> None:
        slot = signature.slot
        if slot >= len(self.signatures) or self.signatures[slot] is not signature:
            signature.slot = len(self.signatures)
            self.signatures.append(signature)

    def release(self) -> None:
        """Break the cycles, so that the next graph reuses this one's memory."""
        for scope in self.scopes:
            scope.release()


def build_graph(
    unit: Unit, in_place: bool, may_be_dead: bool = False, crosses_walls: bool = False
) -> TermGraph:
    """With `in_place`, no op will move: a term may replace only the copies that follow it, even
    inside a wall if it `crosses_walls`. If terms `may_be_dead`, an anchored one must not draw a
    copy out of its block, or past a guard."""
    builder = _Builder(unit, in_place, may_be_dead, crosses_walls, set())
    if builder.early_uses:  # Now we know which graph regions use a value before they define it.
        builder.graph.release()
        builder = _Builder(unit, in_place, may_be_dead, crosses_walls, builder.unordered_blocks)
    return builder.graph


@final
class _Builder:
    def __init__(
        self,
        unit: Unit,
        in_place: bool,
        may_be_dead: bool,
        crosses_walls: bool,
        unordered_blocks: set[Block],
    ) -> None:
        self.graph = TermGraph(in_place)
        self.effects = Effects(unit)
        self.in_place = in_place
        self.may_be_dead = may_be_dead
        self.crosses_walls = crosses_walls
        self.unordered_blocks = unordered_blocks
        self.early_uses: set[Value] = set()
        self.states = MemoryStates(unit, self.effects)
        self.reading = self.states.reading
        self.has_edge_values = False
        self.epoch: i64 = 0

        scope = self.new_scope(Block(), None, 0)
        term = self.new_term(None, [], scope)  # The root's operands belong to another unit.
        term.is_step = True
        scope.steps.append(term)
        self.define_leaves(unit.captures, scope)
        for value in unit.captures:
            if value.definer is not None:
                self.graph.add_signature(value.definer.signature)
        walk.run(self.visit_regions(unit.root, term))
        scope.last = len(self.graph.scopes) - 1

    def visit_block(self, scope: Scope) -> walk.Task:
        if not scope.frozen:
            self.define_arguments(scope.block, scope)
        for op in scope.block.operations:
            effects = self.effects.of(op)
            term = self.begin(op, scope, effects)
            if op.regions and not op.signature.is_unit:
                yield self.visit_regions(op, term)
            self.end(op, term, effects)

    def begin(self, op: Operation, scope: Scope, effects: i64) -> Term:
        term = self.new_term(op, [self.term_of(operand) for operand in op.operands], scope)
        term.epoch = self.epoch
        self.graph.add_signature(op.signature)
        term.is_step = bool(effects & PINNED) or scope.frozen or hands_over(op)
        if effects & self.reading:
            term.state = self.states.of[op]
        if term.is_step:
            scope.steps.append(term)
            if effects & WRITES:
                scope.writes = len(scope.steps)
            if effects & GUARDS:
                scope.guards = len(scope.steps)
            if effects & WRITES and scope.open_reads:
                term.due_reads, scope.open_reads = scope.open_reads, []
            if effects & GUARDS and scope.open_traps:
                term.due_traps, scope.open_traps = scope.open_traps, []
        elif effects & (self.reading | TRAPS):
            term.after_write, term.after_guard = scope.writes, scope.guards
            if effects & self.reading:
                scope.open_reads.append(term)
            if effects & TRAPS:
                term.traps = True
                scope.open_traps.append(term)
        elif op.signature.floats and not op.regions:
            term.floats = scope.allows_floating and not self.in_place
            if self.has_edge_values and any(_is_edge_value(each) for each in op.operands):
                term.floats = False
        crosses_walls = self.crosses_walls and not effects & (READS | CONTEXTUAL)
        term.boundary = (scope.seal if crosses_walls else scope.wall).number
        if effects & LOCAL:
            term.boundary = _within(scope, 0)
        if self.may_be_dead and not (term.floats or op.regions):
            term.boundary = _within(scope, scope.guards)
        return term

    def end(self, op: Operation, term: Term, effects: i64) -> None:
        scope = term.home
        if op.successors and op.results:
            self.has_edge_values = True
        if term.is_step and not scope.in_term:
            self.graph.skeleton.append(term)
            if not scope.frozen:
                self.define_leaves(op.results, scope)
        else:
            self.add_term(term)
            if len(op.results) == 1:
                self.define(op.results[0], term)
            else:
                self.define_projections(op, term)
        if effects & GUARDS or self.in_place:
            self.epoch += 1

    def add_term(self, term: Term) -> None:
        height: i64 = 0
        for operand in term.operands:
            height = max(height, operand.height)
        if term.body is not None:
            for step in term.body.steps:
                height = max(height, step.height)
        term.height = height + 1
        term.home.terms.append(term)

    def visit_regions(self, op: Operation, term: Term) -> walk.Task:
        facts, outer = op.signature.facts, term.home
        in_term = outer.in_term or not term.is_step
        is_wall = facts.control.has_walls or outer.frozen
        repeats = facts.control.regions == "loop"
        own = op.signature.effects
        body = term.body = Body(len(self.graph.scopes), bool(own & self.reading), bool(own & TRAPS))
        for region in op.regions:
            body.shape += "|"
            if not region.blocks:
                continue
            entry = self.new_scope(region.blocks[0], outer, outer.loop_depth + int(repeats))
            body.entries.append(entry)
            entry.owner, entry.in_term = term, in_term
            if is_wall or len(region.blocks) > 1:
                entry.wall = entry
                entry.allows_floating = len(region.blocks) == 1 or facts.control.free_layout
            if facts.control.isolated or facts.control.regions == "sealed":
                entry.seal = entry
            if in_term or entry.wall is entry:
                entry.fences += 1
            yield self.visit_region(region, entry, body)
        body.last = len(self.graph.scopes) - 1

    def visit_region(self, region: Region, entry: Scope, body: Body) -> walk.Task:
        if len(region.blocks) == 1:
            if entry.block in self.unordered_blocks:
                entry.frozen = True
                self.define_all(entry.block, entry)
            yield self.visit_block(entry)
            body.steps += entry.steps
            types = [argument.type for argument in entry.block.arguments]
            body.shape += f"{len(entry.steps)}({','.join(types)})"
        else:
            flow = FlowGraph(region)
            entry.allows_floating &= not flow.unreachable
            yield self.visit_dominated(
                flow, flow.dominator_tree(), flow.loop_depths(), 0, entry, body
            )
            for block in flow.unreachable:
                self.define_all(block, entry)
            for block in flow.unreachable:
                scope = self.new_scope(block, entry, entry.loop_depth)
                scope.frozen = True
                yield self.visit_block(scope)
                body.steps += scope.steps
                scope.last = len(self.graph.scopes) - 1
        entry.last = len(self.graph.scopes) - 1

    def visit_dominated(
        self,
        flow: FlowGraph,
        tree: list[list[int]],
        loop_depths: list[int],
        index: int,
        scope: Scope,
        body: Body,
    ) -> walk.Task:
        yield self.visit_block(scope)
        body.steps += scope.steps
        for child in tree[index]:
            loop_depth = scope.loop_depth - loop_depths[index] + loop_depths[child]
            inner = self.new_scope(flow.blocks[child], scope, loop_depth)
            yield self.visit_dominated(flow, tree, loop_depths, child, inner, body)
        scope.last = len(self.graph.scopes) - 1

    def new_scope(self, block: Block, parent: Scope | None, loop_depth: i64) -> Scope:
        scope = Scope(block, parent, len(self.graph.scopes), loop_depth)
        self.graph.scopes.append(scope)
        return scope

    def new_term(self, op: Operation | None, operands: list[Term], home: Scope) -> Term:
        term = Term(op, operands, home, len(self.graph.terms))
        self.graph.terms.append(term)
        return term

    def term_of(self, value: Value) -> Term:
        terms = self.graph.terms
        if 0 <= value.number < len(terms) and (term := terms[value.number]).value is value:
            return term
        self.early_uses.add(value)
        return terms[0]

    def define(self, value: Value, term: Term) -> None:
        term.value = value
        value.number = term.number
        if len(self.early_uses) and value in self.early_uses:
            self.unordered_blocks.add(term.home.block)

    def define_leaves(self, values: list[Value], scope: Scope) -> None:
        for value in values:
            self.graph.leaves.append(leaf := self.new_term(None, [], scope))
            self.define(value, leaf)

    def define_arguments(self, block: Block, scope: Scope) -> None:
        if not scope.in_term:
            self.define_leaves(block.arguments, scope)
            return
        for index, argument in enumerate(block.arguments):
            self.graph.parameters.append(parameter := self.new_term(None, [], scope))
            parameter.label = -1 - index
            self.define(argument, parameter)

    def define_all(self, block: Block, scope: Scope) -> None:
        self.define_leaves(block.arguments, scope)
        for op in block.operations:
            self.define_leaves(op.results, scope)

    def define_projections(self, op: Operation, term: Term) -> None:
        for index, result in enumerate(op.results):
            projection = self.new_term(None, [term], term.home)
            projection.label = index - len(op.results)
            projection.floats = True
            self.add_term(projection)
            self.define(result, projection)


def _within(scope: Scope, stretch: i64) -> i64:
    """A boundary around one stretch of a block. It is negative, unlike those that scopes are."""
    return -1 - (scope.number << 30 | stretch)


def _is_edge_value(value: Value) -> bool:
    """The result of a terminator, such as `llvm.invoke`, exists only once its block is left."""
    return value.definer is not None and bool(value.definer.successors)
