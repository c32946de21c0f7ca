"""Turning one instruction into one op, by the grammar alone."""

from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.ir.building import have_types, new_op
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signature
from samebytes.spirv import opcodes
from samebytes.spirv.decode.coherence import coherent_addresses
from samebytes.spirv.decode.declarations import Declarations
from samebytes.spirv.decode.frames import Frames
from samebytes.spirv.dialect import ID_TYPE, is_handle, with_literals
from samebytes.spirv.grammar import Form
from samebytes.spirv.numbers import number_text

_DESCRIPTOR: Final = "!spv.Pointer<UniformConstant, !spv."


@final
class Translator:
    """`frames` belong to the function that is being read. It `has_aliases` if an id there may
    stand for the value of another."""

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.annotations = declarations.annotations
        self.stream = declarations.stream
        self.signatures = declarations.signatures
        self.frames = Frames()
        self.has_aliases = False
        self._coherent = coherent_addresses(self.annotations)
        self._changing: set[int] = set()  # Images and samplers that cannot be loaded again.
        self._latest: dict[int, Signature] = {}  # By the first word and the type's id.
        self._controls: dict[int, str] = {}

    def begin_function(self) -> Block:
        self.frames.release()
        self.frames, self.has_aliases = Frames(), False
        return self.frames.current.block

    def use(self, id: int, at: int) -> Value:
        value = self.frames.reach(id)
        return self.declarations.value_of(id, at) if value is None else value

    def add(self, at: int, block: Block) -> None:
        """Append an instruction of a function to `block`."""
        op, form = self.operation(at), self.stream.form(at)
        signature = op.signature
        id = self.stream.result(at) if op.results else 0
        if form.number == opcodes.UNDEF:
            self.declarations.add_value(id, op)
        elif form.declares_type or signature.facts.control.terminator or signature.facts.constant:
            raise self.stream.error(at, f"{form.name} cannot be inside a block")
        elif signature.name == "spv.CopyObject" and self._is_only_a_name(op):
            self.frames.define(id, op.operands[0])
            self.has_aliases = True
        else:
            block.operations.append(op)
            if op.results:
                self.frames.define(id, op.results[0])

    def _is_only_a_name(self, copy: Operation) -> bool:
        return not self.annotations.keeps_debug and not copy.signature.attributes

    def add_phi(self, at: int, value: Value, block: Block) -> None:
        """An argument or a result cannot bear a name or a decoration, so a copy of it does."""
        id = self.stream.words[at + 2]
        decorations, name = self.declarations.decorations(id, at), self.annotations.location(0, id)
        if decorations or name:
            types = (value.type,)
            copy = new_op(self.signatures, "spv.CopyObject", "", [value], types, decorations, at)
            block.operations.append(copy)
            copy.location, value = name, copy.results[0]
        self.frames.define(id, value)
        self.has_aliases = True

    def add_label(self, at: int, block: Block) -> None:
        if name := self.annotations.location(0, self.stream.words[at + 1]):
            block.operations.append(self.make("spv.label", "", [], at))
            block.operations[-1].location = name

    def make(self, name: str, properties: str, operands: list[Value], at: int) -> Operation:
        """An op without results, at the line of the instruction at `at`."""
        op = new_op(self.signatures, name, properties, operands, position=at)
        op.location = self.annotations.location(at)
        return op

    def literals(self, kinds: list[str], start: int, end: int) -> list[str]:
        items = self.stream.operands(kinds, start, end)
        return [item for item in items if isinstance(item, str)]

    def controls(self, merge: int) -> str:
        """The properties of the construct that the instruction at `merge` opens."""
        stream, form = self.stream, self.stream.form(merge)
        end = stream.end(merge)
        is_one_word = end - merge == form.least_words
        key = stream.words[end - 1] << 16 | form.number
        if is_one_word and key in self._controls:
            return self._controls[key]
        properties = with_literals(self.literals(form.kinds, merge + 1, end))
        if is_one_word:
            self._controls[key] = properties
        return properties

    def number(self, start: int, end: int, type: str) -> str:
        try:
            return number_text(self.stream.words[start:end], type)
        except ValueError as error:
            raise self.stream.error(start, str(error)) from None

    def operation(self, at: int) -> Operation:
        stream, words = self.stream, self.stream.words
        opcode, end, form = stream.opcode(at), stream.end(at), self.form(at)
        name, properties, start = form.name, "", at + form.first_operand
        type = self.declarations.type_of(words[at + 1], at) if form.has_type else ID_TYPE
        ids = words[start:end]
        if opcode == opcodes.CONSTANT or opcode == opcodes.SPEC_CONSTANT:
            ids, properties = [], f"{{value = {self.number(start, end, type)}}}"
        elif not form.least_words <= end - at <= form.most_plain_words:
            items = stream.operands(form.kinds, start, end)
            ids = [item for item in items if isinstance(item, int)]
            properties = with_literals([item for item in items if isinstance(item, str)])
        operands = [self.use(id, at) for id in ids]

        if opcode == opcodes.EXT_INST_WITH_FORWARD_REFS:
            properties = _flagged(properties, "forward")
        elif opcode == opcodes.COPY_LOGICAL and operands[0].type == type:
            name = "spv.CopyObject"  # Two array types that were declared alike are now one.
        elif len(self._coherent) and ids and ids[0] in self._coherent:
            is_read = self.signatures.facts.about(name).effects.effect == "read"
            properties = _flagged(properties, "coherent") if is_read else properties
        result = words[at + form.result_word] if form.has_result else 0
        if opcode == opcodes.LOAD or len(self._changing):
            # Pin the load of an image or sampler from memory that may change, and its consumers.
            if opcode == opcodes.LOAD:
                is_kept = is_handle(type) and not operands[0].type.startswith(_DESCRIPTOR)
            else:
                is_kept = not self._changing.isdisjoint(ids)
            if is_kept and is_handle(type):
                self._changing.add(result)
            properties = _flagged(properties, "in_block") if is_kept else properties
        decorations = self.declarations.decorations(result, at)
        op = self._new_op(at, name, properties, decorations, operands, type if result else "")
        op.location = self.annotations.location(0 if op.signature.facts.constant else at, result)
        return op

    def _new_op(
        self, at: int, name: str, properties: str, attributes: str, operands: list[Value], type: str
    ) -> Operation:
        """An instruction most often has the signature of the last with its opcode, length and type,
        and that is quicker to check than to look up."""
        words = self.stream.words
        key = words[at] | words[at + 1] << 32 if type else words[at]
        latest = self._latest.get(key)
        if (
            latest is not None
            and latest.name == name
            and latest.properties == properties
            and latest.attributes == attributes
            and have_types(operands, latest.operand_types)
            and (not type or latest.result_types[0] == type)
        ):
            return Operation(latest, operands, at)
        types = (type,) if type else ()
        op = new_op(self.signatures, name, properties, operands, types, attributes, at)
        self._latest[key] = op.signature
        return op

    def form(self, at: int) -> Form:
        stream = self.stream
        opcode = stream.opcode(at)
        if opcode != opcodes.EXT_INST and opcode != opcodes.EXT_INST_WITH_FORWARD_REFS:
            return stream.form(at)
        set_id, number = stream.words[at + 3], stream.words[at + 4]
        if set_id not in self.annotations.sets:
            raise stream.error(at, f"id {set_id} is not an instruction set")
        form = stream.grammar.extended(self.annotations.sets[set_id], number)
        if form is None:
            raise stream.unknown(at, f"instruction {number} of {self.annotations.sets[set_id]}")
        return form


def _flagged(properties: str, flag: str) -> str:
    return syntax.dictionary(syntax.entries(properties) | {flag: ""})
