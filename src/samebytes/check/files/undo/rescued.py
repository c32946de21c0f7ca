"""Copies of files that a check has taken away, which come back at its end unless discarded."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from samebytes.check.system.trees import are_alike, entries, free_name, is_folder, remove

_KEEPS_NAME = ".keeps-name"


class RescuedFiles:
    """Each is a numbered folder, with files at their whole paths. `notes` say where those went.

    If the command `will_run_again` after the check, they keep out of its way.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count = len(list(folder.glob("*")))
        self.will_run_again = False
        self.notes: list[str] = []

    def put(self, files: list[Path], keeps_name: bool = False) -> Path:
        """With `keeps_name`, it is an older file of the same name that will make way."""
        self._count += 1
        shelf = self._folder / f"{self._count:09}{_KEEPS_NAME if keeps_name else ''}"
        for file in files:
            copy = shelf / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):  # It is gone, or nobody can read it.
                shutil.copy2(file, copy, follow_symlinks=False)
        return shelf

    def discard(self, shelf: Path) -> None:
        remove(shelf)

    def restore(self) -> None:
        kept = []
        for shelf in sorted(self._folder.glob("*")):
            for copy in entries(shelf):
                place = "/" / copy.relative_to(shelf)
                if is_folder(copy) or are_alike(copy, place):
                    continue
                place = _in_a_folder(place)
                if shelf.suffix == _KEEPS_NAME and not self.will_run_again:
                    self._make_way(place)
                else:
                    if self.will_run_again or os.path.lexists(place):
                        place = free_name(place, "during-samebytes")
                    kept.append(str(place))
                shutil.move(copy, place)
        if kept:
            names = ", ".join(kept[:5]) + (f" and {len(kept) - 5:,} more" if kept[5:] else "")
            self.notes.append(f"What the command was not seen to make again is kept: {names}.")

    def _make_way(self, place: Path) -> None:
        note = f"Another process saved {place}."
        if os.path.lexists(place):
            older = place.rename(free_name(place, "before-samebytes"))
            note += f" What was there is now {older.name}."
        self.notes.append(note)


def _in_a_folder(place: Path) -> Path:
    """`place`, unless a file now has the name of one of its folders."""
    for folder in place.parents:
        if os.path.lexists(folder) and not folder.is_dir():
            place = free_name(folder, "during-samebytes") / place.relative_to(folder)
            break
    place.parent.mkdir(parents=True, exist_ok=True)
    return place
