"""Carried values: those whose order and number are a matter of spelling.

They are the inputs of regions, of blocks and of private functions. Each place that takes a list of
them is a `Successor`, and successors whose lists correspond by position make a group.
"""

from samebytes.hints import final
from samebytes.ir import syntax, walk
from samebytes.ir.control.cfg import FlowGraph, forwarded_operands
from samebytes.ir.control.region_flow import (
    Edge,
    RegionFlow,
    Successor,
    get_operands,
    has_constructs,
    set_operands,
)
from samebytes.ir.core import Operation, Region, Value
from samebytes.ir.signature import Signatures


@final
class CarriedValues:
    """`groups` has the first successor of each group that carries something, and `successors` has
    every one. The first edge of a region or a block is no back edge. `own[op]` are the operands
    that `op` does not forward. The IR sees no change before `commit`."""

    def __init__(self) -> None:
        self.groups: list[Successor] = []
        self.successors: list[Successor] = []
        self.own: dict[Operation, list[Value]] = {}
        self.edges: dict[Operation, list[Edge]] = {}
        self.functions: dict[Operation, tuple[Successor, Successor]] = {}
        self._all: list[Successor] = []  # Those that carry nothing too.
        self._is_structured = True  # Whether nothing but a construct could carry a value.
        self._region_ops = 0

    def add_unit(self, unit: walk.Unit, only_constructs: bool = False) -> "CarriedValues":
        self._is_structured &= all(_is_structured(op) for op in unit.region_ops)
        self._region_ops += len(unit.region_ops)
        if has_constructs(unit) if only_constructs else any(map(_may_carry, unit.region_ops)):
            self._add_regions(RegionFlow(unit.root, only_constructs))
        for op in [] if only_constructs else unit.region_ops:
            for region in op.regions if op.signature.facts.control.free_layout else ():
                if len(region.blocks) > 1:
                    self._add_blocks(op, region)
        return self

    def include(self, other: "CarriedValues") -> None:
        """Share those of another unit. `other` still commits and releases them."""
        self.groups += other.groups
        self.successors += other.successors
        self.own.update(other.own)
        self.edges.update(other.edges)

    def anew(self, unit: walk.Unit) -> "CarriedValues":
        """Those of the one unit that this was made for, as it is now. Since the last `commit`, ops
        may have gone, and operands may have been replaced. This one is spent.

        No pass moves a construct or an exit, so unless one has gone their flow is the same."""
        if not self._is_structured or len(unit.region_ops) != self._region_ops:
            self.release()
            return CarriedValues().add_unit(unit)
        self.successors = [each for each in self.successors if each.inputs]
        self.groups = self.successors.copy()
        for op, edges in self.edges.items():
            if op.operands:
                get_operands(op, self.own[op], edges)
        return self

    def release(self) -> None:
        """When it is no longer needed, so that the next one reuses its memory."""
        for successor in self._all:
            successor.release()

    def add_function(
        self, function: Operation, calls: list[Operation], with_results: bool = True
    ) -> None:
        """These must be all its uses, and fit it. Its results stand for those of every call."""
        parameters = Successor(function, function.regions[0].blocks[0].arguments)
        types = syntax.function_results(function.signature.attribute("function_type") or "")
        results = Successor(function, [Value(type) for type in types])
        self.functions[function] = parameters, results
        for call in calls:
            self._connect(call, parameters, call.operands)
        self._add(parameters)
        if not with_results:
            return
        for op in returns_of(function):
            self._connect(op, results, op.operands)
        for call in calls:
            results.tied.append(site := Successor(call, call.results))
            site.tied = results.tied
        for successor in results.tied:
            self._add(successor)

    def commit(self, signatures: Signatures) -> None:
        for successor in self.successors:
            successor.commit()
        for op, own in self.own.items():
            set_operands(op, own, self.edges[op], signatures)
        for function, (parameters, results) in self.functions.items():
            type = syntax.function_type(parameters.types(), results.types())
            function.signature = signatures.with_attribute(
                function.signature, "function_type", type
            )

    def _add_regions(self, flow: RegionFlow) -> None:
        others = {op for op, successors in flow.of.items() if not _is_carrier(op, successors)}
        self._all += flow.successors
        for successor in flow.successors:
            if successor.inputs and successor.region_op not in others:
                self._add(successor)
        self.own.update(flow.own)
        self.edges.update(flow.edges)
        for op, edges in flow.edges.items() if others else []:
            if edges[0].successor.region_op in others:
                del self.own[op], self.edges[op]

    def _add_blocks(self, region_op: Operation, region: Region) -> None:
        """Only if it is known what every branch passes."""
        graph = FlowGraph(region)
        blocks = graph.blocks + graph.unreachable
        branches = [block.operations[-1] for block in blocks if block.successors()]
        forwarded = [forwarded_operands(branch) for branch in branches]
        if (
            not all(forwarded)
            or graph.predecessors[0]
            or any(b.arguments for b in graph.unreachable)
        ):
            return
        successors = {block: Successor(region_op, block.arguments) for block in blocks}
        for branch, known in zip(branches, forwarded, strict=True):
            for block, span in zip(branch.successors, known, strict=True):
                self._connect(branch, successors[block], branch.operands[span.start : span.stop])
            self.own[branch] = branch.operands[: known[0].start]
        for block in graph.blocks[1:]:
            self._add(successors[block])

    def _connect(self, op: Operation, successor: Successor, values: list[Value]) -> None:
        successor.edges.append(edge := Edge(op, successor, list(values), True))
        self.edges.setdefault(op, []).append(edge)
        self.own[op] = []

    def _add(self, successor: Successor) -> None:
        if successor.inputs:
            self.successors.append(successor)
            if successor.tied[0] is successor:
                self.groups.append(successor)


def returns_of(function: Operation) -> list[Operation]:
    ends = [block.operations[-1] for block in walk.Unit(function).blocks if block.operations]
    return [op for op in ends if op.signature.facts.symbols.returns]


def _is_structured(op: Operation) -> bool:
    control = op.signature.facts.control
    if control.carries or (control.enters and not control.construct):
        return False
    return all(len(region.blocks) < 2 for region in op.regions)


def _may_carry(op: Operation) -> bool:
    control = op.signature.facts.control
    if not control.carries:
        return control.construct
    counts = [len(block.arguments) for block in walk.blocks_of(op)]
    return bool(op.results) or max(counts, default=0) > control.induction_variables


def _is_carrier(op: Operation, successors: list[Successor]) -> bool:
    control = op.signature.facts.control
    if not control.carries:
        return control.construct
    return all(edge.op.signature.is_neutral() for each in successors for edge in each.edges)
