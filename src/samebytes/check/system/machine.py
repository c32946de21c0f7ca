"""Telling a run that the machine let down from one whose result means something."""

import ctypes
import errno
import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

from samebytes.errors import InputError

_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE)
_HEADROOM_BYTES = 1 << 16
_FALLOC_FL_KEEP_SIZE = 1
_NO_MEMORY = re.compile(r"out of memory|cannot allocate|bad_alloc|memoryerror|memory exhausted")


def is_shortage(error: OSError) -> bool:
    return error.errno in _SHORTAGES


def processors() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def children_that_fit() -> int:
    """How many processes as large as our largest so far take half of the memory that is free."""
    free = []
    with suppress(OSError, IndexError):
        free.append(1024 * int(Path("/proc/meminfo").read_text().split("Available:")[1].split()[0]))
    with suppress(OSError, ValueError):  # A container's limit.
        free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    largest = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return min(free, default=0) // 2 // max(1, largest)


def memory_kills() -> int:
    """How many processes the kernel has killed for want of memory."""
    with suppress(OSError):
        if match := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(match[1])
    return 0


def reserve_room(stream: int) -> None:
    """So that a command which fills the disk can still say so."""
    if sys.platform == "linux":
        span = ctypes.c_int64(0), ctypes.c_int64(_HEADROOM_BYTES)
        ctypes.CDLL(None).fallocate(stream, _FALLOC_FL_KEEP_SIZE, *span)


def require_room(stream: Path) -> None:
    """A command may not notice that its output was cut short. Then the file cannot grow now."""
    with stream.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        room = memoryview(bytes(_HEADROOM_BYTES))
        while room:
            room = room[file.write(room) :]
        file.truncate(size)


def require_sound_failure(stderr: Path, memory_kills_before: int) -> None:
    """A command that ran out of room may have cleaned up since, and left only its message."""
    if memory_kills() > memory_kills_before:
        raise InputError("out of memory: the kernel killed a process during a run")
    with stderr.open("rb") as file:
        file.seek(max(0, stderr.stat().st_size - _HEADROOM_BYTES))
        said = file.read().decode(errors="replace").lower()
    for reason in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
        if reason.lower() in said:
            raise InputError(f"the command could not write its files: {reason}")
    limits = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    if any(limit != resource.RLIM_INFINITY for limit in limits) and _NO_MEMORY.search(said):
        raise InputError("the command ran out of memory, which ulimit restricts")
