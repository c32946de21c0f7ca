"""Doing a check in a process of its own, which cleans up even if its caller is killed.

The worker unwinds when its connection to the caller closes, for whatever reason. If the worker is
the one that is killed, the caller closes its undo log.
"""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, BinaryIO, TypeVar

from samebytes.check.command import Command
from samebytes.check.files.undo.registry import undo_dead_checks
from samebytes.check.runs.runner import Progress
from samebytes.check.system.interrupts import unwind_once
from samebytes.check.system.terminal import ending
from samebytes.errors import InputError

_Answer = TypeVar("_Answer")

# The list is for notes that the user must see even if the job does not end.
Job = Callable[[Command, Progress, list[str]], _Answer]

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


class CancelledError(Exception):
    """Nobody waits for the answer any longer."""


def silently(_: str) -> None:
    """Progress that nobody watches."""


def in_worker(
    job: Job[_Answer],
    command: Command,
    progress: Progress,
    stdout: int | None = subprocess.DEVNULL,
    cancel: int | None = None,
    has_last_words: bool = False,
) -> _Answer:
    """`job` and its answer must survive pickling, and `command` be `portable`.

    Raises `CancelledError` once the descriptor `cancel` can be read. If the job `has_last_words`,
    an interrupt is passed on to it, and what it then raises comes back.
    """
    source = None if isinstance(command.stdin, bytes) else command.stdin
    order = job, replace(command, stdin=b"") if source else command, source is not None
    connection, worker = _start(source, stdout)
    try:
        with connection:
            with suppress(ConnectionError):
                connection.send(order)
            try:
                answer: _Answer | BaseException | None = _answer(connection, progress, cancel)
            except KeyboardInterrupt:
                worker.terminate()
                last = _answer(connection, progress, cancel) if has_last_words else None
                if not isinstance(last, KeyboardInterrupt):
                    raise
                answer = last
    finally:
        worker.wait()
    if answer is None:
        notes = "".join(f" {note}" for note in undo_dead_checks())
        raise InputError(f"the process that makes the runs {ending(worker.returncode)}.{notes}")
    if isinstance(answer, BaseException):
        raise answer
    return answer


def _start(
    stdin: BinaryIO | None, stdout: int | None
) -> tuple[Connection, subprocess.Popen[bytes]]:
    ours, theirs = Pipe()
    with theirs:  # If a standard stream is closed, this may have its number.
        descriptor = fcntl.fcntl(theirs.fileno(), fcntl.F_DUPFD_CLOEXEC, 3)
    try:
        return ours, subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(descriptor), *map(str, sys.path)],
            stdin=stdin or subprocess.DEVNULL,
            stdout=stdout,
            pass_fds=[descriptor],
            start_new_session=True,  # Out of reach of a signal to the caller's whole group.
        )
    finally:
        os.close(descriptor)


def _answer(connection: Connection, progress: Progress, cancel: int | None) -> Any:
    """None if the worker died."""
    while True:
        if cancel is not None and cancel in wait([connection, cancel]):
            raise CancelledError
        try:
            message = connection.recv()
        except (EOFError, OSError):
            return None
        if not isinstance(message, str):
            return message
        progress(message)


def serve(descriptor: str) -> None:
    """The worker's whole life."""
    connection = Connection(int(descriptor))
    os.set_inheritable(connection.fileno(), False)
    notes: list[str] = []
    try:
        unwind_once()
        job, command, reads_stdin = connection.recv()
        if reads_stdin:
            command = replace(command, stdin=sys.stdin.buffer)
        threading.Thread(target=_unwind_when_closed, args=[connection], daemon=True).start()
        answer = job(command, connection.send, notes)
    except BaseException as error:
        answer = _explained(error)
        with suppress(OSError):
            os.write(2, os.fsencode("".join(f"{note}\n" for note in notes)))
    try:
        connection.send(answer)
    finally:
        os._exit(0)  # Threads may still wait for input.


def _unwind_when_closed(connection: Connection) -> None:
    with suppress(OSError):
        connection.poll(None)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, OSError):  # Only a write has no name, and all of ours are there.
        if error.filename:
            return InputError(error.strerror or str(error), os.fsdecode(error.filename))
        return InputError(f"cannot keep temporary files: {error.strerror}", tempfile.tempdir or "")
    if isinstance(error, MemoryError):
        return InputError("out of memory")
    if isinstance(error, RuntimeError) and "new thread" in str(error):
        return InputError("out of memory or processes: cannot start a thread")
    if not isinstance(error, InputError | KeyboardInterrupt):
        error.add_note("".join(traceback.format_exception(error)))
    return error
