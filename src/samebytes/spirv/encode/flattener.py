"""The structurizer's inverse. Each construct gets its merge instruction back, and its own merge
block, so threads reconverge where they did."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.control.region_flow import Edge, RegionFlow, Successor
from samebytes.ir.core import Block, Operation
from samebytes.ir.signature import Signature
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import items_of
from samebytes.spirv.encode.blocks import BlockWriter, Label
from samebytes.spirv.encode.operands import instruction, integer_word, packed
from samebytes.spirv.numbers import number_words


def write_blocks(function: Operation, writer: BlockWriter) -> None:
    """The first block has been begun."""
    blocks = function.regions[0].blocks
    if len(blocks) == 1:
        flow = RegionFlow(function, only_constructs=True)
        walk.run(_Flattener(writer, flow).fill(blocks[0]))
        flow.release()
        return
    labels = {block: writer.new_label() for block in blocks[1:]}
    for block in blocks:
        if block in labels:
            writer.begin(labels[block], block.arguments, has_all_arrivals=False)
        for op in _ended(block):
            writer.op = op
            if op.successors:
                _write_branch(op, writer, labels)
            elif op.signature.facts.control.names_block:
                named = [blocks[integer_word(each)] for each in items_of(op.signature, "blocks")]
                writer.merge = writer.declarations.words_of(op, [labels[each].id for each in named])
            else:
                writer.add(op)


def _write_branch(op: Operation, writer: BlockWriter, labels: dict[Block, Label]) -> None:
    start = 0 if op.signature.name == "spv.Branch" else 1
    own, targets = [writer.id_of(each) for each in op.operands[:start]], []
    for successor in op.successors:
        carried = op.operands[start : start + len(successor.arguments)]
        targets.append(writer.arrive(labels[successor], carried))
        start += len(successor.arguments)
    literals = items_of(op.signature)
    if op.signature.name == "spv.Switch":
        writer.branch(opcodes.SWITCH, own + _cases(op, literals, targets), op.location)
    else:
        opcode = opcodes.BRANCH_CONDITIONAL if own else opcodes.BRANCH
        writer.branch(opcode, own + targets + packed(["int*"], [], literals), op.location)


def _cases(op: Operation, literals: list[str], targets: list[int]) -> list[int]:
    """The last target is the default."""
    words = targets[-1:]
    for literal, target in zip(literals, targets[:-1], strict=True):
        words += [*number_words(literal, op.operands[0].type), target]
    return words


def _ended(block: Block) -> list[Operation]:
    if not block.operations or not block.operations[-1].signature.facts.control.terminator:
        raise ValueError("a block here or inside it has no terminator")
    return block.operations


@final
class _Flattener:
    def __init__(self, writer: BlockWriter, flow: RegionFlow) -> None:
        self.writer = writer
        self.flow = flow
        self.labels: dict[Successor, Label] = {}
        self.known_controls: dict[Signature, list[int]] = {}

    def fill(self, block: Block) -> walk.Task:
        writer = self.writer
        for op in _ended(block):
            writer.op = op
            if op.signature.facts.control.construct:
                writer.settle_merge()
                successors = self.flow.of[op]
                is_loop = op.signature.name == "spv.loop"
                yield self.loop(op, successors) if is_loop else self.choice(op, successors)
                writer.begin(self.label(successors[-1]), op.results, has_all_arrivals=True)
            elif op.signature.facts.control.exits:
                self.exit(op)
            else:
                writer.add(op)

    def exit(self, op: Operation) -> None:
        writer, is_terminator = self.writer, op.signature.facts.control.terminator
        targets = [self.arrive(edge) for edge in self.flow.edges[op]]
        if is_terminator and len(targets) == 1:
            writer.branch(opcodes.BRANCH, targets, op.location)
            return
        onward = None if is_terminator else writer.new_label()
        targets += [onward.id] if onward else []
        self.branch_on(op, targets if op.signature.attribute("negated") is None else targets[::-1])
        if onward:
            writer.begin(onward, [], has_all_arrivals=True)

    def branch_on(self, op: Operation, targets: list[int]) -> None:
        (condition,) = self.flow.own[op]
        weights = packed(["int*"], [], items_of(op.signature, "weights"))
        words = [self.writer.id_of(condition), *targets, *weights]
        self.writer.branch(opcodes.BRANCH_CONDITIONAL, words, op.location)

    def loop(self, op: Operation, successors: list[Successor]) -> walk.Task:
        writer = self.writer
        header, latch, after = [self.label(successor) for successor in successors]
        writer.branch(opcodes.BRANCH, [self.arrive(self.flow.edges[op][0])], "")
        writer.begin(header, successors[0].inputs, has_all_arrivals=False)
        controls = self.controls("LoopControl", op.signature)
        writer.merge = instruction(opcodes.LOOP_MERGE, [after.id, latch.id, *controls])
        writer.merge_location = op.location
        yield self.fill(op.regions[0].blocks[0])
        writer.begin(latch, successors[1].inputs, has_all_arrivals=True)
        yield self.fill(op.regions[1].blocks[0])

    def choice(self, op: Operation, successors: list[Successor]) -> walk.Task:
        """A selection or a switch. One region that only leaves it needs no block."""
        writer, blocks = self.writer, walk.blocks_of(op)
        entries = [(edge, blocks[index]) for index, edge in enumerate(self.flow.edges[op])]
        bare = next((block for edge, block in entries if self.is_bare(edge.successor, block)), None)
        targets = [
            self.arrive(self.flow.edges[block.operations[0]][0] if block is bare else edge)
            for edge, block in entries
        ]
        controls = self.controls("SelectionControl", op.signature)
        after = self.label(successors[-1])
        writer.merge = instruction(opcodes.SELECTION_MERGE, [after.id, *controls])
        if op.signature.name == "spv.selection":
            self.branch_on(op, [targets[0], targets[1]])
        else:
            indices = [*items_of(op.signature, "targets"), op.signature.attribute("default") or ""]
            chosen = [targets[integer_word(index)] for index in indices]
            cases = _cases(op, items_of(op.signature, "cases"), chosen)
            writer.branch(opcodes.SWITCH, [writer.id_of(op.operands[0]), *cases], op.location)
        for edge, block in entries:
            if block is not bare:
                entry = edge.successor
                writer.begin(self.label(entry), entry.inputs, has_all_arrivals=False)
                yield self.fill(block)

    def controls(self, kind: str, construct: Signature) -> list[int]:
        if construct not in self.known_controls:
            self.known_controls[construct] = packed([kind], [], items_of(construct))
        return self.known_controls[construct]

    def is_bare(self, successor: Successor, block: Block) -> bool:
        if len(block.operations) != 1 or len(successor.edges) != 1 or successor.inputs:
            return False
        edges = self.flow.edges.get(block.operations[0], [])
        return len(edges) == 1 and edges[0].successor is self.flow.of[successor.region_op][-1]

    def arrive(self, edge: Edge) -> int:
        return self.writer.arrive(self.label(edge.successor), edge.values)

    def label(self, successor: Successor) -> Label:
        if successor not in self.labels:
            self.labels[successor] = self.writer.new_label()
        return self.labels[successor]
