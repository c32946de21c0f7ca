"""Packing ids and literals into words, by the grammar. Faults are `ValueError`s."""

import struct
from functools import lru_cache

from samebytes.hints import Final
from samebytes.ir.syntax import unquoted_bytes
from samebytes.spirv.grammar import grammar, is_optional, repeats, stack_of

_MOST_WORDS: Final = 0xFFFF
_IDS: Final = ("id", "id?", "id*")


def instruction(opcode: int, words: list[int]) -> list[int]:
    return [first_word(opcode, len(words) + 1), *words]


def first_word(opcode: int, count: int) -> int:
    if count > _MOST_WORDS:
        raise ValueError(f"an instruction has at most {_MOST_WORDS:,} words")
    return count << 16 | opcode


def packed(kinds: list[str], ids: list[int], literals: list[str]) -> list[int]:
    """Each kind takes the next of `ids` or of `literals`. Both must be used up."""
    words: list[int] = []
    pending, next_id, next_literal = stack_of(kinds), 0, 0
    while pending:
        kind = pending.pop()
        is_left = next_id < len(ids) if kind in _IDS else next_literal < len(literals)
        if is_optional(kind):
            if not is_left:
                continue
            if repeats(kind):
                pending.append(kind)
            kind = kind[:-1]
        elif not is_left:
            raise ValueError(f"an operand ({kind}) is missing")
        if kind == "id":
            words.append(ids[next_id])
            next_id += 1
            continue
        literal, next_literal = literals[next_literal], next_literal + 1
        if kind == "int":
            words.append(integer_word(literal))
        elif kind == "string":
            words += string_words(literal)
        else:
            word, following = _enumerant(kind, literal.strip('"'))
            words.append(word)
            pending += stack_of(following)
    if next_id < len(ids) or next_literal < len(literals):
        raise ValueError("it has too many operands")
    return words


def integer_word(text: str) -> int:
    word = int(text.partition(" : ")[0], 0)
    if not 0 <= word <= 0xFFFFFFFF:
        raise ValueError(f"{word} does not fit in a word")
    return word


def string_words(text: str) -> list[int]:
    data = unquoted_bytes(text)
    data += bytes(4 - len(data) % 4)
    return list(struct.unpack(f"<{len(data) // 4}I", data))


@lru_cache(1024)
def _enumerant(kind: str, text: str) -> tuple[int, list[str]]:
    """Its word, and the kinds of the operands that it brings. Nobody may change those."""
    if kind == "opcode":
        form = grammar().named(f"spv.{text}")
        if form is None:
            raise ValueError(f"'{text}' is no instruction")
        return form.number, form.kinds
    enumeration, values = grammar().enumeration(kind), []
    for name in text.split("|") if enumeration.is_mask else [text]:
        value = enumeration.values.get(name)
        if value is None and not name.startswith("0x"):
            raise ValueError(f"'{name}' is no {kind}")
        values.append(integer_word(name) if value is None else value)
    values = sorted(dict.fromkeys(values))
    following = [each for value in values for each in enumeration.entries.get(value, [""])[1:]]
    return sum(values), following
