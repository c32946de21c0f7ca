"""Turning a shader's local variables into values that its constructs carry."""

from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.building import replace_uses
from samebytes.ir.control.region_flow import RegionFlow, Successor
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.spirv.dialect import give_name, name_in

_MOST_CARRIED: Final = 2_000_000
_CONTINUES: Final = ["spv.loop", "next"]


def promotable(function: Operation) -> dict[Value, list[Operation]]:
    """The variables without an initializer that are only loaded and stored whole, and by what."""
    ops = walk.all_ops(function)
    variables = [op for op in ops if op.signature.name == "spv.Variable" and not op.operands]
    accesses: dict[Value, list[Operation]] = {op.results[0]: [] for op in variables}
    for op in ops:
        is_access = op.signature.name in ("spv.Load", "spv.Store")
        for operand in op.operands[is_access:]:
            accesses.pop(operand, None)
        if is_access and op.operands[0] in accesses:
            accesses[op.operands[0]].append(op)
    return accesses


def counters_of_continued_loops(function: Operation) -> set[Value]:
    """The variables that step a loop with a `continue`. Mesa moves such a step to the head of the
    loop. If it is a phi's, it then finds no induction variable, and does not unroll."""
    counters: set[Value] = set()
    for loop in walk.Unit(function).region_ops:
        if loop.signature.name == "spv.loop" and len(blocks := walk.blocks_of(loop)) == 2:
            body = list(blocks[0].operations)
            for op in body:  # Grows as it is read.
                if op.regions and op.signature.name != "spv.loop":
                    body += walk.ops_of(op)
            if len([op for op in body if _CONTINUES in op.signature.facts.control.exits]) > 1:
                stored = _pointers(blocks[1].operations, "spv.Store")
                counters |= stored & _pointers(body, "spv.Load")
    return counters


def _pointers(ops: list[Operation], access: str) -> set[Value]:
    return {op.operands[0] for op in ops if op.signature.name == access}


@final
class Promotion:
    """Each successor of a construct gets an input for each variable that the construct stores to.
    `contents` has what each variable holds at first. A value takes the name of its variable."""

    def __init__(self, function: Operation, contents: dict[Value, Value]) -> None:
        self._function = function
        self._flow = RegionFlow(function, only_constructs=True)
        self._contents = dict(contents)
        self._loaded: dict[Value, Value] = {}
        self._stored: dict[Operation, dict[Value, str]] = {}  # With the type of their contents.
        self._names = {each: _name_of(each) for each in contents}
        for region_op in reversed(walk.Unit(function).region_ops):
            self._stored[region_op] = self._stored_inside(region_op)

    def is_affordable(self) -> bool:
        costs = [len(s.edges) * len(self._stored[s.region_op]) for s in self._flow.successors]
        return sum(costs) <= _MOST_CARRIED

    def apply(self, signatures: Signatures) -> None:
        walk.run(self._visit(self._function.regions[0].blocks[0]))
        self._flow.commit(signatures)
        self._flow.release()
        replace_uses(walk.all_ops(self._function), self._loaded)

    def _stored_inside(self, region_op: Operation) -> dict[Value, str]:
        """Not counting those that it declares."""
        found: dict[Value, str] = {}
        ops = walk.ops_of(region_op)
        for op in ops:
            if op.regions and op in self._stored:
                found.update(self._stored[op])
            elif op.signature.name == "spv.Store" and op.operands[0] in self._contents:
                found[op.operands[0]] = op.operands[1].type
        for op in ops if found else []:
            for result in op.results:
                found.pop(result, None)
        return found

    def _visit(self, block: Block) -> walk.Task:
        kept, contents = [], self._contents
        for op in block.operations:
            if not op.operands or op.operands[0] not in contents:
                kept.append(op)
            elif op.results:
                self._loaded[op.results[0]] = contents[op.operands[0]]
                walk.discard(op)
            else:
                stored = contents[op.operands[0]] = self._loaded.get(op.operands[1], op.operands[1])
                give_name(stored, self._names[op.operands[0]])
            if op.regions or op.signature.facts.control.exits:
                self._leave(op)
            if op.regions:
                before = {variable: contents[variable] for variable in self._stored[op]}
                successors = self._flow.of[op]
                for index in range(len(op.regions)):
                    self._enter(successors[index], None, before)
                    yield self._visit(op.regions[index].blocks[0])
                self._enter(successors[-1], op, before)
        block.operations = kept

    def _leave(self, op: Operation) -> None:
        for edge in self._flow.edges[op]:
            for variable in self._stored[edge.successor.region_op]:
                edge.values.append(self._contents[variable])

    def _enter(
        self, successor: Successor, definer: Operation | None, before: dict[Value, Value]
    ) -> None:
        for variable, type in self._stored[successor.region_op].items():
            if successor.edges:
                successor.inputs.append(value := Value(type, definer))
                give_name(value, self._names[variable])
                self._contents[variable] = value
            else:  # A phi needs a predecessor.
                self._contents[variable] = before[variable]


def _name_of(variable: Value) -> str:
    return name_in(variable.definer.location) if variable.definer else ""
