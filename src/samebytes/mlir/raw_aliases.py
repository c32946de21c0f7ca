"""Keeping aliases alive across the bridge.

MLIR holds an attribute of an unregistered dialect as raw text. It prints `#my.layout<#map>` as it
was, but drops the definition of `#map` or gives that name to something else. So aliases cross
under marked names, and those that come back still marked get their definitions again.
"""

import re

from samebytes.ir.source import Source
from samebytes.mlir.aliases import MENTION, definitions_for
from samebytes.mlir.scanner import Scanner
from samebytes.mlir.spelling import Speller

_MARK = "$raw"
_DEFINITION = re.compile(r"[#!][\w$-]+\s*=")


def mark_aliases(text: str) -> str:
    if not _DEFINITION.search(text):
        return text
    defined = {match[1] for match in _definitions(text)}
    return MENTION.sub(lambda match: match[0] + _MARK * (match[1] in defined), text)


def restore_aliases(generic: str, marked: Source) -> str:
    if _MARK not in generic:
        return generic
    speller = Speller(Scanner(marked))
    for match in _definitions(marked.text):
        if match.start() >= speller.scanner.position:
            speller.scanner.position = match.start()
            speller.define_alias()
    definitions = {name: alias.text for name, alias in speller.aliases.items()}
    return definitions_for(generic, definitions) + generic


def _definitions(text: str) -> list[re.Match[str]]:
    mentions = MENTION.finditer(text)
    return [match for match in mentions if match[1] and _DEFINITION.match(text, match.start())]
