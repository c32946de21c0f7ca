"""One symbol of a dump, as a program that MLIR can read."""

import re

from samebytes.hints import Final, final
from samebytes.mlir.aliases import MENTION, in_dependency_order
from samebytes.mlir.dumps import Dump, mentioned_in
from samebytes.patterns import lazy_pattern

# What comes before the name of a function in custom syntax, and what does if it has no body.
_DECLARATIONS: Final = [
    (re.compile(r"^((?:func|tt)\.func) (?:\w+ )?(?=@)"), r"\1 private "),
    (
        re.compile(r"^llvm\.func (?:(?:private|internal|weak\w*|linkonce\w*|avail\w*) )?"),
        "llvm.func ",
    ),
    (re.compile(r"^spirv\.func "), "spirv.func "),
]
_PRIVATE_DEFINITION: Final = lazy_pattern(r"^(\S+) private @(?=.*\n)")
_GENERIC_FUNCTION: Final = lazy_pattern(r'"(?:func|tt|llvm|spirv)\.func"')


@final
class Symbol:
    """The `text` that defines `name`, with the aliases of the `dump` that has it."""

    def __init__(self, name: str, text: str, dump: Dump) -> None:
        self.name = name
        self.text = text
        self.dump = dump


def symbols_of(dump: Dump) -> dict[str, Symbol]:
    return {name: Symbol(name, text, dump) for name, text in dump.symbols().items()}


def excerpt(symbol: Symbol, context: dict[str, Symbol]) -> str:
    """`symbol` is made public, or it would be unused, and is given what it names. A pass on one
    function sees no other's body, so those are left out, and a chain of calls is read only once."""
    parts = [(_PRIVATE_DEFINITION.sub(r"\1 @", symbol.text), symbol.dump)]
    seen = {symbol.name}
    for text, _ in parts:  # Grows as it is read.
        needed = [each for each in mentioned_in(text) if each in context and each not in seen]
        seen.update(needed)
        parts += [(_declaration(context[each].text), context[each].dump) for each in needed]
    aliases: dict[str, str] = {}
    for text, dump in parts:
        for name in in_dependency_order(MENTION.findall(text), dump.aliases, to_inline=False):
            aliases.setdefault(name, f"{name} = {dump.aliases[name].text}")
    return "\n".join([*aliases.values(), *[text for text, _ in parts], ""])


def _declaration(text: str) -> str:
    """Of a function. Any other symbol stays whole."""
    head, _, body = text.partition("\n")
    if body and _GENERIC_FUNCTION.match(head):
        return head + body.rpartition("\n")[2].lstrip()
    for pattern, declared in _DECLARATIONS if body else []:
        if pattern.match(head):
            return pattern.sub(declared, head).removesuffix(" {")
    return text
