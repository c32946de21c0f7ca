"""Comparing and taking back all that a run writes, when nobody has named its outputs."""

import os
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.journal import Journal
from samebytes.check.leftovers import Elsewhere
from samebytes.check.outputs import Outputs


class SideEffects(Elsewhere):
    """A file is copied before a run first changes it, so it may be an input too."""

    def __init__(self, journal: Journal, command: Command, outputs: Outputs) -> None:
        super().__init__(journal, command, outputs)
        self._written: set[Path] = set()

    def creating(self, path: Path) -> None:
        if not os.path.lexists(path):  # Or the call fails, and the file is somebody else's.
            self._journal.record(path)
            self._written.add(path)

    def replacing(self, path: Path) -> None:
        self.removing(path)
        self._journal.record(path)
        self._written.add(path)

    def removing(self, path: Path) -> None:
        if path not in self._journal.made:
            self._journal.backups.add(path, is_leaving=True)

    def writing(self, path: Path, flags: int) -> bool:
        """Other jobs may append to a log meanwhile, so there is no taking an addition back."""
        if path in self._journal.made or (path.exists() and not path.is_file()):
            return False
        if flags & os.O_APPEND and not flags & (os.O_TRUNC | os.O_EXCL):
            return True
        if not path.exists():
            if flags & os.O_CREAT:
                self.creating(path)
        elif not flags & os.O_EXCL:
            self._journal.backups.add(path)
            self._written.add(path)
        return False

    def files(self) -> dict[str, Path]:
        return {self._shown(path): path for path in sorted(self._written) if path.is_file()}

    def undo(self) -> None:
        self._written.clear()
        self._journal.delete_made(keep=self._outputs.holds)
        self._journal.backups.restore()
