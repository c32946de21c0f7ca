"""The lines of Python in an op's location."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from samebytes.ir import syntax

_STRING = r'"(?:[^"\\]|\\.)*"'
_PART = re.compile(rf"({_STRING}):(\d+):(\d+)|{_STRING}|(#[\w.$-]+)")
_NAME = re.compile(rf"loc\(({_STRING})[()]")


class Frame(NamedTuple):
    file: str
    line: int
    column: int


def frames_of(location: str, aliases: Mapping[str, str]) -> tuple[Frame, ...]:
    """The callee's comes before its caller's."""
    frames: list[Frame] = []
    for file, line, column, alias in _PART.findall(location):
        if file:
            frames.append(
                Frame(syntax.unquoted_bytes(file).decode(errors="replace"), int(line), int(column))
            )
        elif alias.startswith("#loc"):
            frames += frames_of(aliases.get(alias, ""), aliases)
    return tuple(frames)


def name_in(location: str, aliases: Mapping[str, str]) -> str:
    match = _NAME.match(aliases.get(location[len("loc(") : -1], location))
    return syntax.unquoted_bytes(match[1]).decode(errors="replace") if match else ""


def numbered(number: int) -> str:
    """A location by which an op can be found again, after Triton's passes."""
    return f'loc("op":{number}:0)'
