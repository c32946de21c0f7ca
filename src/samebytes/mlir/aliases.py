"""The `#name = ...` and `!name = ...` definitions of a file."""

from samebytes.hints import Final, final
from samebytes.patterns import lazy_pattern

_STRING: Final = r'"(?:[^"\\\n]++|\\.)*+"'
_NAME: Final = r"(?<![%\w$])([#!](?:\d++|-?[\w$](?:[\w$]|-(?!>))*+))(?![.<])"

# A name, as group 1, unless it is in a string. Between a dialect's brackets `//` may be no comment.
MENTION: Final = lazy_pattern(f"{_STRING}|{_NAME}")
DEFINITION: Final = lazy_pattern(rf"{_STRING}|(?<!:)//[^\n\r]*+|{_NAME}(?=\s*=(?!=))")

RAW_MARK: Final = "raw$"  # Of an alias that only the text of an unregistered attribute uses.

_INLINING_ALLOWANCE: Final = 1 << 26
_INLINING_FACTOR: Final = 32


def inlining_limit(size: int) -> int:
    """How many characters the aliases in a file of `size` may expand to."""
    return _INLINING_ALLOWANCE + _INLINING_FACTOR * size


def past_the_limit(limit: int) -> str:
    return f"aliases expand to more than {limit:,} characters, the limit"


@final
class Alias:
    """`text` still names the aliases in `needs`. `inlined` names only debug information, and is
    made on demand. Debug information is a graph that inlining would blow up exponentially."""

    def __init__(self, name: str, position: int, text: str, needs: list[str]) -> None:
        self.position = position
        self.text = text
        self.needs = needs
        self.is_debug = text.startswith("#llvm.di_") and not name.startswith(RAW_MARK, 1)
        self.inlined = "" if needs else text


def in_dependency_order(names: list[str], aliases: dict[str, Alias], to_inline: bool) -> list[str]:
    """`names` and all that they need, in the order in which the file defines them."""
    found: dict[str, int] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        alias = aliases.get(name)
        if alias is None or name in found or (to_inline and (alias.inlined or alias.is_debug)):
            continue
        found[name] = alias.position
        pending += alias.needs
    return sorted(found, key=found.__getitem__)


def definitions_for(text: str, definitions: dict[str, str]) -> str:
    """The lines that define what `text` needs, from `definitions` in dependency order."""
    needed = set(MENTION.findall(text))
    lines = []
    for name, definition in reversed(definitions.items()):
        if name in needed:
            needed.update(MENTION.findall(definition))
            lines.append(f"{name} = {definition}\n")
    return "".join(reversed(lines))
