"""Checking each call that native/tap.c has stopped, and then letting it go on."""

import os
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

from samebytes.check.command import Command, InconclusiveError, Options
from samebytes.check.investigation import check_with
from samebytes.check.report.check_report import DIFFERS, CheckReport
from samebytes.check.runs.runner import Progress
from samebytes.check.runs.shim import link_library
from samebytes.check.runs.worker import CancelledError, silently
from samebytes.check.suite import waiting_call
from samebytes.check.suite.checked_call import CheckedCall
from samebytes.check.system.descendants import end_of
from samebytes.check.system.terminal import printable
from samebytes.errors import InputError

_PROGRESS_SECONDS = 10
_CREDENTIALS = struct.Struct("iII")


class CallServer:
    """A thread for each waiting call, so the suite's own number of jobs holds."""

    def __init__(self, folder: Path, suite: Command, options: Options, progress: Progress) -> None:
        self.tap = folder / "tap.so"
        self.calls: list[CheckedCall] = []
        if not link_library("_tap", self.tap):
            raise InputError("checking a suite needs 64-bit Linux with glibc")
        self._shared_folders = folder / "shared-folders"
        self._shared_folders.mkdir()
        (earlier_places := folder / "places").mkdir()
        self._suite = suite
        self._options = replace(options, earlier_places=str(earlier_places))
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
        command = waiting_call.command_of(process, program, self._suite, self.tap)
        if process == suite and command.words[1:] == self._suite.words[1:]:
            return False  # As in `--each python -- python -m pytest`.
        try:
            stdin = waiting_call.input_of(process, command, partial(self._is_idle, line))
            report = self._check(replace(command, stdin=stdin), process, line)
        except (InconclusiveError, InputError, PermissionError) as obstacle:
            report = CheckReport.inconclusive(str(obstacle))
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
                news = f"calls checked: {len(self.calls):,}, differing: {differing:,}"
                if call.report.verdict == DIFFERS:
                    news += f"; {', '.join(call.report.causes)}: {printable(call.line)}"
                self._progress(news)
