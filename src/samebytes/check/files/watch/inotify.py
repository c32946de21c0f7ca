"""Linux's reports of what any process does to a file, or to the files in a folder."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from samebytes.errors import InputError

# From linux/inotify.h.
ACCESS, MODIFY, CLOSE_WRITE, CLOSE_NOWRITE, OPEN = 0x1, 0x2, 0x8, 0x10, 0x20
MOVED_TO, CREATE, OVERFLOW, ONE_SHOT = 0x80, 0x100, 0x4000, 0x80000000
_HEADER = struct.Struct("iIII")
_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class Event:
    """`name` is that of a file within the watched folder."""

    watch: int
    kind: int
    name: str


class Inotify:
    """A user may have only so many, so this takes none until its first watch."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._queue = -1

    def watch(self, path: Path, kinds: int) -> int | None:
        """One file has one number, whatever its name. None if it is gone or cannot be read."""
        if self._queue < 0:
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue >= 0:
            mask = ctypes.c_uint32(kinds)
            watch: int = self._libc.inotify_add_watch(self._queue, os.fsencode(path), mask)
            if watch >= 0:
                return watch
            if ctypes.get_errno() not in (errno.ENOSPC, errno.ENOMEM):
                return None
        message = "cannot see who else writes here: raise the limits in /proc/sys/fs/inotify"
        raise InputError(message, str(path))

    def events(self) -> Iterator[Event]:
        """Those since the last call."""
        with suppress(BlockingIOError):
            while self._queue >= 0:
                data, start = os.read(self._queue, _BUFFER_BYTES), 0
                while start < len(data):
                    watch, kind, _, length = _HEADER.unpack_from(data, start)
                    start += _HEADER.size + length
                    name = data[start - length : start].rstrip(b"\0")
                    yield Event(watch, kind, os.fsdecode(name))

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
            self._queue = -1
