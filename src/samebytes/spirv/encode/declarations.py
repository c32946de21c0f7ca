"""Ids for types and values. A type or a constant is declared when it is first needed, and once."""

from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature, Signatures
from samebytes.patterns import lazy_pattern
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import ID_TYPE, WHOLE, is_interned, items_of, type_parts
from samebytes.spirv.encode.decorations import decorations_in
from samebytes.spirv.encode.operands import first_word, instruction, packed
from samebytes.spirv.encode.sections import Sections
from samebytes.spirv.grammar import Form, grammar
from samebytes.spirv.numbers import number_words

_CONSTANT: Final = lazy_pattern(r"(-?\d+) : (\w+)")
_PHYSICAL: Final = lazy_pattern(r'"Physical(32|64)"')


@final
class _Template:
    """What all ops with one signature share."""

    def __init__(self, signature: Signature) -> None:
        form = grammar().named(signature.name)
        if form is None:
            raise ValueError("it is no instruction of SPIR-V")
        if len(signature.result_types) != form.has_result:
            raise ValueError(f"it must have {'one' if form.has_result else 'no'} result")
        self.form: Form = form
        self.literals = items_of(signature)
        self.opcode = form.number
        if form.set_name:
            is_forward = signature.attribute("forward") is not None
            self.opcode = opcodes.EXT_INST_WITH_FORWARD_REFS if is_forward else opcodes.EXT_INST
        self.type = 0  # Its id, once it has one.
        self.number: list[int] = []
        if self.opcode == opcodes.CONSTANT or self.opcode == opcodes.SPEC_CONSTANT:
            value = signature.attribute("value") or ""
            self.number = number_words(value, signature.result_types[0])
        count = form.first_operand + len(signature.operand_types)
        self.is_plain = not self.literals and form.least_words <= count <= form.most_plain_words


@final
class Declarations:
    def __init__(self, body: list[Operation], signatures: Signatures) -> None:
        self.sections = Sections()
        self.ids: dict[Value, int] = {}
        self._signatures = signatures
        self._mentions: dict[str, int] = {}  # Types, and values as types spell them.
        self._templates: dict[Signature, _Template] = {}
        self._constants: dict[object, int] = {}
        self._begun: set[object] = set()
        self._promised: dict[str, int] = {}  # Pointers that are declared forward so far.
        self._functions: dict[str, int] = {}
        self._definitions: dict[str, Operation] = {}
        self._names: dict[str, Operation] = {}
        self._has_addresses = False
        for op in body:
            signature = op.signature
            if signature.name in ("spv.define", "spv.mention"):
                self._definitions[signature.attribute("id") or ""] = op
            elif signature.name == "spv.names":
                self._names[signature.attribute("type") or ""] = op
            elif signature.name == "spv.Function":
                self._functions[(signature.attribute("sym_name") or "").strip('"')] = 0
            elif signature.name == "spv.MemoryModel":
                self._has_addresses = bool(_PHYSICAL.search(signature.properties))

    def id_of(self, value: Value) -> int:
        id = self.ids.get(value)
        if id is not None:
            return id
        if value.definer is not None and value.definer.signature.facts.declares:
            self._run(self._declare(value.definer))
            return self.ids[value]
        return self.define(value)

    def define(self, value: Value) -> int:
        id = self.ids.get(value)
        if id is None:
            id = self.ids[value] = self.sections.new_id()
        return id

    def type_id(self, text: str) -> int:
        id = self._mentions.get(text)
        if id is None:
            self._run(self._mention(text, is_part=False))
            return self._mentions[text]
        return id

    def function_id(self, symbol: str) -> int:
        if symbol not in self._functions:
            raise ValueError(f"there is no function @{symbol}")
        self._functions[symbol] = self._functions[symbol] or self.sections.new_id()
        return self._functions[symbol]

    def words_of(self, op: Operation, ids: list[int], result: int = 0) -> list[int]:
        """The instruction for `op`. Its result gets its id, unless one is given, and its name."""
        signature = op.signature
        template = self._templates.get(signature)
        if template is None:
            template = self._templates[signature] = _Template(signature)
        form, words = template.form, [0]
        if form.has_type:
            template.type = template.type or self.type_id(signature.result_types[0])
            words.append(template.type)
        if form.has_result:
            words.append(result := result or self.define(op.results[0]))
            self.describe(result, op)
        if form.set_name:
            imported = self.sections.string_id(opcodes.EXT_INST_IMPORT, f'"{form.set_name}"')
            words += [imported, form.number]
        if not template.is_plain:
            ids = template.number or packed(form.kinds, ids, template.literals)
        words += ids
        words[0] = first_word(template.opcode, len(words))
        return words

    def describe(self, id: int, op: Operation) -> None:
        if op.location:
            self.sections.name(id, op.location)
        if op.signature.attributes:
            self._decorate(id, WHOLE, op.signature.attributes)

    def _decorate(self, id: int, member: int, dictionary: str) -> None:
        for decoration in decorations_in(dictionary) if dictionary else []:
            ids = [self.type_id(each) for each in decoration.mentions]
            self.sections.decorate(id, member, decoration, ids)

    def _run(self, task: walk.Task) -> None:
        walk.run(task)
        while self._promised and (waiting := self._unkept_promises()):
            for text in waiting:
                walk.run(self._mention(text, is_part=False))

    def _unkept_promises(self) -> list[str]:
        return [text for text in self._promised if text not in self._begun]

    def _declare(self, op: Operation) -> walk.Task:
        signature, value, sections = op.signature, op.results[0], self.sections
        if value in self.ids:
            return
        self._begin(op)
        if signature.name == "spv.String":
            self.ids[value] = sections.string_id(opcodes.STRING, "".join(items_of(signature)))
        elif signature.name == "spv.reference" and (type := signature.attribute("type")):
            yield self._mention(type, is_part=False)
            self.ids[value] = self._mentions[type]
        elif signature.name == "spv.reference":
            self.ids[value] = self.function_id((signature.attribute("function") or "@")[1:])
        else:
            for text in [value.type, *_mentioned_by([signature.attributes])]:
                if text != ID_TYPE and text not in self._mentions:
                    yield self._mention(text, is_part=False)
            for operand in op.operands:
                definer = operand.definer
                if definer and definer.signature.facts.declares and operand not in self.ids:
                    yield self._declare(definer)
            ids = [self.define(operand) for operand in op.operands]
            key: object = (signature, *ids) if is_interned(signature) else op
            if key not in self._constants:
                sections.globals.add(self.words_of(op, ids), sections.line_of(op.location))
                self._constants[key] = self.ids[value]
            self.ids[value] = self._constants[key]
            sections.name(self.ids[value], op.location)

    def _mention(self, text: str, is_part: bool) -> walk.Task:
        """`is_part` says that another type is made of this one."""
        if text in self._mentions:
            return
        if text.startswith("distinct["):
            if text not in self._definitions or len(self._definitions[text].operands) != 1:
                raise ValueError(f"no spv.mention defines {text}")
            value = self._definitions[text].operands[0]
        elif " : " in text and (match := _CONSTANT.fullmatch(text)):
            properties = f"{{value = {match[1]}}}"
            signature = self._signatures.get("spv.Constant", properties, "", (), (match[2],))
            value = Operation(signature, []).results[0]
        else:
            if not (is_part and self._promise(text)):
                yield self._declare_type(text)
            return
        if value.definer is not None and value.definer.signature.facts.declares:
            yield self._declare(value.definer)
        self._mentions[text] = self.define(value)

    def _promise(self, text: str) -> bool:
        """Declare a physical pointer forward if its struct is not done: it may lead back here."""
        parts = type_parts(text)
        if text not in self._promised:
            if parts[0] != "Pointer" or len(parts) < 3 or not parts[2].startswith("!spv.Struct<"):
                return False
            is_physical = self._has_addresses or parts[1] == "PhysicalStorageBuffer"
            if not is_physical or parts[2] in self._mentions:
                return False
            self._promised[text] = self.sections.new_id()
            words = packed(["id", "StorageClass"], [self._promised[text]], parts[1:2])
            self._add_type(instruction(opcodes.TYPE_FORWARD_POINTER, words))
        return True

    def _declare_type(self, text: str) -> walk.Task:
        self._begin(text)
        definition = self._definitions.get(text)
        spelled = definition.signature.attribute("type") or "" if definition else text
        name, *parts = type_parts(spelled)
        form = grammar().named(f"spv.Type{name}")
        if form is None or not form.declares_type:
            raise ValueError(f"{text} is no type of SPIR-V")
        decorations = [parts.pop() if parts and parts[-1].startswith("{") else ""]
        decorations += items_of(definition.signature, "members") if definition else []
        mentions = [part for part in parts if _is_mention(part)]
        for each in mentions + _mentioned_by(decorations):
            if each not in self._mentions:
                yield self._mention(each, is_part=name != "Function")

        id = self._mentions[text] = self._promised.get(text) or self.sections.new_id()
        ids = [self._mentions.get(each) or self._promised[each] for each in mentions]
        words = packed(form.kinds, ids, [part for part in parts if not _is_mention(part)])
        self._add_type(instruction(form.number, [id, *words]))
        for member, dictionary in enumerate(decorations, start=WHOLE):
            self._decorate(id, member, dictionary)
        if (names := self._names.get(text)) is not None:
            self.sections.name(id, names.location)
            self.sections.name_members(id, items_of(names.signature, "members"))

    def _add_type(self, words: list[int]) -> None:
        self.sections.globals.add(words, self.sections.no_line)

    def _begin(self, declared: object) -> None:
        if declared in self._begun:
            raise ValueError("a type or a constant is made of itself")
        self._begun.add(declared)


def _is_mention(part: str) -> bool:
    return (
        part[:1] == "!" or part[:1].islower() or (" : " in part and bool(_CONSTANT.fullmatch(part)))
    )


def _mentioned_by(dictionaries: list[str]) -> list[str]:
    found = [each for text in dictionaries if text for each in decorations_in(text)]
    return [text for each in found for text in each.mentions]
