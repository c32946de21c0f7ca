"""Leaving no process behind, not even a daemon that drops its session and its environment."""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from samebytes.check.system.interrupts import uninterrupted

_PR_SET_CHILD_SUBREAPER = 36
_RLIMIT_LOCKS = 10
_PIDFD_OPEN = 434  # On every architecture. conda's Python is built without `os.pidfd_open`.


def end_of(process: int) -> BinaryIO:
    """A file that can be read once the process has ended."""
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_OPEN, process, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(descriptor, "rb", buffering=0)


@contextmanager
def orphans_killed(spared: int | None = None) -> Iterator[None]:
    """Orphans become children of this process, which must have none of its own but `spared`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    try:
        yield
    finally:
        with uninterrupted():
            if _has_children():
                for orphan in _killed("stat", _is_child, spared):
                    with suppress(ChildProcessError):
                        os.waitpid(orphan, 0)


def mark_descendants(mark: int) -> None:
    """So that another process can find them if this one dies. The mark is the limit on file
    locks, which every process inherits, and Linux has not enforced since 2.4."""
    if sys.platform == "linux":
        with suppress(ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def kill_marked(mark: int) -> None:
    line = f"Max file locks {mark} ".encode()
    list(_killed("limits", lambda limits: line in b" ".join(limits.split())))


def _has_children() -> bool:
    if sys.platform != "linux":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_child(status: bytes) -> bool:
    return int(status.rpartition(b")")[2].split()[1]) == os.getpid()


def _killed(
    file: str, is_wanted: Callable[[bytes], bool], spared: int | None = None
) -> Iterator[int]:
    """Kill the other processes whose `file` in /proc is wanted, until no new one appears."""
    seen, count = {os.getpid(), spared}, 0
    while len(seen) > count:
        count = len(seen)
        for path in Path("/proc").glob("[0-9]*"):
            process = int(path.name)
            with suppress(OSError):
                if process not in seen and is_wanted((path / file).read_bytes()):
                    seen.add(process)
                    os.kill(process, signal.SIGKILL)
                    yield process
