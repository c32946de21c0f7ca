"""Comparing and taking back all that a run writes, when nobody has named its outputs."""

import os
from pathlib import Path

from samebytes.check.command import Command, InconclusiveError
from samebytes.check.files.leftovers import Elsewhere
from samebytes.check.files.outputs import Outputs
from samebytes.check.files.shared_folders import SharedFolders
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.system.trees import is_folder


class SideEffects(Elsewhere):
    """A file is copied before a run first changes it, so it may be an input too."""

    def __init__(
        self, log: UndoLog, command: Command, outputs: Outputs, claims: SharedFolders | None
    ) -> None:
        super().__init__(log, command, outputs)
        self._written: set[Path] = set()
        self._claims = claims

    def concerns(self, path: Path) -> bool:
        """Even compiled modules must leave a folder that the run made, or it could not go."""
        is_in_made = "__pycache__" in path.parts and not self._log.made.isdisjoint(path.parents)
        return super().concerns(path) or (is_in_made and not self._outputs.holds(path))

    def creating(self, path: Path) -> None:
        self._claim(path)
        if not os.path.lexists(path):  # Or the call fails, and the file is somebody else's.
            self._record(path)

    def replacing(self, path: Path) -> None:
        self._claim(path)
        self.removing(path)
        self._record(path)

    def removing(self, path: Path) -> None:
        self._back_up(path, is_leaving=True)

    def altering(self, path: Path) -> None:
        self._back_up(path)

    def writing(self, path: Path, flags: int) -> bool:
        """Other jobs may append to a log meanwhile, so there is no taking an addition back."""
        if path in self._log.made:
            return False
        if path.is_fifo():
            raise InconclusiveError(
                f"{self._shown(path)} is a pipe, which only one run could write"
            )
        if path.exists() and not path.is_file():
            return False
        if flags & os.O_APPEND and not flags & (os.O_TRUNC | os.O_EXCL):
            return True
        if not path.exists():
            if flags & os.O_CREAT:
                self.creating(path)
        elif not flags & os.O_EXCL:
            self._back_up(path)
            self._written.add(path)
        return False

    def files(self) -> dict[str, Path]:
        compared = filter(super().concerns, sorted(self._written))
        return {self._shown(path): path for path in compared if path.is_file()}

    def undo(self) -> None:
        self._written.clear()
        if self._claims and (folders := set(filter(is_folder, self._log.made))):
            self._log.made -= folders & self._claims.of_others()
        self._log.delete_made(keep=self._outputs.holds)
        self._log.backups.restore()

    def _record(self, path: Path) -> None:
        self._log.record(path)
        self._written.add(path)

    def _back_up(self, path: Path, is_leaving: bool = False) -> None:
        if path not in self._log.made:
            self._log.backups.add(path, is_leaving)

    def _claim(self, path: Path) -> None:
        if self._claims:
            self._claims.add(path)
