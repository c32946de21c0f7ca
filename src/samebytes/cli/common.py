"""What the commands share."""

import gc
import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from functools import partial

from samebytes import files
from samebytes.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from samebytes.program import Reader

BAD_INPUT = 2

_status: list[str] = []  # What `show_status` has on the terminal.


class Parser(ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str = "") -> None:
        super().__init__(
            prog=f"samebytes {command}".strip(),
            description=description,
            epilog=epilog,
            formatter_class=partial(RawDescriptionHelpFormatter, width=100),
            allow_abbrev=False,
        )

    def print_help(self, file: object = None) -> None:
        emit(self.format_help())  # argparse would ignore a failure to write.

    def add_workgroup_size(self, help: str) -> None:
        self.add_argument("--workgroup-size", metavar="X[,Y[,Z]]", type=workgroup_size, help=help)

    def add_any_order(self, help: str) -> None:
        self.add_argument("--any-order", action="store_true", help=help)

    def add_jobs(self) -> None:
        help = "files at once; by default as many as there are cores"
        self.add_argument("-j", "--jobs", metavar="N", type=_count, help=help)

    def add_reader_options(self) -> None:
        self.add_argument(
            "--mlir-opt",
            metavar="TOOL",
            help="convert custom syntax and bytecode with this mlir-opt, not the built-in MLIR",
        )
        self.add_argument(
            "--facts",
            metavar="TOML",
            action="append",
            default=[],
            help="facts about your own ops; may be repeated",
        )


def reader_for(options: Namespace, locations: bool = False, strip_debug: bool = False) -> "Reader":
    from samebytes.program import Reader  # `check` does without.

    return Reader(
        mlir_opt=options.mlir_opt, facts=options.facts, locations=locations, strip_debug=strip_debug
    )


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", text):
        raise ArgumentTypeError(f"'{text}' is not a number from 1 to 9999")
    return int(text)


def workgroup_size(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d{0,8}([,x][1-9]\d{0,8}){0,2}", text):
        raise ArgumentTypeError(f"'{text}' is not a size like 64 or 16,16")
    return [*map(int, re.split("[,x]", text)), 1, 1][:3]


class Named(os.PathLike[str]):
    """A file as the user named it. `pathlib` would tidy the name, and is slow to import."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __fspath__(self) -> str:
        return self._path


def free_last_program() -> None:
    """The collector is off, so all that the last program left is in the youngest generation."""
    gc.collect(0)


def emit(result: str | bytes | list[bytes | memoryview], path: str = files.STANDARD_STREAM) -> None:
    """Text is UTF-8 with `\\n`, whatever the locale."""
    if path == files.STANDARD_STREAM:
        show_status("")
    if isinstance(result, str):
        files.write_text(path, result)
    else:
        files.write_pieces(path, [result] if isinstance(result, bytes) else result)


def emit_binary(data: bytes, path: str) -> None:
    check_binary_output(path)
    emit(data, path)


def check_binary_output(path: str) -> None:
    if path == files.STANDARD_STREAM and sys.stdout and sys.stdout.isatty():
        raise InputError("SPIR-V is binary; name a file with -o, or ask for text with --generic")


def show_status(text: str) -> None:
    """On a terminal, one line that is rewritten. Any other output first takes it away."""
    if (text or _status) and sys.stderr and sys.stderr.isatty():
        files.write_stream(sys.stderr, f"\r\x1b[K{text}".encode(errors="backslashreplace"))
        _status[:] = [text] if text else []


def report(text: str) -> None:
    show_status("")
    files.write_stream(sys.stderr, f"{text}\n".encode(errors="backslashreplace"))
