"""Seeing which names a command creates, writes and removes, to tell its files from anybody else's.

A seccomp filter stops each such system call until we have looked at it. Unlike the shim, that
reaches plain runs and static binaries, and moves nothing in the command's memory.
"""

import ctypes
import errno
import fcntl
import os
import platform
import re
import select
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from samebytes.check.files.watch.observer import Observer
from samebytes.check.system.descendants import end_of
from samebytes.check.system.trees import entries


@dataclass(frozen=True)
class _SystemCall:
    """Fields number its arguments. With `at`, a folder's descriptor comes before each path."""

    numbers: tuple[int | None, int | None]  # In the order of _MACHINES.
    at: bool = False
    creates: int | None = None
    removes: int | None = None
    alters: int | None = None
    opens: bool = False  # It follows a link at the end of the path.
    flags: int | None = None


_SYSTEM_CALLS = {
    "open": _SystemCall((2, None), creates=0, opens=True, flags=1),
    "openat": _SystemCall((257, 56), at=True, creates=1, opens=True, flags=2),
    "openat2": _SystemCall((437, 437), at=True, creates=1, opens=True),
    "creat": _SystemCall((85, None), creates=0, opens=True),
    "truncate": _SystemCall((76, 45), creates=0, opens=True),
    "mkdir": _SystemCall((83, None), creates=0),
    "mkdirat": _SystemCall((258, 34), at=True, creates=1),
    "mknod": _SystemCall((133, None), creates=0),
    "mknodat": _SystemCall((259, 33), at=True, creates=1),
    "link": _SystemCall((86, None), alters=0, creates=1),
    "linkat": _SystemCall((265, 37), at=True, alters=1, creates=3),
    "symlink": _SystemCall((88, None), creates=1),
    "symlinkat": _SystemCall((266, 36), at=True, creates=2),
    "rename": _SystemCall((82, None), removes=0, creates=1),
    "renameat": _SystemCall((264, 38), at=True, removes=1, creates=3),
    "renameat2": _SystemCall((316, 276), at=True, removes=1, creates=3),
    "rmdir": _SystemCall((84, None), removes=0),
    "unlink": _SystemCall((87, None), removes=0),
    "unlinkat": _SystemCall((263, 35), at=True, removes=1),
    "chmod": _SystemCall((90, None), alters=0, opens=True),
    "fchmodat": _SystemCall((268, 53), at=True, alters=1, opens=True),
    "fchmodat2": _SystemCall((452, 452), at=True, alters=1, opens=True),
}

_IMPLIED_FLAGS = {"creat": os.O_CREAT | os.O_WRONLY | os.O_TRUNC, "truncate": os.O_WRONLY}
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}

# Each with its AUDIT_ARCH, and the number of the seccomp call.
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
_FIRST_KERNEL = (5, 5)  # That lets a call go on.

# From linux/filter.h, linux/seccomp.h, linux/prctl.h and fcntl.h.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1, 4, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _CONTINUE = 0xC0502100, 0xC0182101, 0x40182103, 1
_ADDITION = struct.Struct("QIIII")
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_PR_SET_NO_NEW_PRIVS = 38
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_PATH_MAX = 4096

_WRITING = os.O_CREAT | os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_TICK_MILLISECONDS = 20


def is_available() -> bool:
    with ThreadPoolExecutor(1) as thread:  # A filter stays with its thread for good.
        listener = thread.submit(listen).result()
    if listener is None:
        return False
    os.close(listener)
    return True


def listen(sees_reading: bool = False) -> int | None:
    """Filter this thread and its future children. None where the system does not let us."""
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if sys.platform != "linux" or platform.machine() not in _MACHINES or kernel < _FIRST_KERNEL:
        return None
    machine, seccomp = _MACHINES[platform.machine()]
    instructions = _filter(machine, sees_reading)
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    for newer_flags in (_WAIT_KILLABLE, 0):
        arguments = seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _SPEC_ALLOW | newer_flags, program
        listener: int = libc.syscall(*arguments)
        if listener < 0 and ctypes.get_errno() == errno.EACCES:
            libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
            listener = libc.syscall(*arguments)
        if listener >= 0:
            return listener
    return None


def watch(listeners: list[int], process: int, timeout: float, *observers: Observer) -> None:
    """Answer `listeners` until `process` ends, or for `timeout` seconds."""
    deadline = time.monotonic() + timeout
    names = _names()
    with end_of(process) as end:
        events = select.poll()
        for listener in listeners:
            events.register(listener, select.POLLIN)
        events.register(end, select.POLLIN)
        while time.monotonic() < deadline:
            ready = dict(events.poll(_TICK_MILLISECONDS))
            for observer in observers:
                observer.tick()
            if end.fileno() in ready:
                return
            for listener, kinds in ready.items():
                if kinds & select.POLLIN:
                    _answer(listener, names, observers)
                elif kinds & select.POLLHUP:  # All of its processes have ended.
                    events.unregister(listener)


def _names() -> dict[int, str]:
    column = list(_MACHINES).index(platform.machine())
    numbers = {name: call.numbers[column] for name, call in _SYSTEM_CALLS.items()}
    return {number: name for name, number in numbers.items() if number is not None}


def _filter(machine: int, sees_reading: bool) -> list[bytes]:
    """Classic BPF. A test is followed by how many instructions to skip if true, and if false."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    program = [(_LOAD, 0, 0, _MACHINE_AT), (_IF_EQUAL, 1, 0, machine), allow]
    program.append((_LOAD, 0, 0, _NUMBER_AT))
    for number, name in _names().items():
        body = [notify]
        if (flags := _SYSTEM_CALLS[name].flags) is not None and not sees_reading:
            load = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * flags)
            body = [load, (_IF_ANY_BIT, 0, 1, _WRITING), notify, allow]
        program += [(_IF_EQUAL, 0, len(body), number), *body]
    return [struct.pack("HBBI", *instruction) for instruction in [*program, allow]]


def _answer(listener: int, names: dict[int, str], observers: tuple[Observer, ...]) -> None:
    request = bytearray(_REQUEST.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, request)
    except (FileNotFoundError, InterruptedError):  # A signal got to the caller, or to us, first.
        return
    token, thread, _, number, _, _, *arguments = _REQUEST.unpack(request)
    change = _change(thread, names[number], arguments)
    response = _RESPONSE.pack(token, 0, 0, _CONTINUE)
    changes = [change]
    if names[number] == "renameat2" and arguments[4] & _RENAME_EXCHANGE:
        back = _Change(created=change.removed, removed=change.created)
        changes = [replace(change, read=change.created), back]
    diversions = [_tell(observer, each) for each in changes for observer in observers]
    if any(diversions):
        response = _diverted(listener, token, change.flags or 0)
    with suppress(FileNotFoundError):
        fcntl.ioctl(listener, _SEND, response)


@dataclass(frozen=True)
class _Change:
    """With `flags`, `created` is being opened. With `removed` too, that is being renamed."""

    created: Path | None = None
    removed: Path | None = None
    flags: int | None = None
    altered: Path | None = None
    read: Path | None = None


def _tell(observer: Observer, change: _Change) -> bool:
    """True if the observer wants what is written to go nowhere."""
    created, removed = change.created, change.removed
    if change.read and observer.concerns(change.read):
        observer.reading(change.read)
    if change.altered and observer.concerns(change.altered):
        observer.altering(change.altered)
    if removed and created:
        is_concerned = observer.concerns(removed)
        for each in entries(removed):
            if is_concerned or observer.concerns(each):
                observer.reading(each)
                observer.removing(each)
    elif removed and observer.concerns(removed):
        observer.removing(removed)
    if not (created and observer.concerns(created)):
        return False
    if change.flags is not None:
        return observer.writing(created, change.flags)
    if removed:
        for each in entries(removed):
            observer.replacing(created / each.relative_to(removed))
    else:
        observer.creating(created)
    return False


def _diverted(listener: int, token: int, flags: int) -> bytes:
    """The response that gives the caller /dev/null, or before Linux 5.9 an error."""
    with open(os.devnull, "r+b", buffering=0) as nowhere:
        addition = bytearray(_ADDITION.pack(token, 0, nowhere.fileno(), 0, flags & os.O_CLOEXEC))
        try:
            return _RESPONSE.pack(token, fcntl.ioctl(listener, _ADD_DESCRIPTOR, addition), 0, 0)
        except OSError:
            return _RESPONSE.pack(token, 0, -errno.EACCES, 0)


def _change(thread: int, name: str, arguments: list[int]) -> _Change:
    call, process = _SYSTEM_CALLS[name], f"/proc/{thread}"

    def read(index: int, size: int) -> bytes:
        with open(f"{process}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, arguments[index])

    def path(index: int | None) -> Path | None:
        if index is None:
            return None
        text = os.fsdecode(read(index, _PATH_MAX).partition(b"\0")[0])
        text = re.sub(r"^/proc/self/|^/dev/(?=fd/)", f"{process}/", _STREAMS.get(text, text))
        folder = ctypes.c_int(arguments[index - 1]).value if call.at else _AT_FDCWD
        whole = Path(process, "cwd" if folder == _AT_FDCWD else f"fd/{folder}", text)
        if call.opens:
            return Path(os.path.realpath(whole))
        return Path(os.path.realpath(whole.parent), whole.name)

    try:
        flags = _IMPLIED_FLAGS.get(name) if call.flags is None else arguments[call.flags]
        if name == "openat2":
            flags = int.from_bytes(read(2, 8), sys.byteorder)
        if flags is not None and not flags & _WRITING:
            return _Change(read=path(call.creates))
        created, altered = path(call.creates), path(call.alters)
        linked = altered if created else None
        return _Change(created, path(call.removes), flags, altered, read=linked)
    except (OSError, OverflowError):  # The caller has died, or passed a bad pointer.
        return _Change()
