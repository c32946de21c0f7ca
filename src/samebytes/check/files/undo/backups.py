"""Copies of the files that a run is about to change in place, replace or remove."""

import os
import shutil
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from samebytes.check.files.undo.spare_names import displacement_note, name_for_older
from samebytes.check.system.trees import are_alike, is_folder, open_up, remove
from samebytes.errors import InputError


class Backups:
    """Each is in a numbered folder of its own, as `copy`, beside a link to its `place`. A step may
    be cut short and done again. `notes` say which could not go back."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._homes: dict[Path, Path] = {}
        self.notes: list[str] = []

    @property
    def paths(self) -> Collection[Path]:
        return self._homes.keys()

    def add(self, path: Path, is_leaving: bool = False) -> None:
        """A file that `is_leaving` its place gets a hard link too, so that it can return itself.
        Raises `InputError` if the run could destroy what we cannot save."""
        if not os.path.lexists(path):
            return
        if path not in self._homes:
            home = self._homes[path] = self._folder / f"{len(self._homes):09}"
            home.mkdir(parents=True)
            if path.is_symlink() or path.is_file() or path.is_dir() or path.is_fifo():
                with suppress(FileNotFoundError, PermissionError):
                    _copy(path, home / "copy")
            (home / "place").symlink_to(path)
        home = self._homes[path]
        if is_leaving:
            with suppress(OSError):
                os.link(path, home / "itself", follow_symlinks=False)
        if path.is_file() and not os.path.lexists(home / "copy"):
            is_safe = is_leaving and (home / "itself").exists()
            if not is_safe and os.access(path.parent if is_leaving else path, os.W_OK):
                message = "the command would change this file, which cannot be read to save it"
                raise InputError(message, str(path))

    def has_changed(self, path: Path) -> bool:
        if path not in self._homes:
            return False
        copy = self._homes[path] / "copy"
        if copy.is_symlink() or copy.is_file():
            return not are_alike(copy, path)
        return not os.path.lexists(path)

    def forget(self) -> None:
        for home in self._folder.glob("*"):  # First, so that half a backup never returns.
            (home / "place").unlink(missing_ok=True)
        remove(self._folder)
        self._homes.clear()

    def open_folders(self) -> None:
        """A run may have made them read-only. `restore` gives them their modes again."""
        for link in self._links()[1]:
            open_up(link.readlink())

    def restore(self, is_anothers: Callable[[Path], bool]) -> None:
        """What `is_anothers` stays, and the backup goes beside it."""
        self.open_folders()
        files, folders = self._links()
        # A folder's mode returns last, since it may keep us out.
        for link in [*files, *reversed(folders)]:
            copy, place = link.with_name("copy"), link.readlink()
            is_taken = os.path.lexists(copy) and os.path.lexists(place)
            if is_taken and (
                _kind(copy) != _kind(place) or (is_anothers(place) and not are_alike(copy, place))
            ):
                newer, place = place, name_for_older(place)
                self.notes.append(displacement_note(newer, place))
            place.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                os.link(link.with_name("itself"), place, follow_symlinks=False)
            if os.path.lexists(copy):
                _put_back(copy, place)
            link.unlink()
        self.forget()

    def _links(self) -> tuple[list[Path], list[Path]]:
        """To the places of files, and of folders, each of which comes before those within it.

        The oldest file comes last: a later one may be a hard link to it, copied after a change.
        """
        links = [home / "place" for home in sorted(self._folder.glob("*"), reverse=True)]
        links = [link for link in links if link.is_symlink()]
        folders = [link for link in links if is_folder(link.with_name("copy"))]
        files = [link for link in links if not is_folder(link.with_name("copy"))]
        return files, sorted(folders, key=Path.readlink)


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
        if not are_alike(copy, place):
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


def _kind(path: Path) -> int:
    return stat.S_IFMT(path.lstat().st_mode)
