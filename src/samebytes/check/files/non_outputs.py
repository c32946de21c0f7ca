"""What the observers of the files outside the outputs have in common."""

import os
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.watch.observer import Observer, is_device
from samebytes.check.system.terminal import printable

_MOST_NAMED = 5


class NonOutputObserver(Observer):
    """Sees all files but the outputs, our own, devices, and Python's compiled modules."""

    def __init__(self, log: UndoLog, command: Command) -> None:
        self._log = log
        self._folder = Path(os.path.realpath(command.cwd))
        self._ours = [Path(os.path.realpath(log.scratch)), *log.outputs, *log.outputs.values()]

    def concerns(self, path: Path) -> bool:
        is_ours = any(map(path.is_relative_to, self._ours))
        is_module = path.parent.name == "__pycache__" and ".pyc" in path.suffixes
        return not (is_device(path) or is_ours or is_module or path.name == "__pycache__")

    def tick(self) -> None:
        self._log.tick()

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)

    def _listed(self, paths: list[Path]) -> str:
        return ", ".join(printable(self._shown(path)) for path in paths[:_MOST_NAMED])


class ChangeRecorder(NonOutputObserver):
    """Reduces each change to the two that an `UndoLog` knows. `writing` is left to a subclass."""

    def concerns(self, path: Path) -> bool:
        """Even compiled modules must leave a folder that the run made, or it could not go."""
        is_in_made = "__pycache__" in path.parts and not self._log.made.isdisjoint(path.parents)
        return super().concerns(path) or (is_in_made and not self._log.output_holding(path))

    def creating(self, path: Path) -> None:
        if not os.path.lexists(path):  # Or the call fails, and the file is somebody else's.
            self._will_make(path)

    def replacing(self, path: Path) -> None:
        self.removing(path)
        self._will_make(path)

    def removing(self, path: Path) -> None:
        self._will_change(path, is_leaving=True)

    def altering(self, path: Path) -> None:
        self._will_change(path)

    def _will_make(self, path: Path) -> None:
        self._log.will_make(path)

    def _will_change(self, path: Path, is_leaving: bool = False) -> None:
        self._log.will_change(path, is_leaving)
