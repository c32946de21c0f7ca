"""The operands of every instruction, from the table that tools/generate_spirv.py writes."""

import json
import os
from functools import cache

from samebytes.hints import Final, final

HEADERS: Final = "SPIRV-Headers 2026.08"  # What the table was generated from.

CORE: Final = ""
NON_SEMANTIC: Final = "NonSemantic."

_UNBOUNDED: Final = 1 << 16


@final
class Form:
    """An instruction of `set_name`. `kinds` are its operands after the type and the result."""

    def __init__(self, set_name: str, number: int, entry: str) -> None:
        words = entry.split()
        self.set_name = set_name
        self.number = number
        self.name = f"spv.{set_name}.{words[0]}" if set_name else f"spv.{words[0]}"
        self.has_type = bool(set_name) or "type" in words
        self.has_result = bool(set_name) or "result" in words
        self.kinds = [kind for kind in words[1:] if kind != "type" and kind != "result"]
        self.result_word = 2 if self.has_type else 1
        self.first_operand = self.result_word + 1 if self.has_result else self.result_word
        if set_name:
            self.first_operand += 2  # The set, and the instruction's number in it.
        self.least_words = self.first_operand + sum([each[-1] not in "?*" for each in self.kinds])
        # Most instructions take only ids, and need no parsing up to this length.
        self.most_plain_words = self.first_operand
        for kind in self.kinds:
            if kind.rstrip("?*") != "id":
                break
            self.most_plain_words += _UNBOUNDED if kind == "id*" else 1
        self.declares_type = words[0].startswith("Type") and self.has_result


@final
class Enumeration:
    """`entries[value]` is a name, and then the kinds of the operands that follow it."""

    def __init__(self, table: dict[str, str], aliases: dict[str, int], is_mask: bool) -> None:
        self.is_mask = is_mask
        self.entries = {int(value): entry.split() for value, entry in table.items()}
        self.values = aliases | {entry[0]: value for value, entry in self.entries.items()}
        self.has_operands = any(len(entry) > 1 for entry in self.entries.values())


@final
class Grammar:
    def __init__(self, tables: dict[str, dict[str, dict[str, str]]]) -> None:
        self._tables = tables
        self._core: dict[int, Form] = {}
        self._extended: dict[str, Form] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        self._enumerations: dict[str, Enumeration] = {}

    def core(self, opcode: int) -> Form | None:
        form = self._core.get(opcode)
        if form is None and (entry := self._tables["sets"][CORE].get(str(opcode))):
            form = self._core[opcode] = Form(CORE, opcode, entry)
        return form

    def knows_set(self, set_name: str) -> bool:
        return bool(set_name) and (
            set_name in self._tables["sets"] or set_name.startswith(NON_SEMANTIC)
        )

    def extended(self, set_name: str, number: int) -> Form | None:
        """Any instruction of a non-semantic set takes only ids, so it can go by its number."""
        form = self._extended.get(key := f"{set_name} {number}")
        if form is None:
            if entry := self._tables["sets"].get(set_name, {}).get(str(number)):
                form = self._extended[key] = Form(set_name, number, entry)
            elif set_name.startswith(NON_SEMANTIC):
                form = Form(set_name, number, f"{number} id*")
        return form

    def named(self, op_name: str) -> Form | None:
        if not op_name.startswith("spv."):
            return None
        set_name, _, name = op_name.removeprefix("spv.").rpartition(".")
        if set_name not in self._numbers:
            entries = self._tables["sets"].get(set_name, {}).items()
            names = {each.partition(" ")[0]: int(n) for n, each in entries}
            self._numbers[set_name] = self._aliases(set_name) | names
        number = int(name) if name.isdecimal() and set_name else self._numbers[set_name].get(name)
        if number is None:
            return None
        return self.extended(set_name, number) if set_name else self.core(number)

    def enumeration(self, kind: str) -> Enumeration:
        if kind not in self._enumerations:
            is_mask = kind in self._tables["masks"]
            table = self._tables["masks" if is_mask else "enumerations"][kind]
            self._enumerations[kind] = Enumeration(table, self._aliases(kind), is_mask)
        return self._enumerations[kind]

    def _aliases(self, table: str) -> dict[str, int]:
        return {name: int(n) for name, n in self._tables["aliases"].get(table, {}).items()}


@cache
def grammar() -> Grammar:
    with open(os.path.join(os.path.dirname(__file__), "grammar.json"), "rb") as file:
        return Grammar(json.load(file))
