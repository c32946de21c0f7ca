"""Noticing a command that uses up its input, as `mv`, `gunzip` and `sed -i` do.

All that is left of the input may then be in an output, a stream or a temporary folder, which a
check deletes, or in a file that the next run replaces. So every run of such a command is undone.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.non_outputs import ChangeRecorder
from samebytes.check.files.undo.undo_log import UndoLog


class Inputs(ChangeRecorder):
    """An input is a file that no run made, and that one reads or moves before changing it.

    To see reading is slow, so after the first run any file counts as read. Until an input is
    `used_up`, each run's changes stay, and what it writes is the command's own from then on.
    """

    def __init__(self, log: UndoLog, command: Command) -> None:
        super().__init__(log, command)
        self.used_up: list[Path] = []
        self.sees_reading = True
        self._read: set[tuple[int, int]] = set()
        self._at_risk: list[Path] = []
        self._new: set[Path] = set()
        self._own: set[Path] = set()
        if not isinstance(command.stdin, bytes):  # The file behind it is read through us.
            self.reading(Path(os.path.realpath(f"/proc/self/fd/{command.stdin.fileno()}")))

    def reading(self, path: Path) -> None:
        if identity := _identity(path):
            self._read.add(identity)

    def writing(self, path: Path, flags: int) -> bool:
        if not os.path.lexists(path):
            if flags & os.O_CREAT:
                self.creating(path)
        elif path.is_file() and not flags & os.O_EXCL:
            if flags & os.O_TRUNC:
                self._will_change(path)
            elif flags & os.O_APPEND and not flags & os.O_RDWR:
                return False
            elif self._is_the_users(path) and not _is_open_for_writing(path):
                self.reading(path)  # What it does not overwrite lives on in the file.
                self._will_change(path)
        return False

    def end_run(self) -> None:
        """Leaves in the log what is to be rolled back, if anything."""
        log = self._log
        if not self.used_up:
            self.used_up = [path for path in self._at_risk if log.has_changed(path)]
        if self.used_up:
            for path in sorted(self._new):
                log.will_make(path)
        else:
            self._own |= self._new | (set(log.saved) - set(self._at_risk))
            self._own = set(filter(os.path.lexists, self._own))  # A free name is anybody's.
            log.accept_changes()
        self.sees_reading = False
        self._at_risk, self._new = [], set()

    def notes(self) -> list[str]:
        if not self.used_up:
            return []
        names = self._listed(self.used_up)
        return [f"The command moves or changes its input: {names}. So each run was undone."]

    def _is_the_users(self, path: Path) -> bool:
        is_made = path in self._new or path in self._log.made
        return not is_made and (bool(self.used_up) or path not in self._own)

    def _will_make(self, path: Path) -> None:
        if self.used_up:
            self._log.will_make(path)
        self._new.add(path)

    def _will_change(self, path: Path, is_leaving: bool = False) -> None:
        if not self._is_the_users(path):
            return
        is_untouched = path not in self._log.saved
        was_read = _identity(path) in self._read or not self.sees_reading
        self._log.will_change(path, is_leaving)
        if was_read and (is_untouched or not self._log.has_changed(path)):
            self._at_risk.append(path)


def _is_open_for_writing(path: Path) -> bool:
    """As a database that is in use. To put that back would undo the work of others."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if link.readlink() == path and link.lstat().st_mode & stat.S_IWUSR:
                        return True
    return False


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for each hard link."""
    with suppress(OSError):
        status = path.lstat()
        return status.st_dev, status.st_ino
    return None
