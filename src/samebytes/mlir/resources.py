"""The `{-# dialect_resources: {builtin: {name: "0x..."}} #-}` section of a file."""

import re
from collections.abc import Iterator
from itertools import groupby

from samebytes.hints import TypeAlias
from samebytes.ir.large_constants import LargeConstants
from samebytes.ir.source import Source
from samebytes.mlir.scanner import Scanner, is_word_character
from samebytes.mlir.spelling import unquoted

Resources: TypeAlias = dict[tuple[str, str, str], str]


def read_resources(scanner: Scanner, resources: Resources, constants: LargeConstants) -> None:
    """Read from after `{-#` to after `#-}`."""
    for section in _keys(scanner, b"#-}"):
        scanner.expect(ord("{"))
        for group in _keys(scanner, b"}"):
            scanner.expect(ord("{"))
            for name in _keys(scanner, b"}"):
                is_data = section == "dialect_resources" and scanner.peek() == ord('"')
                text = scanner.string_of_data(constants) if is_data else _word_or_string(scanner)
                resources[section, group, name] = text


def resources_in(source: Source, constants: LargeConstants) -> Resources:
    """The resources of a file in any syntax."""
    resources: Resources = {}
    if b"{-#" in source.data:
        scanner = Scanner(source)
        for match in re.finditer(rb'"(?:[^"\\\n]++|\\.)*+"|//[^\n\r]*+|\{-#', source.data):
            if match[0] == b"{-#":
                scanner.position = match.end()
                read_resources(scanner, resources, constants)
    return resources


def _keys(scanner: Scanner, closer: bytes) -> Iterator[str]:
    first = True
    while not scanner.accept_token(closer):
        if not first:
            scanner.expect(ord(","))
        first = False
        key = unquoted(_word_or_string(scanner))
        scanner.expect(ord(":"))
        yield key


def _word_or_string(scanner: Scanner) -> str:
    code = scanner.peek()
    if code == ord('"'):
        return scanner.string()
    if not is_word_character(code):
        raise scanner.expected("a name or a string")
    return scanner.word()


def resources_text(resources: Resources) -> str:
    if not resources:
        return ""
    sections = []
    for section, in_section in groupby(sorted(resources), key=lambda key: key[0]):
        groups = []
        for group, keys in groupby(in_section, key=lambda key: key[1]):
            entries = ",\n".join([f"      {key[2]}: {resources[key]}" for key in keys])
            groups.append(f"    {group}: {{\n{entries}\n    }}")
        sections.append(f"  {section}: {{\n" + ",\n".join(groups) + "\n  }")
    return "\n{-#\n" + ",\n".join(sections) + "\n#-}\n"
