"""The undo logs of all of a user's checks, in one place.

A live check holds the lock of its own log. So a new check sees which ones to wait for, because
their outputs overlap its own, and which ones have died.
"""

import fcntl
import os
import secrets
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samebytes.check.files.undo.set_aside import hidden_name
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.system.descendants import mark_descendants
from samebytes.check.system.interrupts import uninterrupted
from samebytes.check.system.trees import remove
from samebytes.errors import InputError

# Not TMPDIR at first, on which two checks may disagree. /var/tmp outlives a restart.
_PLACES = ("/var/tmp", "/tmp")
_POLL_SECONDS = 0.1


@contextmanager
def open_undo_log(
    find_outputs: Callable[[], list[Path]],
    notes: list[str],
    on_wait: Callable[[], None],
    will_run_again: bool = False,
) -> Iterator[UndoLog]:
    """Wait for a turn at the outputs, and close the log at the end. Adds to `notes`.

    Where their links lead is known only once no other check has them moved aside.
    """
    registry = _registry()
    while True:
        with _locked(registry):
            outputs = find_outputs()
            if not _clear_the_way(registry, outputs, notes) and outputs == find_outputs():
                folder = _begin(registry, outputs)
                lock = os.open(folder, os.O_RDONLY)
                fcntl.flock(lock, fcntl.LOCK_EX)
                break
        on_wait()
        time.sleep(_POLL_SECONDS)
    log = UndoLog(folder, will_run_again)
    try:
        mark_descendants(log.mark)
        log.scratch.mkdir(mode=0o700)
        yield log
    finally:
        with uninterrupted():
            try:
                log.close()
            finally:
                notes += log.notes
                os.close(lock)


def undo_dead_checks() -> list[str]:
    notes: list[str] = []
    with _locked(registry := _registry()):
        _clear_the_way(registry, [], notes)
    return notes


def _clear_the_way(registry: Path, outputs: list[Path], notes: list[str]) -> bool:
    """Undo the checks that have died. True if a live one has any part of `outputs`."""
    is_taken = False
    for folder in sorted(registry.iterdir()):
        with suppress(FileNotFoundError), _locked(folder, wait=False) as is_dead:
            if is_dead and not UndoLog.is_in(folder):
                remove(folder)
                continue
            log = UndoLog(folder)
            overlaps = any(
                path.is_relative_to(other) or other.is_relative_to(path)
                for path in outputs
                for other in log.outputs
            )
            if not is_dead:
                is_taken |= overlaps
                continue
            try:
                with uninterrupted():
                    log.close_after_crash()
            except (InputError, OSError):
                if overlaps:
                    raise
            notes += log.notes
    return is_taken


def _begin(registry: Path, outputs: list[Path]) -> Path:
    for path in outputs:
        if os.path.lexists(hidden_name(path)):
            message = f"a check by another user or machine put {path.name} here; move it back"
            raise InputError(message, str(hidden_name(path)))
    folder = Path(tempfile.mkdtemp(dir=registry))
    # LD_PRELOAD cannot hold a path with a space or a colon.
    place = next(each for each in (tempfile.gettempdir(), *_PLACES) if not {*" :"} & {*each})
    mark = 1 << 48 | secrets.randbits(48)
    UndoLog.create(folder, outputs, Path(place, f"samebytes-{mark:x}"), mark)
    return folder


def _registry() -> Path:
    """A log names files to delete, so nobody else may be able to write one."""
    for place in (*_PLACES, tempfile.gettempdir()):
        registry = Path(place, f"samebytes-journals-{os.getuid()}")
        with suppress(OSError):
            registry.mkdir(mode=0o700, exist_ok=True)
            status = registry.lstat()
            is_private = status.st_uid == os.getuid() and status.st_mode & 0o077 == 0
            if is_private and stat.S_ISDIR(status.st_mode) and os.access(registry, os.W_OK):
                return registry
    raise InputError("cannot make a private folder here", tempfile.gettempdir())


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """False if another holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)
