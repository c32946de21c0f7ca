"""The decorations in a dictionary of attributes. Many ops share one, so each is read once."""

from functools import lru_cache

from samebytes.hints import final
from samebytes.ir import syntax
from samebytes.spirv.encode.operands import packed
from samebytes.spirv.grammar import grammar


@final
class Decoration:
    """`mentions` are the types and values whose ids it takes."""

    def __init__(self, key: str, value: str) -> None:
        name, *marks = key.split(".")
        items = syntax.split_list(value if value.startswith("[") else f"[{value}]")
        known = grammar().enumeration("Decoration")
        takes_ids = "id" in known.entries.get(known.values.get(name, -1), [])
        self.is_string = "string" in marks
        self.mentions = items if takes_ids else []
        self._literals = [name] if takes_ids else [name, *items]
        self._words: list[int] = []

    def words(self, ids: list[int]) -> list[int]:
        if ids:
            return packed(["Decoration"], ids, self._literals)
        self._words = self._words or packed(["Decoration"], [], self._literals)
        return self._words


@lru_cache(1024)
def decorations_in(dictionary: str) -> list[Decoration]:
    return [Decoration(key, value) for key, value in syntax.entries(dictionary).items()]
