"""A call of a program within a suite, read from the process that waits for its check."""

import ctypes
import fcntl
import os
import re
import select
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from samebytes.check.command import Command, InconclusiveError

_PIPE_BYTES = 1 << 20  # The most that Linux lets anybody ask for.
_PATIENCE_SECONDS = 10
_POLL_MILLISECONDS = 50
_SPLICE_F_NONBLOCK = 2
_STREAM = r"/dev/std|/(dev|proc/self)/fd/[012]$"
_JOBSERVER = re.compile(r"(?<!\S)(-j\d*|--jobserver-\S+)(?!\S)")


def command_of(process: int, program: str, like: Command, tap: Path) -> Command:
    """`program` is the file that it was started by. It has no input yet, and no `tap`."""
    home = Path(f"/proc/{process}")
    words = _strings(home / "cmdline")
    cwd = os.readlink(home / "cwd")
    is_script = not (home / "exe").samefile(Path(cwd, program)) and program in words
    arguments = words[words.index(program) + 1 if is_script else 1 :]
    if os.sep not in program:
        program = os.path.join(os.curdir, program)
    env = dict(each.split("=", 1) for each in _strings(home / "environ") if "=" in each[1:])
    if others := [each for each in env.pop("LD_PRELOAD", "").split(":") if each != str(tap)]:
        env["LD_PRELOAD"] = ":".join(others)
    for name in ("MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"):
        if "--jobserver-" in env.get(name, ""):  # A run that is killed would keep its tokens.
            env[name] = _JOBSERVER.sub("", env[name])
    return replace(like, arguments=[program, *arguments], stdin=b"", cwd=cwd, env=env)


def input_of(process: int, command: Command, is_waiting_in_vain: Callable[[], bool]) -> bytes:
    """All of its standard input, of which none is used up: the real call may not even read it.

    A pipe's writer may be under check itself, unless `is_waiting_in_vain`.
    """
    for word in command.words[1:]:
        with suppress(OSError, ValueError):
            its_name = re.sub(r"^/dev/(?=fd/)|^/proc/self/", f"/proc/{process}/", word)
            if Path(command.cwd, its_name).is_fifo() and not re.match(_STREAM, word):
                raise InconclusiveError(f"{word} is a pipe, which only one run could read")
    source = Path(f"/proc/{process}/fd/0")
    if not source.exists():
        return b""
    status = source.stat()
    if stat.S_ISREG(status.st_mode):
        position = int(Path(f"/proc/{process}/fdinfo/0").read_text().split()[1])
        with source.open("rb") as file:
            file.seek(position)
            return file.read()
    if not stat.S_ISFIFO(status.st_mode):
        return b""
    with open(os.open(source, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        is_suites_own = os.path.samestat(status, os.fstat(0))
        if not _has_ended(pipe.fileno(), 0):
            if is_suites_own:  # It may never end, and the call most likely just inherited it.
                return b""
            _await_end(pipe.fileno(), is_waiting_in_vain)
        return _peek(pipe.fileno())


def _strings(file: Path) -> list[str]:
    return [os.fsdecode(each) for each in file.read_bytes().split(b"\0")[:-1]]


def _has_ended(pipe: int, milliseconds: int) -> bool:
    events = select.poll()
    events.register(pipe, select.POLLHUP)
    return bool(events.poll(milliseconds))


def _await_end(pipe: int, is_waiting_in_vain: Callable[[], bool]) -> None:
    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _has_ended(pipe, _POLL_MILLISECONDS):
        if not is_waiting_in_vain():
            deadline = time.monotonic() + _PATIENCE_SECONDS
        if time.monotonic() > deadline:
            raise InconclusiveError("its piped input is over 1 MiB, or does not end")


def _peek(pipe: int) -> bytes:
    readable, writable = os.pipe()
    with open(readable, "rb") as copy:
        with open(writable, "wb"):
            size = fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
            fcntl.fcntl(writable, fcntl.F_SETPIPE_SZ, size)
            ctypes.CDLL(None).tee(pipe, writable, ctypes.c_size_t(size), _SPLICE_F_NONBLOCK)
        return copy.read()
