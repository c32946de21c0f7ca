"""A binary as words, cut into instructions whose operands can be parsed by the grammar."""

import struct

from samebytes.errors import InputError
from samebytes.hints import Final, final
from samebytes.ir.source import Source
from samebytes.ir.syntax import quoted_bytes
from samebytes.spirv.dialect import MAGIC
from samebytes.spirv.grammar import (
    HEADERS,
    Enumeration,
    Form,
    grammar,
    is_optional,
    repeats,
    stack_of,
)

_HEADER_WORDS: Final = 5
_NEWEST_MINOR_VERSION: Final = 6
_NEWER: Final = f"the file is newer than our grammar, that of {HEADERS}, or it is damaged"


@final
class Stream:
    """An instruction goes by the offset of its first word. Each is known to the grammar, has the
    words that it must have, and defines no id that another does."""

    def __init__(self, data: bytes, name: str) -> None:
        self.source = Source(name, b"", is_binary=True)
        self.grammar = grammar()
        order = ">" if data[:4] == MAGIC.to_bytes(4, "big") else "<"
        self.words: list[int] = list(struct.unpack_from(f"{order}{len(data) // 4}I", data))
        if self.words[:1] != [MAGIC]:
            raise self.error(0, "this is not SPIR-V's magic number")
        if len(data) % 4 or len(self.words) < _HEADER_WORDS:
            raise self.error(len(self.words), "the file ends too early")
        self._data = data if order == "<" else struct.pack(f"<{len(self.words)}I", *self.words)
        minor = self.words[1] >> 8 & 0xFF
        if self.words[1] != 0x10000 | minor << 8:
            raise self.error(1, f"0x{self.words[1]:08X} is no version from 1.0 to 1.6")
        if minor > _NEWEST_MINOR_VERSION:
            raise self.unknown(1, f"version 1.{minor}")
        self.version = f"1.{minor}"
        self.starts: list[int] = []
        self.definitions: dict[int, int] = {}
        self._cut()

    def _cut(self) -> None:
        words, at, bound = self.words, _HEADER_WORDS, self.words[3]
        while at < len(words):
            form, count = self.form(at), words[at] >> 16
            if count < form.least_words:
                raise self.error(at, f"{form.name} cannot have only {count} words")
            if at + count > len(words):
                raise self.error(at, f"the file ends inside {form.name}")
            if form.has_result:
                result = words[at + form.result_word]
                if not 0 < result < bound:
                    raise self.error(at, f"id {result} is not within the bound, {bound}")
                if self.definitions.setdefault(result, at) != at:
                    raise self.error(at, f"id {result} is defined twice")
            self.starts.append(at)
            at += count

    def opcode(self, at: int) -> int:
        return self.words[at] & 0xFFFF

    def end(self, at: int) -> int:
        return at + (self.words[at] >> 16)

    def result(self, at: int) -> int:
        return self.words[at + self.form(at).result_word]

    def form(self, at: int) -> Form:
        form = self.grammar.core(self.opcode(at))
        if form is None:
            raise self.unknown(at, f"opcode {self.opcode(at)}")
        if not form.is_supported:
            raise self.error(at, f"{form.name} is not supported")
        return form

    def string(self, at: int, end: int) -> bytes:
        zero = self._data.find(b"\0", 4 * at, 4 * end)
        if zero < 0:
            raise self.error(at, "this string does not end")
        return self._data[4 * at : zero]

    def operands(self, kinds: list[str], at: int, end: int) -> list[int | str]:
        """Each id as a number, and each literal as text."""
        items: list[int | str] = []
        pending = stack_of(kinds)
        while pending:
            kind = pending.pop()
            if is_optional(kind):
                if at == end:
                    continue
                if repeats(kind):
                    pending.append(kind)
                kind = kind[:-1]
            elif at == end:
                raise self.error(at - 1, f"an operand ({kind}) is missing after this")
            word = self.words[at]
            if kind == "id":
                items.append(word)
            elif kind == "int":
                items.append(str(word))
            elif kind == "string":
                data = self.string(at, end)
                items.append(quoted_bytes(data))
                at += len(data) // 4
            else:
                entry = self._entry(kind, at)
                items.append(f'"{entry[0]}"')
                if len(entry) > 1:
                    pending += stack_of(entry[1:])
            at += 1
        if at != end:
            raise self.error(at, f"the instruction has too many operands: {_NEWER}")
        return items

    def _entry(self, kind: str, at: int) -> list[str]:
        """The name of the word at `at`, and the kinds of the operands that it brings."""
        word = self.words[at]
        if kind == "opcode":
            form = self.grammar.core(word)
            if form is None:
                raise self.unknown(at, f"opcode {word}")
            return [form.name.removeprefix("spv."), *form.kinds]
        enumeration = self.grammar.enumeration(kind)
        if not enumeration.is_mask or not word:
            return self._enumerant(enumeration, kind, word, at)
        bits = [1 << bit for bit in range(word.bit_length()) if word >> bit & 1]
        entries = [self._enumerant(enumeration, kind, bit, at) for bit in bits]
        return ["|".join([each[0] for each in entries]), *[k for each in entries for k in each[1:]]]

    def _enumerant(self, enumeration: Enumeration, kind: str, value: int, at: int) -> list[str]:
        entry = enumeration.entries.get(value)
        if entry is None and value and enumeration.has_operands:
            raise self.unknown(at, f"{kind} {value}")
        return entry or [hex(value)]

    def unknown(self, at: int, what: str) -> InputError:
        return self.error(at, f"{what} is unknown: {_NEWER}")

    def error(self, at: int, message: str) -> InputError:
        return self.source.error(at, message)
