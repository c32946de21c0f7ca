"""The sections of a binary, and what they say about ids: names, lines and decorations."""

import struct

from samebytes.hints import Final, final
from samebytes.spirv import opcodes
from samebytes.spirv.dialect import LOCATION, MAGIC, WHOLE, name_in
from samebytes.spirv.encode.decorations import Decoration
from samebytes.spirv.encode.operands import instruction, integer_word, string_words


@final
class Code:
    """A run of instructions, and the line that is in force at its end."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.line: list[int] = []

    def add(self, words: list[int], line: list[int]) -> None:
        if (line or self.line) and line != self.line:
            self.words += instruction(opcodes.LINE if line else opcodes.NO_LINE, line)
            self.line = line
        self.words += words


@final
class Sections:
    """Ids are handed out in the order in which they are first needed."""

    def __init__(self) -> None:
        self.bound = 1
        self.no_line: list[int] = []
        self.globals = Code()
        self.functions: list[int] = []
        self._by_opcode: dict[int, list[list[int]]] = {}
        self._annotations: list[int] = []
        self._names: dict[int, str] = {}
        self._member_names: dict[int, list[str]] = {}
        self._interned: dict[tuple[int, str], int] = {}

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def add_header(self, words: list[int]) -> bool:
        """Return whether this instruction comes before the types, and so was taken."""
        section = _SECTION_OF.get(words[0] & 0xFFFF)
        if section is not None:
            self._by_opcode.setdefault(section, []).append(words)
        return section is not None

    def string_id(self, opcode: int, text: str) -> int:
        """The id of an OpString or an OpExtInstImport."""
        if (opcode, text) not in self._interned:
            id = self._interned[opcode, text] = self.new_id()
            self.add_header(instruction(opcode, [id, *string_words(text)]))
        return self._interned[opcode, text]

    def line_of(self, location: str) -> list[int]:
        match = LOCATION.fullmatch(location) if location else None
        if match is None or match[2] is None:
            return self.no_line
        file = self.string_id(opcodes.STRING, match[2])
        return [file, integer_word(match[3]), integer_word(match[4])]

    def name(self, id: int, location: str) -> None:
        if location and id not in self._names and (name := name_in(location)):
            self._names[id] = name

    def name_members(self, id: int, names: list[str]) -> None:
        self._member_names[id] = names

    def decorate(self, id: int, member: int, decoration: Decoration, ids: list[int]) -> None:
        if decoration.is_string:
            pair = opcodes.DECORATE_STRING, opcodes.MEMBER_DECORATE_STRING
        elif ids:
            pair = opcodes.DECORATE_ID, opcodes.MEMBER_DECORATE_ID
        else:
            pair = opcodes.DECORATE, opcodes.MEMBER_DECORATE
        words = decoration.words(ids)
        if member == WHOLE:
            self._annotations += instruction(pair[0], [id, *words])
        else:
            self._annotations += instruction(pair[1], [id, member, *words])

    def binary(self, version: int) -> bytes:
        words = [MAGIC, version, 0, self.bound, 0]
        for section in dict.fromkeys(_SECTION_OF.values()):
            found = self._by_opcode.get(section, [])
            if section == opcodes.CAPABILITY or section == opcodes.EXTENSION:
                found = [list(each) for each in sorted({tuple(each) for each in found})]
            words += self._name_words() if section == opcodes.NAME else []
            words += [word for each in found for word in each]
        self.globals.add([], self.no_line)
        parts = [words, self._annotations, self.globals.words, self.functions]
        return b"".join([struct.pack(f"<{len(part)}I", *part) for part in parts])

    def _name_words(self) -> list[int]:
        words: list[int] = []
        for id in sorted(self._names | self._member_names):
            if id in self._names:
                words += instruction(opcodes.NAME, [id, *string_words(self._names[id])])
            for member, name in enumerate(self._member_names.get(id, [])):
                if name != "unit":
                    words += instruction(opcodes.MEMBER_NAME, [id, member, *string_words(name)])
        return words


_SAMPLER_IMAGE_ADDRESSING_MODE: Final = 5397

# In the order of the specification's section 2.4.
_SECTION_OF: Final = {
    opcodes.CAPABILITY: opcodes.CAPABILITY,
    opcodes.EXTENSION: opcodes.EXTENSION,
    opcodes.EXT_INST_IMPORT: opcodes.EXT_INST_IMPORT,
    opcodes.MEMORY_MODEL: opcodes.MEMORY_MODEL,
    _SAMPLER_IMAGE_ADDRESSING_MODE: _SAMPLER_IMAGE_ADDRESSING_MODE,
    opcodes.ENTRY_POINT: opcodes.ENTRY_POINT,
    opcodes.EXECUTION_MODE: opcodes.EXECUTION_MODE,
    opcodes.EXECUTION_MODE_ID: opcodes.EXECUTION_MODE,
    opcodes.STRING: opcodes.STRING,
    opcodes.SOURCE: opcodes.SOURCE,
    opcodes.SOURCE_CONTINUED: opcodes.SOURCE,
    opcodes.SOURCE_EXTENSION: opcodes.SOURCE,
    opcodes.NAME: opcodes.NAME,
    opcodes.MODULE_PROCESSED: opcodes.MODULE_PROCESSED,
}
