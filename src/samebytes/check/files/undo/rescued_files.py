"""Copies of files that a check has taken away, which come back at its end unless discarded."""

import os
import shutil
from contextlib import suppress
from enum import Enum
from pathlib import Path

from samebytes.check.files.undo.spare_names import displacement_note, name_for_newer, name_for_older
from samebytes.check.system.trees import are_alike, begins_with, entries, is_folder


class Origin(Enum):
    """Decides who gets a name that two files want. The values end the names of batches."""

    RUN = ""
    ANOTHER_PROCESS = ".keeps-name"
    BEFORE_CHECK = ".older"


class RescuedFiles:
    """Each batch is a numbered folder, with files at their whole paths. `notes` say where those
    went."""

    def __init__(self, folder: Path, will_run_again: bool) -> None:
        self._folder = folder
        self._count = len(list(folder.glob("*")))
        self._will_run_again = will_run_again
        self.notes: list[str] = []

    def add(self, files: list[Path], origin: Origin) -> Path:
        self._count += 1
        batch = self._folder / f"{self._count:09}{origin.value}"
        for file in files:
            copy = batch / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):  # It is gone, or nobody can read it.
                shutil.copy2(file, copy, follow_symlinks=False)
        return batch

    def restore(self) -> None:
        originals, kept = [], []
        for batch in sorted(self._folder.glob("*")):
            origin = Origin(batch.suffix)
            for copy in entries(batch):
                place = "/" / copy.relative_to(batch)
                if is_folder(copy) or lives_on(place, batch):
                    continue
                place = _in_a_folder(place)
                if origin is Origin.BEFORE_CHECK:
                    if os.path.lexists(place):
                        place = name_for_older(place)
                    originals.append(str(place))
                elif origin is Origin.ANOTHER_PROCESS and not self._will_run_again:
                    self._make_way(place)
                else:
                    if self._will_run_again or os.path.lexists(place):
                        place = name_for_newer(place)
                    kept.append(str(place))
                shutil.move(copy, place)
        if originals:
            self.notes.append(f"What was there before the check is back as {_some(originals)}.")
        if kept:
            self.notes.append(
                f"What the command was not seen to make again is kept: {_some(kept)}."
            )

    def _make_way(self, place: Path) -> None:
        older = place.rename(name_for_older(place)).name if os.path.lexists(place) else None
        self.notes.append(displacement_note(place, older))


def lives_on(file: Path, batch: Path) -> bool:
    """Whether `file` still has all that its copy in `batch` has. An original may have grown."""
    copy = batch / file.relative_to("/")
    try:
        return are_alike(copy, file) or (
            Origin(batch.suffix) is Origin.BEFORE_CHECK and begins_with(file, copy)
        )
    except PermissionError:
        return False


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:5])
    return f"{shown} and {len(names) - 5:,} more" if names[5:] else shown


def _in_a_folder(place: Path) -> Path:
    """`place`, unless a file now has the name of one of its folders."""
    for folder in place.parents:
        if os.path.lexists(folder) and not folder.is_dir():
            place = name_for_newer(folder) / place.relative_to(folder)
            break
    place.parent.mkdir(parents=True, exist_ok=True)
    return place
