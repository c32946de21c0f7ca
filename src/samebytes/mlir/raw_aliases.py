"""The aliases of a file in custom syntax, which MLIR reads for us.

MLIR holds an attribute of an unregistered dialect as raw text. It prints `#my.layout<#map>` as it
was, but drops the definition of `#map` or gives that name to something else. So aliases cross
under marked names, and those that come back still marked get their definitions again.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from samebytes.errors import InputError
from samebytes.ir.source import Source
from samebytes.mlir.aliases import (
    DEFINITION,
    MENTION,
    RAW_MARK,
    definitions_for,
    inlining_limit,
    past_the_limit,
)
from samebytes.mlir.scanner import Scanner
from samebytes.mlir.spelling import Speller


def check_expansion(source: Source) -> None:
    """Refuse aliases that MLIR would take too long to print, as the generic reader does."""
    speller, limit = Speller(Scanner(source)), inlining_limit(len(source.data))
    growth: dict[str, int] = {}  # What a mention of each alias adds.
    total = position = 0
    for start, end, name in _readable_definitions(source, speller):
        total += _growth_between(source, position, start, growth)
        alias, position = speller.aliases[name], end
        size = min(limit + 1, len(alias.text) + sum(growth.get(each, 0) for each in alias.needs))
        # MLIR prints debug information by name, and once in full.
        if alias.is_debug or alias.text.startswith("loc("):
            growth[name] = 0
            total += size
        else:
            growth[name] = size
    if growth and total + _growth_between(source, position, len(source.data), growth) > limit:
        largest = speller.aliases[max(growth, key=growth.__getitem__)]
        raise source.error(largest.position, past_the_limit(limit))


def _growth_between(source: Source, start: int, end: int, growth: dict[str, int]) -> int:
    mentions = re.compile(MENTION.pattern.encode()).findall(source.data, start, end)
    return sum(growth.get(name.decode(), 0) for name in mentions)


def mark_aliases(data: bytes) -> bytes:
    if not _may_define_aliases(data):
        return data
    text = data.decode()
    marked = {name: name[0] + RAW_MARK + name[1:] for name in DEFINITION.findall(text) if name}
    return MENTION.sub(lambda match: marked.get(match[1], match[0]), text).encode()


def restore_aliases(generic: bytes, marked: Source) -> bytes:
    if RAW_MARK.encode() not in generic:
        return generic
    speller = Speller(Scanner(marked))
    definitions = {name: speller.aliases[name].text for _, _, name in _definitions(marked, speller)}
    return definitions_for(generic.decode(), definitions).encode() + generic


def _may_define_aliases(data: bytes) -> bool:
    """A pattern that starts with one character is found many times as fast as with a set."""
    return any(sigil in data and re.search(sigil + rb"[\w$-]+\s*=", data) for sigil in (b"#", b"!"))


def _readable_definitions(source: Source, speller: Speller) -> Iterator[tuple[int, int, str]]:
    with suppress(InputError):  # MLIR has the better message.
        yield from _definitions(source, speller)


def _definitions(source: Source, speller: Speller) -> Iterator[tuple[int, int, str]]:
    """Have `speller` read each, and yield its start, its end and its name."""
    data = source.data
    for match in (
        re.finditer(DEFINITION.pattern.encode(), data) if _may_define_aliases(data) else ()
    ):
        if match[1] and match.start() >= speller.scanner.position:
            speller.scanner.position = match.start()
            speller.define_alias()
            yield match.start(), speller.scanner.position, match[1].decode()
