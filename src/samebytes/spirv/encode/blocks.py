"""The blocks of one function, as they are filled with instructions and phis."""

from typing import final

from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import name_in
from samebytes.spirv.encode.declarations import Declarations
from samebytes.spirv.encode.operands import instruction
from samebytes.spirv.encode.sections import Code


@final
class Label:
    """A block. `arrivals` has the label of each predecessor, and the values that it carries."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.arrivals: list[tuple[int, list[Value]]] = []
        self.phis: list[tuple[int, Value]] = []  # Each with its position among those values.
        self.code = Code()
        self.is_named = False


@final
class BlockWriter:
    """`merge` is an instruction that waits to be written just before the next terminator."""

    def __init__(self, function: Operation, declarations: Declarations) -> None:
        self.declarations = declarations
        self.sections = declarations.sections
        self.op = function  # The one that is being written, for messages.
        self.ops = [op for block in walk.all_blocks(function) for op in block.operations]
        self.current = Label(0)
        self.merge: list[int] = []
        self.merge_location = ""
        self._blocks: list[Label] = []
        self._same: dict[Value, Value] = {}
        self._sampled_images: dict[Value, int] = {}  # Those that the current block has made.
        self._copies = _sole_copies(self.ops)

    def new_label(self) -> Label:
        return Label(self.sections.new_id())

    def begin(self, label: Label, values: list[Value], has_all_arrivals: bool) -> None:
        """`values` become phis. One that takes the same from every predecessor needs none, which
        is how pointers and images leave a construct."""
        self.current, self._sampled_images = label, {}
        self._blocks.append(label)
        for index, value in enumerate(values):
            incoming = [self._original(carried[index]) for _, carried in label.arrivals]
            if has_all_arrivals and incoming and all(each is incoming[0] for each in incoming):
                self._same[value] = incoming[0]
                continue
            label.phis.append((index, value))
            id = self.declarations.define(value)
            if (copy := self._copies.get(value)) is not None:
                self._same[copy.results[0]] = value
                self.declarations.describe(id, copy)

    def add_variables(self) -> None:
        for op in self.ops:
            if op.signature.facts.declares and not op.signature.facts.constant:
                self.op = op
                words = self.declarations.words_of(op, [self.id_of(each) for each in op.operands])
                self.current.code.add(words, self.sections.line_of(op.location))

    def add(self, op: Operation) -> None:
        """Write an op that is one instruction, or none here."""
        self.op, signature = op, op.signature
        if signature.facts.declares or signature.name == "spv.FunctionParameter":
            return
        if signature.name == "spv.label":
            self._name_block(op)
        elif signature.name != "spv.SampledImage" and not (
            op.results and op.results[0] in self._same
        ):
            words = self.declarations.words_of(op, [self.id_of(each) for each in op.operands])
            if signature.facts.terminator:
                self.settle_merge()
            self.current.code.add(words, self.sections.line_of(op.location))

    def id_of(self, value: Value) -> int:
        if self._same:
            value = self._original(value)
        definer = value.definer
        if definer is None or definer.signature.name != "spv.SampledImage":
            return self.declarations.id_of(value)
        if value not in self._sampled_images:  # Only its own block may consume one.
            ids = [self.declarations.id_of(self._original(each)) for each in definer.operands]
            id = self._sampled_images[value] = self.sections.new_id()
            words = self.declarations.words_of(definer, ids, id)
            self.current.code.add(words, self.sections.line_of(definer.location))
        return self._sampled_images[value]

    def arrive(self, label: Label, values: list[Value]) -> int:
        if not label.arrivals or label.arrivals[-1][0] != self.current.id:
            label.arrivals.append((self.current.id, values))
        return label.id

    def branch(self, opcode: int, words: list[int], location: str) -> None:
        line = self.sections.line_of(location)
        self.current.code.add(self.merge + instruction(opcode, words), line)
        self.merge, self.merge_location = [], ""

    def settle_merge(self) -> None:
        """Leave a loop's header, since what comes next cannot end it."""
        if self.merge:
            self._split()

    def words(self) -> list[int]:
        declarations, words = self.declarations, []
        for label in self._blocks:
            words += instruction(opcodes.LABEL, [label.id])
            for index, value in label.phis:
                phi = [declarations.type_id(value.type), declarations.id_of(value)]
                for source, carried in label.arrivals:
                    phi += [declarations.id_of(self._original(carried[index])), source]
                words += instruction(opcodes.PHI, phi)
            words += label.code.words
        return words

    def _name_block(self, op: Operation) -> None:
        if self.current.is_named:
            self._split()
        self.current.is_named = True
        self.sections.name(self.current.id, op.location)

    def _split(self) -> None:
        label = self.new_label()
        self.branch(opcodes.BRANCH, [label.id], self.merge_location)
        self.begin(label, [], True)

    def _original(self, value: Value) -> Value:
        while value in self._same:
            value = self._same[value]
        return value


def _sole_copies(ops: list[Operation]) -> dict[Value, Operation]:
    """For each value whose only use is a copy with a name or a decoration, that copy."""
    copies = {
        op.operands[0]: op
        for op in ops
        if op.signature.name == "spv.CopyObject" and len(op.operands) == len(op.results) == 1
        if op.signature.attributes or name_in(op.location)
    }
    for op in ops if copies else []:
        for operand in op.operands:
            if copies.get(operand, op) is not op:
                del copies[operand]
    return copies
