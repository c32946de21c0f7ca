"""Comparing and logging all that a run writes, when nobody has named its outputs."""

import os
from pathlib import Path

from samebytes.check.command import Command, InconclusiveError
from samebytes.check.files.non_outputs import ChangeRecorder, NonOutputObserver
from samebytes.check.files.shared_folders import SharedFolders
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.system.trees import is_folder


class SideEffects(ChangeRecorder):
    """A file is copied before a run first changes it, so it may be an input too."""

    def __init__(self, log: UndoLog, command: Command, shared: SharedFolders | None) -> None:
        super().__init__(log, command)
        self._written: set[Path] = set()
        self._shared = shared

    def creating(self, path: Path) -> None:
        self._announce(path)
        super().creating(path)

    def replacing(self, path: Path) -> None:
        self._announce(path)
        super().replacing(path)

    def writing(self, path: Path, flags: int) -> bool:
        """Other jobs may append to a log meanwhile, so there is no taking an addition back."""
        if path in self._log.made:
            return False
        if path.is_fifo():
            name = self._shown(path)
            raise InconclusiveError(f"{name} is a pipe, which only one run could write")
        if path.exists() and not path.is_file():
            return False
        if flags & os.O_APPEND and not flags & (os.O_TRUNC | os.O_EXCL):
            return True
        if not path.exists():
            if flags & os.O_CREAT:
                self.creating(path)
        elif not flags & os.O_EXCL:
            self._will_change(path)
            self._written.add(path)
        return False

    def files(self) -> dict[str, Path]:
        """Those that the run wrote, by the user's names. Compiled modules are not among them."""
        compared = [
            path for path in sorted(self._written) if NonOutputObserver.concerns(self, path)
        ]
        return {self._shown(path): path for path in compared if path.is_file()}

    def finish_run(self) -> None:
        """Call before the log is rolled back."""
        self._written.clear()
        if self._shared and (folders := set(filter(is_folder, self._log.made))):
            self._log.disown(folders & self._shared.of_others())

    def _will_make(self, path: Path) -> None:
        super()._will_make(path)
        self._written.add(path)

    def _announce(self, path: Path) -> None:
        if self._shared:
            self._shared.add(path)
