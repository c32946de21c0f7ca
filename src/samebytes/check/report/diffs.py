"""Showing how two results differ, and saving them."""

import difflib
import os
import re
import shutil
from itertools import groupby, islice
from pathlib import Path

from samebytes.check.runs.result import STATUS, STDERR, STDOUT, Result, differing_parts
from samebytes.check.system.external_tools import companion, output_of
from samebytes.check.system.terminal import LINE_WIDTH, ending, printable
from samebytes.check.system.trees import free_path

_COMPARED_LINES = 500
_PATH = re.compile(rb"(?:/[\w.+@-]{2,}){2,}")

_OBJECT_TOOLS = [
    ["objdump", "-d", "-r"],
    ["llvm-objdump", "-d", "-r"],
    ["cuobjdump", "-sass"],
    ["readelf", "-W", "-s", "-S", "--debug-dump=info,rawline"],
    ["llvm-objdump", "-s"],
    ["objdump", "-s"],
]
# By a file's first bytes. The first tool that shows a difference is used.
_DISASSEMBLERS = {
    b"BC\xc0\xde": [["llvm-dis", "-o", "-"], ["llvm-bcanalyzer", "-dump"]],
    b"\xde\xc0\x17\x0b": [["llvm-dis", "-o", "-"]],
    b"\x03\x02\x23\x07": [["spirv-dis"], ["spirv-dis", "--raw-id"]],
    b"\x7fELF": _OBJECT_TOOLS,
    b"!<ar": [*_OBJECT_TOOLS, ["ar", "tv"]],
}


def short_diff(a: Result, b: Result, most_lines: int, compiler: str) -> list[str]:
    """`compiler` chooses among the releases of a disassembler."""
    lines = []
    for name in differing_parts(a, b):
        if name == STATUS:
            lines.append(f"the first run {ending(a.status)}, and the second {ending(b.status)}")
        elif name in a.parts and name in b.parts:
            lines += _file_diff(name, a.parts[name], b.parts[name], most_lines // 3, compiler)
        else:
            which = "first" if name in a.parts else "second"
            lines.append(f"{name}: only the {which} run wrote it")
        if len(lines) > most_lines:
            lines[most_lines:] = [] if lines[most_lines - 1].endswith("...") else ["..."]
            break
    return [printable(line) for line in lines]


def keep(a: Result, b: Result, stdin: Path, folder: Path) -> list[Path]:
    """Save each result in a new folder within `folder`, and return the two."""
    homes = [free_path(folder / name) for name in ("first", "second")]
    for result, home in zip((a, b), homes, strict=True):
        home.mkdir(parents=True)
        (home / "status").write_text(f"{result.status}\n")
        if stdin.stat().st_size:
            shutil.copyfile(stdin, home / "stdin")
        for name, content in result.parts.items():
            inside = [part for part in Path(name).parts if part not in (os.sep, os.pardir)]
            place = {STDOUT: "stdout", STDERR: "stderr"}.get(name) or Path("files", *inside)
            (home / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, free_path(home / place))
    return homes


def _file_diff(name: str, old: Path, new: Path, longest_change: int, compiler: str) -> list[str]:
    a, b = old.read_bytes(), new.read_bytes()
    if a == b:
        return [f"{name}: executable in only one run"]
    if b"\0" in a and (paths := _path_diff(name, a, b, longest_change)):
        return paths
    for tool, *flags in _DISASSEMBLERS.get(a[:4], []):
        if program := companion(tool, compiler):
            first, second = (_disassembly([program, *flags], each) for each in (old, new))
            if first and second and first != second:
                return _text_diff(f"{name}, through {tool}", first, second, longest_change)
    if b"\0" in a or b"\0" in b:
        offset = _common_prefix(a, b)
        return [f"{name}: binary, {len(a)} and {len(b)} bytes, first differing at byte {offset}"]
    return _text_diff(name, a, b, longest_change)


def _path_diff(name: str, a: bytes, b: bytes, longest_change: int) -> list[str]:
    """A path of another length shifts all that follows it, which would hide it in a disassembly."""
    old, new = [dict.fromkeys(_PATH.findall(each)) for each in (a, b)]
    gone = [f"-{each.decode()}" for each in old if each not in new][:longest_change]
    come = [f"+{each.decode()}" for each in new if each not in old][:longest_change]
    return [f"{name}, in the paths that it holds:", *gone, *come] if gone and come else []


def _disassembly(words: list[str], file: Path) -> bytes:
    return output_of(*words, file.name, cwd=file.parent).replace(file.name, "").encode()


def _text_diff(name: str, a: bytes, b: bytes, longest_change: int) -> list[str]:
    offset = _common_prefix(a, b)
    start = a.rfind(b"\n", 0, offset) + 1
    if offset - start > LINE_WIDTH // 2:  # Show a long line from just before the difference.
        start = offset - LINE_WIDTH // 4
    line_number = a.count(b"\n", 0, start) + 1
    lines = [f"{name}, from line {line_number}:"]
    diff = difflib.unified_diff(_some_lines(a[start:]), _some_lines(b[start:]), n=1, lineterm="")
    for sign, group in groupby(islice(diff, 3, None), key=lambda line: line[0]):
        change = list(group)
        if len(change) > longest_change:
            change[longest_change - 1 :] = [f"{sign}..."]
        lines += ["..."] if sign == "@" else change
    return lines


def _some_lines(data: bytes) -> list[str]:
    lines = data.split(b"\n", _COMPARED_LINES)[:_COMPARED_LINES]
    return [line.decode(errors="replace") for line in lines]


def _common_prefix(a: bytes, b: bytes) -> int:
    length, step = 0, 1 << 20
    while step:
        piece = a[length : length + step]
        if len(piece) == step and piece == b[length : length + step]:
            length += step
        else:
            step //= 2
    return length
