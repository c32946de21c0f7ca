"""Checking every call of a program within a test suite or a build, which itself runs once.

The suite has native/tap.c preloaded. A call waits there while we check it and take back what the
runs wrote. Then it goes on as it would have.
"""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from samebytes.check.causes.catalogue import factors_named
from samebytes.check.command import Argument, Command, Options, portable
from samebytes.check.files.undo.registry import open_undo_log
from samebytes.check.files.undo.spare_names import SPARE_NAME
from samebytes.check.files.watch import seccomp
from samebytes.check.investigation import folder_to_keep_in
from samebytes.check.runs.runner import Progress
from samebytes.check.runs.shim import prepend
from samebytes.check.runs.worker import in_worker, silently
from samebytes.check.suite.call_server import CallServer
from samebytes.check.suite.checked_call import CheckedCall
from samebytes.check.suite.known_findings import read_known
from samebytes.check.suite.suite_report import SuiteReport
from samebytes.check.system.descendants import orphans_killed
from samebytes.check.system.interrupts import uninterrupted
from samebytes.errors import InputError

_GRACE_SECONDS = 3  # For `make` to delete what it has half made.


class SuiteStopped(KeyboardInterrupt):
    """A signal ended a suite. `report` has the calls that were checked by then."""

    def __init__(self, report: SuiteReport) -> None:
        super().__init__(report)
        self.report = report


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
    try:
        report = in_worker(job, suite, progress, stdout=stdout, has_last_words=True)
    except SuiteStopped as stopped:
        raise SuiteStopped(replace(stopped.report, known=accepted)) from None
    return replace(report, known=accepted)


def _sweep(
    programs: list[str], options: Options, suite: Command, progress: Progress, notes: list[str]
) -> SuiteReport:
    if not seccomp.is_available():
        raise InputError(
            "checking a suite needs Linux 5.9, and leave to use seccomp's notifications"
        )
    with open_undo_log(list, notes, lambda: None) as log, orphans_killed():
        server = CallServer(log.scratch, suite, options, progress)
        _list_programs(log.scratch, programs, suite)
        with _started(suite, server.tap) as process:
            was_stopped = False
            try:
                server.serve(process.pid)
            except KeyboardInterrupt:
                was_stopped = True
            finally:
                with uninterrupted():
                    server.cancel()
                    _interrupt(process)
    checked = sorted(server.calls, key=CheckedCall.order)
    # The report shows no other note of a call without a finding.
    notes += [note for call in checked for note in call.report.notes if SPARE_NAME.search(note)]
    if was_stopped:
        told = [*notes, "A signal stopped the suite, so its later calls were not checked."]
        raise SuiteStopped(SuiteReport(programs, checked, -signal.SIGINT, told))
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
