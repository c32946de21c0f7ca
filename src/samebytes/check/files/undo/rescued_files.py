"""Copies of files that a check has taken away, which come back at its end unless discarded."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from samebytes.check.files.undo.spare_names import displacement_note, name_for_newer, name_for_older
from samebytes.check.system.trees import are_alike, entries, is_folder

_KEEPS_NAME = ".keeps-name"


class RescuedFiles:
    """Each batch is a numbered folder, with files at their whole paths. `notes` say where those
    went."""

    def __init__(self, folder: Path, will_run_again: bool) -> None:
        self._folder = folder
        self._count = len(list(folder.glob("*")))
        self._will_run_again = will_run_again
        self.notes: list[str] = []

    def add(self, files: list[Path], keeps_name: bool) -> Path:
        self._count += 1
        batch = self._folder / f"{self._count:09}{_KEEPS_NAME if keeps_name else ''}"
        for file in files:
            copy = batch / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):  # It is gone, or nobody can read it.
                shutil.copy2(file, copy, follow_symlinks=False)
        return batch

    def restore(self) -> None:
        kept = []
        for batch in sorted(self._folder.glob("*")):
            for copy in entries(batch):
                place = "/" / copy.relative_to(batch)
                if is_folder(copy) or are_alike(copy, place):
                    continue
                place = _in_a_folder(place)
                if batch.suffix == _KEEPS_NAME and not self._will_run_again:
                    self._make_way(place)
                else:
                    if self._will_run_again or os.path.lexists(place):
                        place = name_for_newer(place)
                    kept.append(str(place))
                shutil.move(copy, place)
        if kept:
            names = ", ".join(kept[:5]) + (f" and {len(kept) - 5:,} more" if kept[5:] else "")
            self.notes.append(f"What the command was not seen to make again is kept: {names}.")

    def _make_way(self, place: Path) -> None:
        older = place.rename(name_for_older(place)).name if os.path.lexists(place) else None
        self.notes.append(displacement_note(place, older))


def _in_a_folder(place: Path) -> Path:
    """`place`, unless a file now has the name of one of its folders."""
    for folder in place.parents:
        if os.path.lexists(folder) and not folder.is_dir():
            place = name_for_newer(folder) / place.relative_to(folder)
            break
    place.parent.mkdir(parents=True, exist_ok=True)
    return place
