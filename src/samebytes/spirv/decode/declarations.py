"""The module's own types and values."""

from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.ir.building import new_op
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.spirv import opcodes
from samebytes.spirv.decode.annotations import Annotations
from samebytes.spirv.dialect import ID_TYPE, WHOLE, describe, is_interned, listed, type_text

# A longer type is defined once and mentioned by number, so that text grows only with the file.
_LONGEST_TYPE: Final = 200


@final
class Declarations:
    """`operations` becomes the body of the `spv.module`."""

    def __init__(self, annotations: Annotations, signatures: Signatures) -> None:
        self.annotations = annotations
        self.stream = annotations.stream
        self.signatures = signatures
        self.operations: list[Operation] = []
        self.types: dict[int, str] = {}
        self.values: dict[int, Value] = {}
        self.symbols: dict[int, str] = {}
        for at in annotations.code:
            if self.stream.opcode(at) == opcodes.FUNCTION:
                self.symbols[self.stream.words[at + 2]] = f"function{len(self.symbols)}"
        self._numbers: dict[object, str] = {}
        self._mentioned: dict[object, tuple[int, int]] = {}
        self._constants: dict[object, Value] = {}
        self._named_types: set[str] = set()

    def type_of(self, id: int, at: int) -> str:
        type = self.types.get(id)
        if type is None:
            raise self.stream.error(at, f"id {id} is not a type that is declared before this")
        return type

    def value_of(self, id: int, at: int) -> Value:
        value = self.values.get(id)
        if value is None:
            if id in self.types:
                properties = f"{{type = {self.types[id]}}}"
            elif id in self.symbols:
                properties = f"{{function = @{self.symbols[id]}}}"
            else:
                raise self.stream.error(at, f"id {id} is not defined before this")
            signature = self.signatures.get("spv.reference", properties, "", (), (ID_TYPE,))
            self.add_value(id, Operation(signature, [], at))
            value = self.values[id]
        return value

    def decorations(self, id: int, at: int, member: int = WHOLE) -> str:
        if id not in self.annotations.decorations:
            return ""
        return self._dictionary(id, member, at)

    def _dictionary(self, id: int, member: int, at: int) -> str:
        return self.annotations.dictionary(id, member, lambda other: self._mention(other, at))

    def add_value(self, id: int, op: Operation) -> None:
        value = op.results[0]
        if is_interned(op.signature):
            value = self._constants.setdefault((op.signature, *op.operands), value)
        if id in self.values:  # It was used before this.
            op.results[0] = value = self.values[id]
            value.definer = op
        self.values[id] = value
        if value.definer is op:
            self.operations.append(op)

    def add_forward_pointer(self, at: int) -> None:
        """A struct's text is only its number, so a pointer to it can be spelled at once."""
        stream, words = self.stream, self.stream.words
        pointer = stream.definitions.get(words[at + 1], 0)
        if not pointer or stream.opcode(pointer) != opcodes.TYPE_POINTER:
            raise stream.error(at, f"id {words[at + 1]} is not a pointer type")
        pointee = words[pointer + 3]
        if pointee in stream.definitions and (
            stream.opcode(stream.definitions[pointee]) == opcodes.TYPE_STRUCT
        ):
            self.types[pointee] = f"!spv.Struct<{self._number(pointee)}>"
        self.add_type(pointer)

    def add_type(self, at: int) -> None:
        stream, form, id = self.stream, self.stream.form(at), self.stream.words[at + 1]
        parts = [form.name.removeprefix("spv.Type")]
        for item in stream.operands(form.kinds, at + 2, stream.end(at)):
            if isinstance(item, int):
                parts.append(self._mention(item, at, must_exist=True))
            else:
                parts.append(item if "string" in form.kinds else item.strip('"'))
        members = range(len(parts) - 1) if parts[0] == "Struct" else range(0)
        if decorations := self.decorations(id, at):
            parts.append(decorations)
        text = type_text(parts)
        if parts[0] == "Struct" or len(text) > _LONGEST_TYPE:
            key = id if parts[0] == "Struct" else text
            is_new = key not in self._numbers or parts[0] == "Struct"
            entries = {"id": f"!spv.{parts[0]}<{self._number(key)}>", "type": text}
            decorated = [self.decorations(id, at, member) or "{}" for member in members]
            if any(each != "{}" for each in decorated):
                entries["members"] = listed(decorated)
            describe(entries, self.signatures)
            if is_new:
                self._add("spv.define", entries, [], at)
            text = entries["id"]
        self.types[id] = text
        self._add_names(id, members, at)

    def add_mentions(self) -> None:
        """Tie each value that a type or a decoration mentions to its number."""
        for key, (id, at) in self._mentioned.items():
            self._add("spv.mention", {"id": f"{self._number(key)}<>"}, [self.value_of(id, at)], at)

    def _add_names(self, id: int, members: range, at: int) -> None:
        type, names = self.types[id], self.annotations.member_names.get(id)
        if (id in self.annotations.names or names) and type not in self._named_types:
            self._named_types.add(type)
            entries = {"type": type}
            if names:
                entries["members"] = listed([names.get(member, "unit") for member in members])
            self._add("spv.names", entries, [], at).location = self.annotations.location(0, id)

    def _add(self, name: str, entries: dict[str, str], operands: list[Value], at: int) -> Operation:
        op = new_op(self.signatures, name, syntax.dictionary(entries), operands, position=at)
        self.operations.append(op)
        return op

    def _mention(self, id: int, at: int, must_exist: bool = False) -> str:
        """How a type or a decoration spells an id."""
        if id in self.types:
            return self.types[id]
        value = self.value_of(id, at) if must_exist else self.values.get(id)
        if value is not None and value.definer is not None:
            signature = value.definer.signature
            is_plain = signature.name == "spv.Constant" and not signature.attributes
            if is_plain and value.type.startswith(("i", "si")):
                return f"{signature.attribute('value')} : {value.type}"
        self._mentioned[value or id] = id, at
        return f"{self._number(value or id)}<>"

    def _number(self, key: object) -> str:
        """Like those of MLIR's `distinct` attributes, these numbers break no tie that matters."""
        return self._numbers.setdefault(key, f"distinct[{len(self._numbers)}]")
