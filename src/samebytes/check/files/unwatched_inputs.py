"""Keeping a command's inputs where no filter shows what it does to them.

Whatever could be one is copied first. Who changed a file cannot be told, so no run is undone: the
check stops at the first that loses any content, and the copies come back beside what is newer.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from samebytes.check.command import WORD_IN_SCRIPT, Command, InconclusiveError
from samebytes.check.files.non_outputs import NonOutputObserver
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.system.trees import is_folder
from samebytes.errors import InputError

_MOST_FILES = 20_000
_MOST_BYTES = 1 << 30


class UnwatchedInputs(NonOutputObserver):
    """Is told of no change, and so looks for itself."""

    def __init__(self, log: UndoLog, command: Command) -> None:
        super().__init__(log, command)
        self._stamps: dict[Path, tuple[int, ...]] = {}
        size = 0
        for root in self._roots(command):
            for file in self._files_in(root):
                with suppress(FileNotFoundError):  # Its owner has just removed it.
                    if file not in self._stamps:
                        size += file.lstat().st_size
                        self._stamps[file] = _stamp(file)
                if len(self._stamps) > _MOST_FILES or size > _MOST_BYTES:
                    raise InputError(
                        "without a seccomp filter every possible input is copied first, and this "
                        "is too much to copy; check the command in a smaller folder",
                        str(root),
                    )
        self._copies = log.rescue_originals(list(self._stamps))

    def require_intact(self) -> None:
        touched = [file for file, stamp in self._stamps.items() if _stamp(file) != stamp]
        if lost := [file for file in touched if not self._log.lives_on(file, self._copies)]:
            raise InconclusiveError(
                "without a seccomp filter no run can be undone, and one moved or changed "
                f"{self._listed(lost)}; if that is no input, name it with --output"
            )

    def _roots(self, command: Command) -> list[Path]:
        """The working folder, and what the command names or has as its standard input."""
        words = command.words[1:]
        names = words + [name for word in words for name in WORD_IN_SCRIPT.findall(word)]
        if not isinstance(command.stdin, bytes):
            names.append(f"/proc/self/fd/{command.stdin.fileno()}")
        paths = [self._folder / name for name in names if os.path.exists(self._folder / name)]
        named = [Path(os.path.realpath(path)) for path in paths]
        # A `/` or a `..` in a script is hardly ever an input.
        roots = [path for path in named if path not in self._folder.parents]
        return list(dict.fromkeys([self._folder, *roots]))

    def _files_in(self, root: Path) -> Iterator[Path]:
        """Those that the command could change. Hidden folders, such as .git, are left out."""
        pending = [root]
        while pending:
            if not self.concerns(path := pending.pop()):
                continue
            if is_folder(path):
                if path == root or not path.name.startswith("."):
                    with suppress(OSError):
                        pending += sorted(path.iterdir(), reverse=True)
            elif (os.path.isfile(path) or os.path.islink(path)) and _can_be_changed(path):
                yield path


def _can_be_changed(file: Path) -> bool:
    return os.access(file, os.W_OK) or os.access(file.parent, os.W_OK)


def _stamp(file: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    with suppress(OSError):
        status = file.lstat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return ()
