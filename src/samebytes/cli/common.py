"""What the commands share."""

import gc
import os
import sys

from samebytes import files
from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from argparse import Namespace

    from samebytes.program import Reader

BAD_INPUT = 2

_status: list[str] = []  # What `show_status` has on the terminal.


def reader_for(
    options: "Namespace", locations: bool = False, strip_debug: bool = False
) -> "Reader":
    from samebytes.program import Reader  # `check` does without.

    return Reader(
        mlir_opt=options.mlir_opt, facts=options.facts, locations=locations, strip_debug=strip_debug
    )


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


def is_same_file(source: str, output: str) -> bool:
    return os.path.isfile(source) and os.path.isfile(output) and os.path.samefile(source, output)


def refuse_to_replace(source: str, *outputs: str | None) -> None:
    """For outputs from which the input could not be made again."""
    for output in filter(None, outputs):
        if is_same_file(source, output):
            raise InputError("this is the input too, which would be lost", output)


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
