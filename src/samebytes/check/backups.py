"""Copies of the files that a run is about to change in place, replace or remove."""

import filecmp
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from samebytes.check.trees import free_path, is_folder, remove


class Backups:
    """Each is in a numbered folder of its own, as `copy`, beside a link to its `place`. A step may
    be cut short and done again. `notes` say which could not go back."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._homes: dict[Path, Path] = {}
        self.notes: list[str] = []

    def add(self, path: Path, is_leaving: bool = False) -> None:
        """A file that `is_leaving` its place gets a hard link too, so that it can return itself."""
        if not (path.is_symlink() or path.is_file() or path.is_dir()):
            return
        if path not in self._homes:
            home = self._homes[path] = self._folder / f"{len(self._homes):09}"
            home.mkdir(parents=True)
            with suppress(FileNotFoundError, PermissionError):  # It is gone, or not ours to change.
                _copy(path, home / "copy")
                (home / "place").symlink_to(path)
        if is_leaving:
            with suppress(OSError):
                os.link(path, self._homes[path] / "itself", follow_symlinks=False)

    def restore(self, is_anothers: Callable[[Path], bool] = lambda _: False) -> None:
        """What `is_anothers` stays, and the backup goes beside it."""
        links = [home / "place" for home in sorted(self._folder.glob("*"))]
        for link in filter(Path.is_symlink, links):
            copy, place = link.with_name("copy"), link.readlink()
            if is_anothers(place) and not _has_same_bytes(copy, place):
                newer, place = place, free_path(place.with_name(f"{place.name}.before-samebytes"))
                self.notes.append(f"Another process saved {newer}. What was there is now {place}.")
            place.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                os.link(link.with_name("itself"), place, follow_symlinks=False)
            if _has_same_bytes(copy, place):
                with suppress(PermissionError):
                    shutil.copystat(copy, place)
            elif not (os.path.lexists(place) and (copy.is_symlink() or copy.is_dir())):
                _copy(copy, place)
            link.unlink()
        remove(self._folder)
        self._homes.clear()


def _copy(source: Path, target: Path) -> None:
    """Into the very file that is at `target`, if any, which keeps its hard links."""
    if is_folder(source):
        target.mkdir()
    else:
        shutil.copyfile(source, target, follow_symlinks=False)
    with suppress(PermissionError):  # We may write to a file whose times only its owner can set.
        shutil.copystat(source, target, follow_symlinks=False)


def _has_same_bytes(a: Path, b: Path) -> bool:
    filecmp.clear_cache()
    are_files = all(each.is_file() and not each.is_symlink() for each in (a, b))
    return are_files and filecmp.cmp(a, b, shallow=False)
