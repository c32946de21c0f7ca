"""Reading and writing files, with failures reported as `InputError`."""

import os
import stat
import sys

from samebytes.errors import InputError

STANDARD_STREAM = "-"


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read_bytes(path: str) -> bytes:
    if path == STANDARD_STREAM:
        return sys.stdin.buffer.read()
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", path) from None


def decode(data: bytes, name: str, first_line: int = 1) -> str:
    """The text of a UTF-8 file, without its byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line, column = first_line + before.count(b"\n"), len(before) - before.rfind(b"\n")
        message = f"not UTF-8 text (byte 0x{error.object[error.start]:02X}); save it as UTF-8"
        raise InputError(message, name, line, column) from None


def write_bytes(path: str, data: bytes) -> None:
    """Give `path` all of `data`, or leave it as it was."""
    try:
        if path == STANDARD_STREAM:
            sys.stdout.flush()
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # /dev/null and pipes must not be replaced.
                device.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "<stdout>" if path == STANDARD_STREAM else path
        raise InputError(f"cannot write: {error.strerror}", name) from None


def _replace(path: str, data: bytes) -> None:
    draft = os.path.join(os.path.dirname(path), f".samebytes-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
