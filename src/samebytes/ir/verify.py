"""The verifier: dominance, isolation, counts of operands and results, and types of uses.

Passes assume all of it. It is far from everything that MLIR's own verifier checks.
"""

from samebytes.errors import InputError
from samebytes.hints import Final, final, i64
from samebytes.ir import walk
from samebytes.ir.control.cfg import FlowGraph, forwarded_operands
from samebytes.ir.control.region_flow import ExitError, RegionFlow
from samebytes.ir.core import Block, Module, Operation, Region
from samebytes.ir.signature import Signature
from samebytes.ir.syntax import function_results

_HIDDEN: Final = -1


def verify(module: Module) -> None:
    """Raise an `InputError` at the first op that is wrong."""
    verifier = Verifier(module)
    verifier.check_inside(module.root)
    controls = [each.facts.control for each in module.signatures.all]
    if any(each.construct or each.exits for each in controls):
        for unit in walk.units(module.root):
            verifier.check_exits(unit.root)


def _set_depth(block: Block, depth: i64) -> None:
    for argument in block.arguments:
        argument.number = depth
    for op in block.operations:
        for result in op.results:
            result.number = depth


@final
class Verifier:
    """While a value may be used, its `number` is the nesting depth of its definition.

    `floor` is the least depth that can be seen from inside the nearest isolated op.
    """

    def __init__(self, module: Module) -> None:
        self.source = module.source
        self.signatures = module.signatures
        self.checked: list[bool] = []

    def check_inside(self, root: Operation) -> None:
        """All but the exits of constructs. It may use no value from outside."""
        self.checked += [False] * (len(self.signatures.all) - len(self.checked))
        for block in walk.all_blocks(root):
            _set_depth(block, _HIDDEN)
        walk.run(self.check_regions(root, 0, 0))

    def check_regions(self, region_op: Operation, depth: i64, floor: i64) -> walk.Task:
        facts = region_op.signature.facts
        if facts.control.isolated:
            floor = depth
        for region in region_op.regions:
            self.check_ends(region_op, region)
            if len(region.blocks) == 1:
                block = region.blocks[0]
                if facts.control.graph:
                    _set_depth(block, depth)
                yield self.check_block(block, depth, floor)
                _set_depth(block, _HIDDEN)
            elif region.blocks:
                flow = FlowGraph(region)
                yield self.check_dominated(flow, flow.dominator_tree(), 0, depth, floor)
                yield self.check_unreachable(region, flow.unreachable, depth, floor)

    def check_dominated(
        self, flow: FlowGraph, tree: list[list[int]], index: int, depth: i64, floor: i64
    ) -> walk.Task:
        yield self.check_block(flow.blocks[index], depth, floor)
        for child in tree[index]:
            yield self.check_dominated(flow, tree, child, depth, floor)
        _set_depth(flow.blocks[index], _HIDDEN)

    def check_unreachable(
        self, region: Region, unreachable: list[Block], depth: i64, floor: i64
    ) -> walk.Task:
        """Every block dominates one that cannot be reached."""
        for block in region.blocks:
            _set_depth(block, depth)
        for block in unreachable:
            yield self.check_block(block, depth, floor)
        for block in region.blocks:
            _set_depth(block, _HIDDEN)

    def check_block(self, block: Block, depth: i64, floor: i64) -> walk.Task:
        for argument in block.arguments:
            argument.number = depth
        for op in block.operations:
            self.check_operation(op, block, floor)
            if op.regions:
                yield self.check_regions(op, depth + 1, floor)
            for result in op.results:
                result.number = depth

    def check_operation(self, op: Operation, block: Block, floor: i64) -> None:
        signature = op.signature
        for index, operand in enumerate(op.operands):
            if operand.number == _HIDDEN:
                raise self.error(op, f"operand #{index} is not dominated by its definition")
            if operand.number < floor:
                raise self.error(op, f"operand #{index} is defined outside an isolated region")
            expected = signature.operand_types[index]
            if operand.type != expected:
                raise self.error(op, f"operand #{index} is '{operand.type}', not '{expected}'")
        if not self.checked[signature.number]:
            self.checked[signature.number] = True
            if fault := _signature_fault(signature):
                raise self.error(op, fault)
        if op.successors or signature.facts.control.terminator:
            if op is not block.operations[-1]:
                raise self.error(op, "must be the last op of its block")
            self.check_edges(op)

    def check_edges(self, branch: Operation) -> None:
        edges = forwarded_operands(branch)
        if branch.signature.facts.control.forwards and not edges:
            raise self.error(branch, "has the wrong number of successors or operand segments")
        for successor, operands in zip(branch.successors, edges, strict=False):
            given = [branch.operands[index].type for index in operands]
            self.check_types(branch, given, [argument.type for argument in successor.arguments])

    def check_exits(self, root: Operation) -> None:
        try:
            flow = RegionFlow(root, only_constructs=True)
        except ExitError as error:
            raise self.error(error.op, str(error)) from None
        for successor in flow.successors:
            for edge in successor.edges:
                given = [value.type for value in edge.values]
                self.check_types(edge.op, given, [value.type for value in successor.inputs])

    def check_ends(self, region_op: Operation, region: Region) -> None:
        returned_by = region_op.signature.facts.control.returned_by
        if returned_by and region_op.results and not region.blocks:
            raise self.error(region_op, "has results, so none of its regions may be empty")
        for block in region.blocks:
            if not block.operations:
                if returned_by or len(region.blocks) > 1:
                    raise self.error(region_op, "has an empty block")
                continue
            last = block.operations[-1]
            facts = last.signature.facts
            if region.blocks[0] in last.successors:
                raise self.error(last, "branches to the entry block of its region")
            if returned_by and facts.known and not facts.control.terminator:
                raise self.error(last, "ends a block, but is not a terminator")
            if last.signature.name == returned_by:
                function_type = region_op.signature.attribute("function_type") or ""
                expected = list(region_op.signature.result_types)
                if function_type.startswith("("):
                    expected = function_results(function_type)
                self.check_types(last, list(last.signature.operand_types), expected)

    def check_types(self, op: Operation, given: list[str], expected: list[str]) -> None:
        if given != expected:
            message = f"passes ({', '.join(given)}) where ({', '.join(expected)}) is expected"
            raise self.error(op, message)

    def error(self, op: Operation, message: str) -> InputError:
        return self.source.error(op.position, f"'{op.signature.name}' {message}")


def _signature_fault(signature: Signature) -> str:
    form = signature.facts.form
    types = signature.operand_types
    if form.same_types == "all":
        types += signature.result_types
    # Shapes that are not fully known need only be compatible.
    static = [each for each in types if "?" not in each and "*" not in each]
    if form.same_types and any(each != static[0] for each in static):
        scope = "operands and results" if form.same_types == "all" else "operands"
        return f"needs one type for all its {scope}, not ({', '.join(types)})"
    fault = _count_fault("operand", len(signature.operand_types), form.operands)
    return fault or _count_fault("result", len(signature.result_types), form.results)


def _count_fault(noun: str, count: int, bounds: list[int]) -> str:
    if not bounds or (bounds[0] <= count and (len(bounds) == 1 or count <= bounds[1])):
        return ""
    if len(bounds) == 1:
        allowed = f"at least {bounds[0]}"
    else:
        allowed = str(bounds[0]) if bounds[0] == bounds[1] else f"{bounds[0]} to {bounds[1]}"
    return f"has {count} {noun}{'' if count == 1 else 's'}, but takes {allowed}"
