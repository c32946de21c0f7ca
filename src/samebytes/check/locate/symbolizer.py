"""Turning the frames that the shim logged into names, as far as the binaries allow."""

import os
import re

from samebytes.check.system.external_tools import output_of

_MOST_FRAMES = 10
_LONGEST_NAME = 160
_SECTION_NAMES_BYTES = 1 << 16  # They are the last thing in an ELF file but the section headers.

_UNINTERESTING = re.compile(r"operator new|_start\b|__libc_start|.* \(libc\.so")


def symbolize(frames: list[list[str]]) -> tuple[str, ...]:
    """Each frame is a binary, an address in it, and the symbol that it exports there, if any."""
    described = [_describe(*frame) for frame in frames if len(frame) == 3]
    interesting = [frame for frame in described if not _UNINTERESTING.match(frame)]
    return tuple((interesting or described)[:_MOST_FRAMES])


def _describe(binary: str, address: str, symbol: str) -> str:
    place = f"{os.path.basename(binary)}+{address}"
    # Without a symbol table, addr2line names the nearest export, which is another function.
    if _has_symbol_table(binary):
        function, _, line = output_of("addr2line", "-f", "-e", binary, address).partition("\n")
        symbol = symbol or function.strip("?")
        if source := re.match(r"[^?].*:[1-9]\d*", line):
            place = source[0]
    name = (output_of("c++filt", "--no-params", symbol) or symbol) if symbol else "?"
    return f"{name[:_LONGEST_NAME]} ({place})"


def _has_symbol_table(binary: str) -> bool:
    try:
        with open(binary, "rb") as file:
            file.seek(max(0, os.path.getsize(binary) - _SECTION_NAMES_BYTES))
            return b"\0.symtab\0" in file.read()
    except OSError:
        return False
