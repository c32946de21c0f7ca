"""What one run leaves for the next, outside the outputs and the folders that each gets afresh."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from enum import Enum, auto
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.non_outputs import NonOutputObserver
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.watch import inotify
from samebytes.check.system.trees import is_folder
from samebytes.errors import InputError

_MOST_WATCHED = 4096
_READ = inotify.ACCESS | inotify.CLOSE_NOWRITE
_WRITTEN = inotify.MODIFY | inotify.CLOSE_WRITE


class _State(Enum):
    FIRST_RUN = auto()
    SECOND_RUN = auto()
    RULED_OUT = auto()  # A run wrote nothing here.
    LEFT_ALONE = auto()
    CLEARED = auto()  # What a run makes in the working folder is deleted before the next.


class Leftovers(NonOutputObserver):
    """Sees what the first run writes, and which of those files the second reads.

    If it leaves as it is one that the first made in the working folder, and either reads that or
    makes no file itself, then it did less work, as `make` does. All such files are then deleted
    before each run.
    """

    def __init__(self, log: UndoLog, command: Command) -> None:
        super().__init__(log, command)
        self.exist = False
        self._words = command.words
        self._state = _State.FIRST_RUN
        self._touched: dict[Path, bool] = {}  # In this run, each with whether it is new.
        self._left: dict[Path, int] = {}  # By the first run, each with the time of its last change,
        self._made: set[Path] = set()  # and those of them that it made in the working folder.
        self._readers = _Readers()
        self._read: list[Path] = []
        self._skipped: list[Path] = []  # Files that the first run wrote, and the second did not.

    @property
    def are_ruled_out(self) -> bool:
        return self._state is _State.RULED_OUT

    @property
    def are_of_interest(self) -> bool:
        return self._state not in (_State.RULED_OUT, _State.LEFT_ALONE)

    @property
    def up_to_date(self) -> str:
        """The names of files that only the first run had to write, and that cannot be deleted."""
        return self._listed([path for path in self._skipped if path not in self._made])

    @property
    def products(self) -> str:
        """The names of the files that the first run wrote, in the working folder or by name."""
        named = self._named_paths()
        ours = [path for path in self._left if path in named or path.is_relative_to(self._folder)]
        return self._listed([path for path in ours if not is_folder(path)])

    @property
    def named_product(self) -> str:
        """The first of those that the command line names, or ""."""
        named = self._named_paths()
        return next((self._shown(e) for e in self._left if e in named and not is_folder(e)), "")

    def creating(self, path: Path) -> None:
        if not is_folder(path):
            is_new = self._touched.setdefault(path, not os.path.lexists(path))
            if self._state is _State.CLEARED and is_new and path.is_relative_to(self._folder):
                self._log.will_make(path)

    def removing(self, path: Path) -> None:
        if os.path.lexists(path):
            self._touched.setdefault(path, False)

    def writing(self, path: Path, flags: int) -> bool:
        self.creating(path)
        return False

    def spoiled_the_run(self, is_anothers: Callable[[Path], bool]) -> bool:
        """Call after each run that this has observed."""
        touched, self._touched = self._touched, {}
        if any(map(os.path.lexists, touched)):
            self.exist = True
        if self._state is _State.FIRST_RUN:
            self._state = self._after_first_run(touched, is_anothers)
        elif self._state is _State.SECOND_RUN:
            self._state = self._after_second_run(touched)
            return self._state is _State.CLEARED
        return False

    def notes(self) -> list[str]:
        if self._read:
            note = f"A run read what an earlier one wrote: {self._listed(self._read)}. "
        elif self._skipped:
            note = (
                f"A run found what an earlier one wrote up to date: {self._listed(self._skipped)}. "
            )
        else:
            return []
        if self._state is not _State.CLEARED:
            return [note + "That can hide a difference, or make one. Name it with --output."]
        note += "So each run started without what the others had made in its folder."
        return [note if self._read else f"{note} To compare it, name it with --output."]

    def _named_paths(self) -> set[Path]:
        words = [each.rpartition("=")[2] for each in self._words]
        return {Path(os.path.realpath(self._folder / each)) for each in words}

    def _after_first_run(
        self, touched: dict[Path, bool], is_anothers: Callable[[Path], bool]
    ) -> _State:
        left = [path for path in touched if os.path.lexists(path)]
        self._left = {path: _changed(path) for path in left}
        self._made = {
            path
            for path in left
            if touched[path] and path.is_relative_to(self._folder) and not is_anothers(path)
        }
        self._readers.watch([path for path in left if path.is_file()])
        return _State.SECOND_RUN if any(map(_matters, touched)) else _State.RULED_OUT

    def _after_second_run(self, touched: dict[Path, bool]) -> _State:
        self._read = self._readers.close()
        unchanged = [path for path, changed in self._left.items() if _changed(path) == changed]
        # A command that names its files anew in each run has skipped nothing.
        if not any(is_new and os.path.lexists(path) for path, is_new in touched.items()):
            self._skipped = [path for path in unchanged if path.is_file() and path not in touched]
        stale = self._made.intersection(unchanged)
        if not stale.isdisjoint([*self._read, *self._skipped]):
            for path in sorted(stale):
                self._log.will_make(path)
            return _State.CLEARED
        return _State.LEFT_ALONE if any(map(_matters, touched)) else _State.RULED_OUT


def _matters(touched: Path) -> bool:
    """Semaphores come and go in /dev/shm, under names that are never the same."""
    return os.path.lexists(touched) or not touched.is_relative_to("/dev/shm")


def _changed(path: Path) -> int:
    """A folder counts as unchanged, since only an empty one is ever deleted."""
    if not os.path.lexists(path):
        return -1
    return 0 if is_folder(path) else path.lstat().st_ctime_ns


class _Readers:
    """Which files are read before they are written."""

    def __init__(self) -> None:
        self._inotify = inotify.Inotify()
        self._files: dict[int | None, Path] = {}

    def watch(self, files: list[Path]) -> None:
        with suppress(InputError):  # Out of watches. What is not seen to be read stays.
            for file in files[:_MOST_WATCHED]:
                self._files[self._inotify.watch(file, _READ | _WRITTEN | inotify.ONE_SHOT)] = file

    def close(self) -> list[Path]:
        with closing(self._inotify):
            return [self._files[each.watch] for each in self._inotify.events() if each.kind & _READ]
