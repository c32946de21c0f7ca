"""What one run leaves for the next, outside the outputs and the folders that each gets afresh."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.outputs import Outputs
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.watch import inotify
from samebytes.check.files.watch.observer import Observer, is_device
from samebytes.check.system.terminal import printable
from samebytes.check.system.trees import is_folder
from samebytes.errors import InputError

_MOST_WATCHED = 4096
_READ = inotify.ACCESS | inotify.CLOSE_NOWRITE
_WRITTEN = inotify.MODIFY | inotify.CLOSE_WRITE


class Elsewhere(Observer):
    """An observer of all files but the outputs, our own, devices, and Python's compiled modules."""

    def __init__(self, log: UndoLog, command: Command, outputs: Outputs) -> None:
        self._log = log
        self._folder = Path(os.path.realpath(command.cwd))
        self._outputs = outputs
        self._scratch = Path(os.path.realpath(log.scratch))

    def concerns(self, path: Path) -> bool:
        homes = [self._scratch, *(each.hidden for each in self._log.originals)]
        is_ours = any(map(path.is_relative_to, homes)) or self._outputs.holds(path)
        is_module = path.parent.name == "__pycache__" and ".pyc" in path.suffixes
        return not (is_device(path) or is_ours or is_module or path.name == "__pycache__")

    def tick(self) -> None:
        self._log.tick()

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)


class Leftovers(Elsewhere):
    """Sees what the first run writes, and which of those files the second reads.

    If it reads one that the first made in the working folder, and leaves it as it is, then the
    second run did less work, as `make` does. All such files are then deleted before each run.
    """

    def __init__(self, log: UndoLog, command: Command, outputs: Outputs) -> None:
        super().__init__(log, command, outputs)
        self.are_ruled_out = False  # Whether the last run that we saw wrote nothing here.
        self.exist = False
        self._runs = 0
        self._touched: dict[Path, bool] = {}  # In this run, each with whether it is new.
        self._made: dict[Path, int] = {}  # By the first run, each with the time of its last change.
        self._readers: _Readers | None = None
        self._read: list[Path] = []
        self._is_clearing = False

    @property
    def are_of_interest(self) -> bool:
        return self._is_clearing or (self._runs < 2 and not self.are_ruled_out)

    def creating(self, path: Path) -> None:
        if not is_folder(path):
            is_new = self._touched.setdefault(path, not os.path.lexists(path))
            if self._is_clearing and is_new and path.is_relative_to(self._folder):
                self._log.record(path)

    def removing(self, path: Path) -> None:
        if os.path.lexists(path):
            self._touched.setdefault(path, False)

    def writing(self, path: Path, flags: int) -> bool:
        self.creating(path)
        return False

    def spoiled_the_run(self, is_anothers: Callable[[Path], bool]) -> bool:
        """Call after each run that this has observed."""
        touched, self._touched = self._touched, {}
        left = [path for path in touched if os.path.lexists(path)]
        self._runs += 1
        self.exist |= bool(left)
        self.are_ruled_out = not self._is_clearing and not any(
            # Semaphores come and go there, under names that are never the same.
            path in left or not path.is_relative_to("/dev/shm")
            for path in touched
        )
        if self._runs == 1:
            self._made = {
                path: _changed(path)
                for path in left
                if touched[path] and path.is_relative_to(self._folder) and not is_anothers(path)
            }
            self._readers = _Readers([path for path in left if path.is_file()])
        elif self._readers:
            self._read, self._readers = self._readers.close(), None
            stale = [path for path, changed in self._made.items() if _changed(path) == changed]
            self._is_clearing = any(path in stale for path in self._read)
            for path in stale * self._is_clearing:
                self._log.record(path)
            self.are_ruled_out &= not self._is_clearing
            return self._is_clearing
        return False

    def notes(self) -> list[str]:
        if not self._read:
            return []
        names = ", ".join(printable(self._shown(path)) for path in self._read[:5])
        note = f"A run read what an earlier one wrote: {names}. "
        if self._is_clearing:
            return [note + "So each run started without what the others had made in its folder."]
        return [note + "That can hide a difference, or make one. Name it with --output."]


def _changed(path: Path) -> int:
    """A folder counts as unchanged, since only an empty one is ever deleted."""
    if not os.path.lexists(path):
        return -1
    return 0 if is_folder(path) else path.lstat().st_ctime_ns


class _Readers:
    """Which of `files` are read before they are written."""

    def __init__(self, files: list[Path]) -> None:
        self._inotify = inotify.Inotify()
        self._files: dict[int | None, Path] = {}
        with suppress(InputError):  # Out of watches. What is not seen to be read stays.
            for file in files[:_MOST_WATCHED]:
                self._files[self._inotify.watch(file, _READ | _WRITTEN | inotify.ONE_SHOT)] = file

    def close(self) -> list[Path]:
        with closing(self._inotify):
            return [self._files[each.watch] for each in self._inotify.events() if each.kind & _READ]
