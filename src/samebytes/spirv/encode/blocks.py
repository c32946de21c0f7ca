"""The blocks of one function, as they are filled with instructions and phis."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import is_handle, name_in
from samebytes.spirv.encode.declarations import Declarations
from samebytes.spirv.encode.operands import instruction
from samebytes.spirv.encode.sections import Code


@final
class Label:
    """A block. `arrivals` has each predecessor, and the values that it carries."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.arrivals: list[tuple[Label, list[Value]]] = []
        self.phis: list[tuple[int, Value]] = []  # Each with its position among those values.
        self.code = Code()
        self.end = 0  # Where in `code` its branch begins.
        self.handles: dict[Value, int] = {}  # The images and samplers that it has made.
        self.is_named = False


@final
class BlockWriter:
    """`merge` is an instruction that waits to be written just before the next terminator."""

    def __init__(self, function: Operation, declarations: Declarations) -> None:
        self.declarations = declarations
        self.sections = declarations.sections
        self.op = function  # The one that is being written, for messages.
        self.ops = walk.all_ops(function)
        self.current = Label(0)
        self.merge: list[int] = []
        self.merge_location = ""
        self._blocks: list[Label] = []
        self._same: dict[Value, Value] = {}
        self._copies = _sole_copies(self.ops)

    def new_label(self) -> Label:
        return Label(self.sections.new_id())

    def begin(self, label: Label, values: list[Value], has_all_arrivals: bool) -> None:
        """`values` become phis. One that takes the same from every predecessor needs none, which
        is how pointers and images leave a construct."""
        self.current = label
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
            self.sections.name(id, value.location)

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
        elif not (op.results and (op.results[0] in self._same or _is_remade(op.results[0]))):
            words = self.declarations.words_of(op, [self.id_of(each) for each in op.operands])
            if signature.facts.control.terminator:
                self.settle_merge()
            self.current.code.add(words, self.sections.line_of(op.location))

    def id_of(self, value: Value) -> int:
        if self._same:
            value = self._original(value)
        if not _is_remade(value):
            return self.declarations.id_of(value)
        walk.run(self._remake(value))
        return self.current.handles[value]

    def _remake(self, handle: Value) -> walk.Task:
        definer, made = handle.definer, self.current.handles
        if definer is None or handle in made:
            return
        operands = [self._original(each) for each in definer.operands]
        for operand in operands:
            if _is_remade(operand):
                yield self._remake(operand)
        ids = [made.get(each) or self.declarations.id_of(each) for each in operands]
        id = made[handle] = self.sections.new_id()
        words = self.declarations.words_of(definer, ids, id)
        self.current.code.add(words, self.sections.line_of(definer.location))

    def arrive(self, label: Label, values: list[Value]) -> int:
        if not label.arrivals or label.arrivals[-1][0] is not self.current:
            label.arrivals.append((self.current, values))
        return label.id

    def branch(self, opcode: int, words: list[int], location: str) -> None:
        line = self.sections.line_of(location)
        self.current.end = len(self.current.code.words)
        self.current.code.add(self.merge + instruction(opcode, words), line)
        self.merge, self.merge_location = [], ""

    def settle_merge(self) -> None:
        """Leave a loop's header, since what comes next cannot end it."""
        if self.merge:
            self._split()

    def words(self) -> list[int]:
        heads = [self._label_and_phis(label) for label in self._blocks]
        words: list[int] = []
        for index, label in enumerate(self._blocks):
            words += heads[index]
            words += label.code.words
            label.arrivals.clear()  # Those of a loop make a cycle.
        return words

    def _label_and_phis(self, label: Label) -> list[int]:
        declarations, words = self.declarations, instruction(opcodes.LABEL, [label.id])
        for index, value in label.phis:
            phi = [declarations.type_id(value.type), declarations.id_of(value)]
            for source, carried in label.arrivals:
                phi += [self._id_at_end(source, carried[index]), source.id]
            words += instruction(opcodes.PHI, phi)
        return words

    def _id_at_end(self, label: Label, value: Value) -> int:
        """With bindless textures a phi may take an image, which its predecessor must then make."""
        if not is_handle(value.type):
            return self.id_of(value)
        words, self.current = label.code.words, label
        branch = words[label.end :]
        del words[label.end :]
        id = self.id_of(value)
        label.end = len(words)
        words += branch
        return id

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


def _is_remade(value: Value) -> bool:
    """Only the block that makes an image or a sampler may consume it, so each makes its own."""
    definer = value.definer
    if definer is None or not definer.signature.floats or definer.signature.facts.declares:
        return False
    return is_handle(value.type)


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
