"""The operands of every instruction, from the table that tools/generate_spirv.py writes."""

from functools import cache
from importlib import import_module

from samebytes.hints import Final, TypeAlias, final

HEADERS: Final = "SPIRV-Headers 2026.08"  # What the table was generated from.

CORE: Final = ""
NON_SEMANTIC: Final = "NonSemantic."

Table: TypeAlias = dict[int, str]

_TABLES: Final = "samebytes.spirv.tables.grammar"
_UNBOUNDED: Final = 1 << 16

# These span several instructions, or make others conditional.
_UNSUPPORTED: Final = ("ContinuedINTEL", "spv.Conditional", "spv.Graph")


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
        self.is_supported = not any(each in self.name for each in _UNSUPPORTED)


@final
class Enumeration:
    """`entries[value]` is a name, and then the kinds of the operands that follow it."""

    def __init__(self, table: Table, aliases: dict[str, int], is_mask: bool) -> None:
        self.is_mask = is_mask
        self.entries = {value: entry.split() for value, entry in table.items()}
        self.values = aliases | {entry[0]: value for value, entry in self.entries.items()}
        self.has_operands = any(len(entry) > 1 for entry in self.entries.values())


@final
class Grammar:
    def __init__(self) -> None:
        tables = import_module(_TABLES)
        self._sets: dict[str, Table] = tables.SETS
        self._masks: dict[str, Table] = tables.MASKS
        self._plain_enumerations: dict[str, Table] = tables.ENUMERATIONS
        self._aliases: dict[str, dict[str, int]] = tables.ALIASES
        self._core: list[Form | None] = [None] * (max(self._sets[CORE]) + 1)
        self._extended: dict[str, dict[int, Form]] = {name: {} for name in self._sets}
        self._named: dict[str, Form] = {}  # Those that have been made.
        self._numbers: dict[str, dict[str, int]] = {}
        self._enumerations: dict[str, Enumeration] = {}

    def core(self, opcode: int) -> Form | None:
        if opcode >= len(self._core):
            return None
        form = self._core[opcode]
        if form is None and (entry := self._sets[CORE].get(opcode)):
            form = self._core[opcode] = self._new_form(CORE, opcode, entry)
        return form

    def knows_set(self, set_name: str) -> bool:
        return bool(set_name) and (set_name in self._sets or set_name.startswith(NON_SEMANTIC))

    def extended(self, set_name: str, number: int) -> Form | None:
        """Any instruction of a non-semantic set takes only ids, so it can go by its number."""
        if set_name in self._sets and number in self._sets[set_name]:
            forms = self._extended[set_name]
            if number not in forms:
                forms[number] = self._new_form(set_name, number, self._sets[set_name][number])
            return forms[number]
        is_opaque = set_name.startswith(NON_SEMANTIC)
        return Form(set_name, number, f"{number} id*") if is_opaque else None

    def named(self, op_name: str) -> Form | None:
        form = self._named.get(op_name)
        if form is not None or not op_name.startswith("spv."):
            return form
        set_name, _, name = op_name.removeprefix("spv.").rpartition(".")
        if set_name not in self._numbers:
            entries = self._sets.get(set_name, {}).items()
            names = {each.partition(" ")[0]: number for number, each in entries}
            self._numbers[set_name] = self._aliases.get(set_name, {}) | names
        number = int(name) if name.isdecimal() and set_name else self._numbers[set_name].get(name)
        if number is None:
            return None
        return self.extended(set_name, number) if set_name else self.core(number)

    def enumeration(self, kind: str) -> Enumeration:
        if kind not in self._enumerations:
            is_mask = kind in self._masks
            table = self._masks[kind] if is_mask else self._plain_enumerations[kind]
            self._enumerations[kind] = Enumeration(table, self._aliases.get(kind, {}), is_mask)
        return self._enumerations[kind]

    def _new_form(self, set_name: str, number: int, entry: str) -> Form:
        form = Form(set_name, number, entry)
        self._named[form.name] = form
        return form


@cache
def grammar() -> Grammar:
    return Grammar()


def is_optional(kind: str) -> bool:
    return ord(kind[-1]) == ord("?") or repeats(kind)


def repeats(kind: str) -> bool:
    return ord(kind[-1]) == ord("*")


def stack_of(kinds: list[str]) -> list[str]:
    """With the first on top."""
    stack = kinds.copy()
    stack.reverse()
    return stack
