"""A record on disk of how to take back what runs wrote, from which any later check can do it.

The invariant: before a run changes a file that is to come back, the log has the way back. A path is
deleted only if it is logged as made, which it is only while no file of the user's has that name, or
once that file is in the log. So `roll_back` is right at any moment, in any process, and may be cut
short and done again. Between runs, at the end and after a crash, nothing else takes a write back.

- `will_make` logs a path, to be deleted.
- `will_change` logs a copy of a file that runs must find in its place, to be restored.
- `set_aside` renames the outputs, which no run may find, until `close`.

What is about to be deleted, and may not be the command's to make again, goes to `rescue` first.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Set
from contextlib import suppress
from pathlib import Path

from samebytes.check.files.undo.backups import Backups
from samebytes.check.files.undo.rescued_files import Origin, RescuedFiles, lives_on
from samebytes.check.files.undo.set_aside import SetAside
from samebytes.check.system.descendants import kill_marked
from samebytes.check.system.interrupts import uninterrupted
from samebytes.check.system.trees import is_folder, open_up, remove
from samebytes.errors import InputError

_DOUBT_NANOSECONDS = 1_000_000_000


def _never(_: Path) -> bool:
    return False


class UndoLog:
    """It lives in `folder`, under names that every release must keep, since one may have to close
    the log of another. The check's processes carry `mark`, and its own files are in `scratch`.

    If the command `will_run_again` after the check, rescued files keep out of its way.
    """

    def __init__(self, folder: Path, will_run_again: bool = False) -> None:
        self._folder = folder
        plan = json.loads((folder / "plan").read_text())
        self.scratch = Path(plan["scratch"])
        self.mark: int = plan["mark"]
        self._outputs = {
            Path(path): SetAside(Path(path), folder / f"spare-{index}")
            for index, path in enumerate(plan["outputs"])
        }
        self._backups = Backups(folder / "backups")
        self._rescued = RescuedFiles(folder / "shelves", will_run_again)
        self._made_list = folder / "made"
        names = self._made_list.read_bytes().split(b"\0")[:-1]
        self._made = {Path(os.fsdecode(name)) for name in names}

    @staticmethod
    def create(folder: Path, outputs: list[Path], scratch: Path, mark: int) -> None:
        plan = {"mark": mark, "scratch": str(scratch), "outputs": [*map(str, outputs)]}
        (folder / "made").touch()
        (folder / "draft").write_text(json.dumps(plan))
        (folder / "draft").rename(folder / "plan")

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "plan").exists()

    @property
    def made(self) -> Set[Path]:
        return self._made

    @property
    def saved(self) -> Collection[Path]:
        return self._backups.paths

    @property
    def outputs(self) -> dict[Path, Path]:
        """Each with the path at which what was there waits."""
        return {path: output.hidden for path, output in self._outputs.items()}

    @property
    def notes(self) -> list[str]:
        """Of the files that could not have their own names back."""
        notes = [note for output in self._outputs.values() for note in output.notes]
        return notes + self._backups.notes + self._rescued.notes

    def output_holding(self, path: Path) -> Path | None:
        return next(filter(path.is_relative_to, self._outputs), None)

    def has_changed(self, path: Path) -> bool:
        """Since it was `saved`."""
        return self._backups.has_changed(path)

    def set_aside(self) -> None:
        """Move away what is at the outputs."""
        with uninterrupted():
            for output in self._outputs.values():
                output.move_aside()

    def set_aside_too(self, file: Path, output: Path) -> None:
        """Somebody else has since saved `file` in `output`, and a run is about to take its name."""
        self._outputs[output].adopt(file)

    def will_make(self, path: Path) -> None:
        if path not in self._made:
            self._made.add(path)
            with self._made_list.open("ab") as names:
                names.write(os.fsencode(path) + b"\0")

    def will_change(self, path: Path, is_leaving: bool = False) -> None:
        """It `is_leaving` if it will be removed, replaced or renamed. Raises `InputError` if the
        run could destroy what cannot be saved."""
        if path not in self._made:
            self._backups.add(path, is_leaving)

    def rescue(self, files: list[Path], keeps_name: bool = False) -> Path:
        """Copies come back at `close`, unless the batch that this returns is discarded. With
        `keeps_name`, it is an older file of the same name that will make way."""
        return self._rescued.add(files, Origin.ANOTHER_PROCESS if keeps_name else Origin.RUN)

    def rescue_originals(self, files: list[Path]) -> Path:
        """Those whose content no longer `lives_on` come back, beside any newer file."""
        return self._rescued.add(files, Origin.BEFORE_CHECK)

    def lives_on(self, file: Path, batch: Path) -> bool:
        return lives_on(file, batch)

    def discard(self, batch: Path) -> None:
        remove(batch)

    def accept_changes(self) -> None:
        """What has become of the `saved` files stays."""
        self._backups.forget()

    def disown(self, paths: Iterable[Path]) -> None:
        """They stay, although a run made them."""
        self._made.difference_update(paths)

    def tick(self) -> None:
        """Should we die, a file that changed after the last tick may be somebody else's."""
        os.utime(self._made_list)

    def roll_back(
        self, is_spared: Callable[[Path], bool], is_anothers: Callable[[Path], bool] = _never
    ) -> None:
        """Delete what runs made, and restore what they changed.

        What `is_spared` stays on record, as does a folder that holds somebody else's file. What
        `is_anothers` is not overwritten, and the older file goes beside it.
        """
        self._backups.open_folders()
        for path in sorted(self._made):
            open_up(path)
        for path in sorted(self._made, reverse=True):
            if not is_spared(path):
                _delete(path)
        self._made = {path for path in self._made if is_folder(path) or is_spared(path)}
        names = (os.fsencode(path) + b"\0" for path in sorted(self._made))
        self._made_list.write_bytes(b"".join(names))
        self._backups.restore(is_anothers)

    def close(self, is_anothers: Callable[[Path], bool] = _never) -> None:
        """End the check's processes, give the user every file back, and remove the log."""
        kill_marked(self.mark)
        remove(self.scratch)  # First, since the disk may be full.
        try:
            self.roll_back(self._is_stand_in, is_anothers)
            for output in self._outputs.values():
                output.put_back()
            self._rescued.restore()
        except OSError as error:
            hidden = " and ".join(map(str, self.outputs.values())) or self._folder
            message = f"cannot restore: {error.strerror}; your files wait in {hidden}"
            raise InputError(message, os.fspath(error.filename or "")) from None
        (self._folder / "plan").unlink()
        remove(self._folder)

    def close_after_crash(self) -> None:
        """Others may have used the files since, so what changed after the last tick is kept."""
        last_tick = self._made_list.stat().st_mtime_ns
        kill_marked(self.mark)

        def age(path: Path) -> int:
            is_file = os.path.lexists(path) and not is_folder(path)
            return path.lstat().st_ctime_ns - last_tick if is_file else 0

        for path in sorted(self._made):
            doubt = _DOUBT_NANOSECONDS if self.output_holding(path) else 0
            if age(path) > doubt:
                self.disown([path])
            elif age(path) > 0:
                self.rescue([path])
        self.close(is_anothers=lambda path: age(path) > 0)

    def _is_stand_in(self, path: Path) -> bool:
        """Others may be writing in such a folder, so it goes only when the original returns."""
        output = self.output_holding(path)
        if output is None or not is_folder(path):
            return False
        return is_folder(self._outputs[output].hidden / path.relative_to(output))


def _delete(path: Path) -> None:
    """A file or an empty folder, and never through a link that has replaced a folder above it."""
    if os.path.realpath(path.parent) != str(path.parent):
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        if not is_folder(path):
            path.unlink()
        elif not os.listdir(path):
            path.rmdir()
