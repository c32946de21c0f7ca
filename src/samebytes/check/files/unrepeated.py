"""Files that a check takes away, but may delete only once the command has made them again."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from samebytes.check.files.undo.undo_log import UndoLog


@dataclass
class _Version:
    batch: Path
    runs: set[int] = field(default_factory=set)


class UnseenWrites:
    """Files that the command was not seen to write. They may be another's, or a server may write
    for the command. Then the name comes in most runs, and bytes that come twice can go."""

    def __init__(self, log: UndoLog) -> None:
        self._log = log
        self._run = 0
        self._versions: dict[Path, dict[bytes, _Version]] = defaultdict(dict)
        self._runs_with: dict[Path, set[int]] = defaultdict(set)
        self.have_spoiled_the_run = False

    def begin_run(self) -> None:
        self._run += 1
        self.have_spoiled_the_run = False

    def add(self, file: Path, is_anothers: bool = False) -> None:
        """One that `is_anothers` was seen to be written by another process."""
        with suppress(FileNotFoundError):  # Its owner has just removed it.
            if not (file.is_symlink() or file.is_file()):
                return
            if is_anothers and not file.lstat().st_size:  # As a lock or a stamp that jobs share.
                return
            versions, digest = self._versions[file], _digest(file)
            if digest not in versions:
                keeps_name = is_anothers and not versions
                versions[digest] = _Version(self._log.rescue([file], keeps_name))
            versions[digest].runs.add(self._run)
            self._runs_with[file].add(self._run)
            if is_anothers and not self._is_usual(file):
                self.have_spoiled_the_run = True

    def settle(self) -> None:
        for file, versions in self._versions.items():
            for version in versions.values():
                if self._is_usual(file) and len(version.runs) > 1:
                    self._log.discard(version.batch)

    def _is_usual(self, file: Path) -> bool:
        return len(self._runs_with[file]) > max(1, self._run // 2)


@dataclass(frozen=True)
class _RunsFiles:
    batch: Path
    files: int
    succeeded: bool


class FirstFiles:
    """What a command got from a server or a pipe, it may get only once. So its first files are
    kept until a later run does as well, and leaves as many. Their names and bytes may differ:
    that is what a check looks for."""

    def __init__(self, log: UndoLog) -> None:
        self._log = log
        self._unrepeated: list[_RunsFiles] = []
        self._has_begun = False

    def add(self, made: Iterable[Path], succeeded: bool, are_first: bool) -> None:
        """`made` are about to be deleted. With `are_first`, some never were before."""
        files = [each for each in sorted(made) if _has_content(each)]
        for earlier in list(self._unrepeated):
            if len(files) >= earlier.files and (succeeded or not earlier.succeeded):
                self._log.discard(earlier.batch)
                self._unrepeated.remove(earlier)
        if files and (are_first or not self._has_begun):
            self._has_begun = True
            self._unrepeated.append(_RunsFiles(self._log.rescue(files), len(files), succeeded))


def _has_content(path: Path) -> bool:
    return not path.is_symlink() and path.is_file() and path.stat().st_size > 0


def _digest(file: Path) -> bytes:
    if file.is_symlink():
        return b"link to " + os.fsencode(file.readlink())
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
