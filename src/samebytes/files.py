"""Reading and writing files, with failures reported as `InputError`."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import BinaryIO, TextIO

STANDARD_STREAM = "-"

_PIECE = 1 << 20


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_STREAM else path


def read_bytes(path: str) -> bytes:
    try:
        if path == STANDARD_STREAM:
            return _bytes_of(sys.stdin).read()
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", display_name(path)) from None


def checked_utf8(data: bytes, name: str, first_line: int) -> bytes:
    """As `decode`, for those who go on with bytes."""
    return data if data.isascii() else decode(data, name, first_line).encode()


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
    write_pieces(path, [data])


def write_text(path: str, text: str) -> None:
    """UTF-8, a piece at a time so that a long text is not held twice. A file's name keeps the bytes
    that it had."""
    starts = range(0, max(1, len(text)), _PIECE)
    write_pieces(path, (text[n : n + _PIECE].encode(errors="surrogateescape") for n in starts))


def write_pieces(path: str, pieces: Iterable[bytes | memoryview]) -> None:
    """Give `path` all of them, or leave it as it was."""
    try:
        if path == STANDARD_STREAM:
            for piece in pieces:
                write_stream(sys.stdout, piece)
        elif _is_stream(path):
            with open(path, "ab") as device:
                device.writelines(pieces)
        else:
            _replace(os.path.realpath(path), pieces)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "<stdout>" if path == STANDARD_STREAM else path
        raise InputError(f"cannot write: {error.strerror}", name) from None


def write_stream(stream: "TextIO | None", data: bytes | memoryview) -> None:
    """Write all of `data` now, or raise `OSError`. An unbuffered stream may take only a part."""
    output, rest = _bytes_of(stream), memoryview(data)
    while rest:
        if not (count := output.write(rest)):
            raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        rest = rest[count:]
    output.flush()


def _bytes_of(stream: "TextIO | None") -> "BinaryIO":
    if stream is None:
        raise OSError(errno.EBADF, "the stream is closed")
    if stream.writable():
        stream.flush()
    return stream.buffer


def _is_stream(path: str) -> bool:
    """A device or a pipe must not be replaced, and nor must the file behind /dev/stdout."""
    names_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return names_descriptor or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A signal that ends the process would leave the draft behind."""
    import signal

    if sys.platform == "win32":
        yield
        return
    ending = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ending)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@_signals_deferred()
def _replace(path: str, pieces: Iterable[bytes | memoryview]) -> None:
    draft = os.path.join(os.path.dirname(path), f".samebytes-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            file.writelines(pieces)
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
