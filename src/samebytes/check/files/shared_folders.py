"""The names that the calls of a suite create.

Jobs that run side by side may each make one folder if it is missing. The check that made it must
not take it back while another call, or a run of that one, counts on it.
"""

import os
from contextlib import suppress
from pathlib import Path


class SharedFolders:
    """`file` is named after the call's process, and lies beside those of the other calls."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._paths: set[Path] = set()

    def add(self, path: Path) -> None:
        if path not in self._paths:
            self._paths.add(path)
            with self._file.open("ab") as log:
                log.write(os.fsencode(path) + b"\0")

    def of_others(self) -> set[Path]:
        """A name is in use until its call has ended, and covers the folders above it."""
        in_use: set[Path] = set()
        for file in set(self._file.parent.iterdir()) - {self._file}:
            with suppress(FileNotFoundError):
                if not Path("/proc", file.name).exists():
                    file.unlink()
                    continue
                for name in file.read_bytes().split(b"\0")[:-1]:
                    path = Path(os.fsdecode(name))
                    in_use |= {path, *path.parents}
        return in_use
