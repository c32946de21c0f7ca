"""Checking every call of a program within a test suite or a build, which itself runs once.

The suite has native/tap.c preloaded. A call waits there while we check it and take back what the
runs wrote. Then it goes on as it would have.
"""

import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

from samebytes.check.causes.catalogue import factors_named
from samebytes.check.command import Argument, Command, InconclusiveError, Options, portable
from samebytes.check.files.undo.registry import open_undo_log
from samebytes.check.files.undo.spare_names import SPARE_NAME
from samebytes.check.files.watch import seccomp
from samebytes.check.investigation import check_with, folder_to_keep_in
from samebytes.check.report.check_report import DIFFERS, INCONCLUSIVE, CheckReport
from samebytes.check.runs.runner import Progress
from samebytes.check.runs.shim import link_library, prepend
from samebytes.check.runs.worker import CancelledError, in_worker, silently
from samebytes.check.suite import calls
from samebytes.check.suite.suite_report import CheckedCall, SuiteReport, read_known
from samebytes.check.system.descendants import end_of, orphans_killed
from samebytes.check.system.interrupts import uninterrupted
from samebytes.check.system.terminal import printable
from samebytes.errors import InputError

_PROGRESS_SECONDS = 10
_GRACE_SECONDS = 3  # For `make` to delete what it has half made.
_CREDENTIALS = struct.Struct("iII")


def check_each(
    programs: Argument | Sequence[Argument],
    suite: Command | Sequence[Argument],
    *,
    locate: bool = True,
    progress: Progress = silently,
    runs: int | None = None,
    hold: Iterable[str] = (),
    keep: Argument | None = None,
    known: Argument | None = None,
    stdout: int | None = None,
) -> SuiteReport:
    """Run `suite`, and check each call of `programs` in it, which are names or files.

    The suite's `masks`, `ignore_stderr` and `timeout` apply to each call. It prints to the
    descriptor `stdout`, or else to ours. `known` is the JSON of an earlier report.
    """
    suite = portable(suite)
    if suite.outputs:
        raise InputError("within a suite, every file that a call writes is compared; name none")
    names = [programs] if isinstance(programs, str | os.PathLike) else programs
    options = Options(
        locate, runs, factors_named(hold), keep=folder_to_keep_in(keep), is_in_suite=True
    )
    accepted = [] if known is None else read_known(known)
    job = partial(_sweep, [os.fspath(each) for each in names], options)
    return replace(in_worker(job, suite, progress, stdout=stdout), known=accepted)


def _sweep(
    programs: list[str], options: Options, suite: Command, progress: Progress, notes: list[str]
) -> SuiteReport:
    if not seccomp.is_available():
        raise InputError(
            "checking a suite needs Linux 5.9, and leave to use seccomp's notifications"
        )
    with open_undo_log(list, notes, lambda: None) as log, orphans_killed():
        server = _Server(log.scratch, suite, options, progress)
        _list_programs(log.scratch, programs, suite)
        with _started(suite, server.tap) as process:
            try:
                server.serve(process.pid)
            finally:
                with uninterrupted():
                    server.cancel()
                    _interrupt(process)
    checked = sorted(server.calls, key=CheckedCall.order)
    # The report shows no other note of a call without a finding.
    notes += [note for call in checked for note in call.report.notes if SPARE_NAME.search(note)]
    return SuiteReport(programs, checked, process.returncode, notes)


def _list_programs(folder: Path, programs: list[str], suite: Command) -> None:
    """As native/tap.c looks them up. A name also stands for the file that it finds on PATH."""
    for program in programs:
        if os.sep in program:
            file: str | None = os.path.join(suite.cwd, program)
        else:
            (folder / f"name-{program}").touch()
            file = shutil.which(program, path=suite.environment.get("PATH"))
        if file and os.path.exists(file):  # Or else the suite may yet build it.
            status = os.stat(file)
            (folder / f"file-{status.st_dev}-{status.st_ino}").touch()
        elif file:
            (folder / f"name-{os.path.basename(file)}").touch()


@contextmanager
def _started(suite: Command, tap: Path) -> Iterator[subprocess.Popen[bytes]]:
    environment = dict(suite.environment)
    prepend(environment, "LD_PRELOAD", tap)
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0")  # Or any preload is fatal.
    spool = tap.with_name("stdin")
    spool.write_bytes(suite.stdin if isinstance(suite.stdin, bytes) else b"")
    try:
        with spool.open("rb") as given:
            process = subprocess.Popen(
                suite.words,
                stdin=given if isinstance(suite.stdin, bytes) else suite.stdin,
                cwd=suite.cwd,
                env=environment,
                start_new_session=True,
            )
    except OSError as error:
        raise InputError(f"cannot start '{suite.words[0]}': {error.strerror}") from None
    yield process


def _interrupt(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)


class _Server:
    """A thread for each waiting call, so the suite's own number of jobs holds."""

    def __init__(self, folder: Path, suite: Command, options: Options, progress: Progress) -> None:
        self.tap = folder / "tap.so"
        self.calls: list[CheckedCall] = []
        if not link_library("_tap", self.tap):
            raise InputError("checking a suite needs 64-bit Linux with glibc")
        self._shared_folders = folder / "shared-folders"
        self._shared_folders.mkdir()
        self._suite = suite
        self._options = options
        self._progress = progress
        self._lock = threading.Lock()
        self._lines: dict[threading.Thread, socket.socket] = {}
        self._begun = self._ended = 0
        self._is_cancelled = False
        self._last_word = time.monotonic()
        self._failures: list[Exception] = []
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        home = os.open(folder, os.O_PATH)
        self._listener.bind(f"/proc/self/fd/{home}/socket")
        self._listener.listen(socket.SOMAXCONN)
        os.close(home)

    def serve(self, suite: int) -> None:
        """Until the process `suite` ends."""
        with end_of(suite) as end:
            while end.fileno() not in wait([end.fileno(), self._listener]):
                line = self._listener.accept()[0]
                thread = threading.Thread(target=self._attend, args=[line, suite], daemon=True)
                with self._lock:
                    self._lines[thread] = line
                thread.start()
                if self._failures:
                    break
        if self._failures:
            raise self._failures[0]

    def cancel(self) -> None:
        """Each check puts its files back. Its call goes on waiting, until the suite is ended."""
        with self._lock:
            self._is_cancelled = True
            threads = [thread for thread in self._lines if thread.ident]
            for line in self._lines.values():
                line.shutdown(socket.SHUT_RD)
        for thread in threads:
            thread.join()

    def _attend(self, line: socket.socket, suite: int) -> None:
        is_taken = False
        try:
            with suppress(CancelledError, FileNotFoundError, ProcessLookupError):  # It was killed.
                is_taken = self._take(line, suite)
        except Exception as error:
            self._failures.append(error)
        with self._lock, suppress(OSError):
            if not self._is_cancelled:
                with self._lines.pop(threading.current_thread()):
                    line.send(bytes([is_taken]))

    def _take(self, line: socket.socket, suite: int) -> bool:
        credentials = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        process, began = _CREDENTIALS.unpack(credentials)[0], time.monotonic()
        program = os.fsdecode(line.recv(1 << 16))
        command = calls.command_of(process, program, self._suite, self.tap)
        if process == suite and command.words[1:] == self._suite.words[1:]:
            return False  # As in `--each python -- python -m pytest`.
        try:
            stdin = calls.input_of(process, command, partial(self._is_idle, line))
            report = self._check(replace(command, stdin=stdin), process, line)
        except (InconclusiveError, InputError, PermissionError) as obstacle:
            report = CheckReport(INCONCLUSIVE, f"inconclusive: {obstacle}")
        self._record(
            CheckedCall(command.words, os.fspath(command.cwd), report, time.monotonic() - began)
        )
        return True

    def _is_idle(self, line: socket.socket) -> bool:
        with suppress(BlockingIOError):
            line.recv(1, socket.MSG_DONTWAIT)
            raise CancelledError
        return self._begun == self._ended

    def _check(self, command: Command, process: int, line: socket.socket) -> CheckReport:
        with self._lock:
            self._begun += 1
            keep = self._options.keep and os.path.join(self._options.keep, f"call-{self._begun}")
        options = replace(
            self._options, keep=keep, shared_folders=str(self._shared_folders / str(process))
        )
        try:
            return check_with(command, options, silently, line.fileno())
        finally:
            with self._lock:
                self._ended += 1

    def _record(self, call: CheckedCall) -> None:
        with self._lock:
            self.calls.append(call)
            is_due = len(self.calls) == 1 or time.monotonic() > self._last_word + _PROGRESS_SECONDS
            if is_due or call.report.verdict == DIFFERS:
                differing = sum(each.report.verdict == DIFFERS for each in self.calls)
                self._last_word = time.monotonic()
                counts = f"calls checked: {len(self.calls):,}, differing: {differing:,}"
                news = f"; {', '.join(call.report.causes)}: {printable(call.line)}"
                self._progress(counts + news * (call.report.verdict == DIFFERS))
