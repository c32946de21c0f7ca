"""Copies of the files that a run is about to change in place, replace or remove."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from samebytes.check.trees import free_path, is_folder, open_up, remove


class Backups:
    """Each is in a numbered folder of its own, as `copy`, beside a link to its `place`. A step may
    be cut short and done again. `notes` say which could not go back."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._homes: dict[Path, Path] = {}
        self.notes: list[str] = []

    def add(self, path: Path, is_leaving: bool = False) -> None:
        """A file that `is_leaving` its place gets a hard link too, so that it can return itself."""
        if not (path.is_symlink() or path.is_file() or path.is_dir() or path.is_fifo()):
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

    def open_folders(self) -> None:
        """A run may have made them read-only. `restore` gives them their modes again."""
        for link in self._links()[1]:
            open_up(link.readlink())

    def restore(self, is_anothers: Callable[[Path], bool] = lambda _: False) -> None:
        """What `is_anothers` stays, and the backup goes beside it."""
        self.open_folders()
        files, folders = self._links()
        # A folder's mode returns last, since it may keep us out.
        for link in [*files, *reversed(folders)]:
            copy, place = link.with_name("copy"), link.readlink()
            if is_anothers(place) and not _has_same_bytes(copy, place):
                newer, place = place, free_path(place.with_name(f"{place.name}.before-samebytes"))
                self.notes.append(f"Another process saved {newer}. What was there is now {place}.")
            place.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                os.link(link.with_name("itself"), place, follow_symlinks=False)
            _put_back(copy, place)
            link.unlink()
        remove(self._folder)
        self._homes.clear()

    def _links(self) -> tuple[list[Path], list[Path]]:
        """To the places of files, and of folders, each of which comes before those within it."""
        links = [home / "place" for home in self._folder.glob("*")]
        links = sorted(filter(Path.is_symlink, links), key=Path.readlink)
        folders = [link for link in links if is_folder(link.with_name("copy"))]
        return [link for link in links if not is_folder(link.with_name("copy"))], folders


def _put_back(copy: Path, place: Path) -> None:
    """Into the very file that is at `place`, if any, which keeps its hard links."""
    if not os.path.lexists(place):
        _copy(copy, place)
    elif is_folder(copy) and is_folder(place):  # It may have been made anew, for what it held.
        _copy_owner(copy, place)
        _copy_status(copy, place)
    elif copy.is_file() and not copy.is_symlink():
        if not os.access(place, os.R_OK | os.W_OK):  # A run may have left it read-only.
            with suppress(OSError):
                place.chmod(place.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        if not _has_same_bytes(copy, place):
            shutil.copyfile(copy, place)
        _copy_status(copy, place)


def _copy(source: Path, target: Path) -> None:
    if is_folder(source):
        target.mkdir()
    elif stat.S_ISFIFO(source.lstat().st_mode):
        os.mkfifo(target)
    else:
        shutil.copyfile(source, target, follow_symlinks=False)
    _copy_owner(source, target)
    _copy_status(source, target)


def _copy_owner(source: Path, target: Path) -> None:
    status = source.lstat()
    with suppress(OSError):  # Only root can give a file away.
        os.lchown(target, status.st_uid, status.st_gid)


def _copy_status(source: Path, target: Path) -> None:
    with suppress(PermissionError):  # We may write to a file whose times only its owner can set.
        shutil.copystat(source, target, follow_symlinks=False)


def _has_same_bytes(a: Path, b: Path) -> bool:
    filecmp.clear_cache()
    are_files = all(each.is_file() and not each.is_symlink() for each in (a, b))
    return are_files and filecmp.cmp(a, b, shallow=False)
