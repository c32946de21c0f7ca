"""Turning the frames that the shim logged into names, as far as the binaries allow."""

import os
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from samebytes.check.system.external_tools import output_of

_MOST_FRAMES = 10
_LONGEST_NAME = 160
_SECTION_NAMES_BYTES = 1 << 16  # They are the last thing in an ELF file but the section headers.
_DEBUG_FILES = "/usr/lib/debug/.build-id"

_UNINTERESTING = re.compile(r"operator (?:new|delete)|_start\b|__libc_start|.* \(libc\.so")


class Frame(NamedTuple):
    """`symbol` is the one that `binary` exports at that `address`, if any."""

    binary: str
    address: str
    symbol: str


@dataclass(frozen=True)
class Place:
    """`stack` starts with the innermost frame. A line of Python is a stack of one. `stripped` is
    the binary of that frame, if it has no name. `source` is the text of a line of Python."""

    what: str
    stack: tuple[str, ...]
    stripped: str = ""
    source: str = ""

    def __str__(self) -> str:
        return " <- ".join(self.stack)


def frames_in(lines: list[list[str]]) -> list[Frame]:
    return [Frame(*each[1:]) for each in lines if each[0] == "frame" and len(each) == 4]


def place_of(what: str, frames: list[Frame]) -> Place:
    described = [(_describe(frame), frame.binary) for frame in frames]
    shown = [each for each in described if not _UNINTERESTING.match(each[0])] or described
    stack = tuple(text for text, _ in shown[:_MOST_FRAMES])
    return Place(what, stack, shown[0][1] if stack[0].startswith("? ") else "")


def how_to_name(binary: str) -> str:
    """A sentence on where its debug symbols are."""
    path, name = os.path.realpath(binary), os.path.basename(binary)
    if owner := output_of("dpkg", "-S", path).partition(":")[0]:
        return f"The package {owner}-dbgsym would name the functions of {name}."
    if owner := output_of("rpm", "-qf", "--queryformat", "%{NAME}", path):
        return f"The package {owner}-debuginfo would name the functions of {name}."
    return f"{name} is stripped. A build with its symbols would name its functions."


def _describe(frame: Frame) -> str:
    binary, address, symbol = frame
    place = f"{os.path.basename(binary)}+{address}"
    # Without a symbol table, addr2line names the nearest export, which is another function.
    if _has_symbols(binary):
        # Of the functions that were inlined there, the last is the one that holds them.
        lines = output_of("addr2line", "-fi", "-e", binary, address).split("\n")
        function, line = ["", "", *lines][-2:]
        symbol = symbol or function.strip("?")
        if source := re.match(r"[^?].*:[1-9]\d*", line):
            place = source[0]
    name = (output_of("c++filt", "--no-params", symbol) or symbol) if symbol else "?"
    return f"{name[:_LONGEST_NAME]} ({place})"


@cache
def _has_symbols(binary: str) -> bool:
    """In itself, or in the file that its build id leads addr2line to."""
    try:
        with open(binary, "rb") as file:
            file.seek(max(0, os.path.getsize(binary) - _SECTION_NAMES_BYTES))
            if b"\0.symtab\0" in file.read():
                return True
    except OSError:
        return False
    build = re.search(r"Build ID: (\w\w)(\w+)", output_of("readelf", "-n", binary))
    return build is not None and os.path.exists(f"{_DEBUG_FILES}/{build[1]}/{build[2]}.debug")
