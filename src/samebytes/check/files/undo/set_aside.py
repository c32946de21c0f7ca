"""Moving what is at an output's path aside, and putting it back among what others saved there.

Nothing here deletes a file unless its contents stay. Each step may be cut short and done again.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from samebytes.check.files.undo.spare_names import displacement_note, name_for_older
from samebytes.check.system.trees import are_alike, fill_in, is_folder, open_up, remove
from samebytes.errors import InputError


class SetAside:
    """What was at `path` waits at `hidden`. A rename keeps hard links and open descriptors.

    A command may clean the folder that `hidden` is in, so `spare` has a second link to each file,
    or a copy. `notes` say where two files wanted one name.
    """

    def __init__(self, path: Path, spare: Path) -> None:
        self.path = path
        self.hidden = hidden_name(path)
        self.spare = spare
        self.notes: list[str] = []

    def move_aside(self) -> None:
        if not os.path.lexists(self.path):
            return
        try:
            self.path.rename(self.hidden)
            if is_folder(self.hidden):
                self.path.mkdir(exist_ok=True)  # At once, for others who write there.
        except OSError as error:
            raise InputError(f"cannot move aside: {error.strerror}", str(self.path)) from None
        try:
            fill_in(self.hidden, self.spare)
        except OSError as error:
            remove(self.spare)
            message = f"cannot keep a spare copy of {self.path}: {error.strerror}"
            raise InputError(message, str(self.spare.parent)) from None

    def adopt(self, file: Path) -> None:
        """Keep somebody else's `file`, within `path`, from what the command is about to do."""
        relative = file.relative_to(self.path)
        self._make_way(self.hidden / relative, file)
        remove(self.spare / relative)
        for home in (self.hidden, self.spare):
            fill_in(file, home / relative)

    def put_back(self) -> None:
        """Whatever is at `path` now is somebody else's, and newer."""
        fill_in(self.spare, self.hidden)
        remove(self.spare)
        while os.path.lexists(self.hidden):
            self._merge(self.path, self.hidden)
            try:
                self.hidden.rename(self.path)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # Or they saved another.
                    raise

    def _merge(self, newer: Path, older: Path) -> None:
        pending, emptied = [(newer, older)], []
        while pending:
            newer, older = pending.pop()
            with suppress(FileNotFoundError):  # Its owner has just removed it.
                if is_folder(newer) and is_folder(older):
                    open_up(newer)
                    pending += [(each, older / each.name) for each in sorted(newer.iterdir())]
                    emptied.append(newer)
                elif os.path.lexists(newer):
                    open_up(older.parent)
                    self._make_way(older, newer)
                    newer.rename(older)
        for folder in reversed(emptied[1:]):  # The top one is replaced in one step.
            with suppress(OSError):
                folder.rmdir()

    def _make_way(self, older: Path, newer: Path) -> None:
        if not os.path.lexists(older):
            return
        if are_alike(older, newer):
            older.unlink()
            return
        kept = name_for_older(self.path if older == self.hidden else older)
        older.rename(kept)
        self.notes.append(displacement_note(newer, kept.name))


def hidden_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.before-samebytes")
