"""Giving every run the same standard input, even from a pipe that nobody ever closes."""

import errno
import os
import select
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from samebytes.errors import InputError

_MOST_BYTES = 1 << 30
_BLOCK_BYTES = 1 << 16
_PATIENCE_SECONDS = 0.2


class StandardInput:
    """Copies `source` to the file `spool` as it arrives."""

    def __init__(self, source: bytes | BinaryIO, spool: Path) -> None:
        self.spool = spool
        self._arrival = threading.Condition()
        self._failure: BaseException | None = None
        self._ended = isinstance(source, bytes)
        self.size = spool.write_bytes(source if isinstance(source, bytes) else b"")
        if not isinstance(source, bytes):
            copier = threading.Thread(target=self._copy, args=[source.fileno()], daemon=True)
            copier.start()
            copier.join(_PATIENCE_SECONDS)

    def open(self) -> int:
        """A descriptor for one run: the file once all has arrived, and until then a pipe."""
        self.require_whole()
        if self._ended:
            return os.open(self.spool, os.O_RDONLY)
        readable, writable = os.pipe()
        threading.Thread(target=self._feed, args=[writable], daemon=True).start()
        return readable

    def require_whole(self) -> None:
        """A run on a part of its input proves nothing."""
        if self._failure:
            raise self._failure
        if self.size > _MOST_BYTES:
            raise InputError("standard input is over 1 GiB, which is the limit")

    def _copy(self, source: int) -> None:
        try:
            with self.spool.open("ab") as spool:
                while self.size <= _MOST_BYTES and (block := _read(source)):
                    spool.write(block)
                    spool.flush()
                    with self._arrival:
                        self.size += len(block)
                        self._arrival.notify_all()
        except (InputError, MemoryError, OSError) as error:
            self._failure = error
        with self._arrival:
            self._ended = True
            self._arrival.notify_all()

    def _feed(self, writable: int) -> None:
        with suppress(OSError), open(writable, "wb") as pipe, self.spool.open("rb") as spool:
            while True:
                with self._arrival:
                    self._arrival.wait_for(lambda: self._ended or spool.tell() < self.size)
                if not (block := spool.read(_BLOCK_BYTES)):
                    return
                pipe.write(block)
                pipe.flush()


def _read(source: int) -> bytes:
    while True:
        try:
            return os.read(source, _BLOCK_BYTES)
        except BlockingIOError:
            select.select([source], [], [])
        except OSError as error:
            if error.errno == errno.EBADF:  # As nohup leaves it.
                return b""
            raise InputError(f"cannot read: {error.strerror}", "<stdin>") from None
