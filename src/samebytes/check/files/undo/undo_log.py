"""A record on disk of what a check has to undo, from which any later one can undo it.

A user's journals are all in one place. A live check holds the lock of its own. So a new check
sees which ones to wait for, because their outputs overlap its own, and which ones have died.
"""

import fcntl
import json
import os
import secrets
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samebytes.check.files.undo.backups import Backups
from samebytes.check.files.undo.rescued import RescuedFiles
from samebytes.check.files.undo.set_aside import SetAside, hidden_name
from samebytes.check.system.descendants import kill_marked
from samebytes.check.system.interrupts import uninterrupted
from samebytes.check.system.trees import is_folder, open_up, remove
from samebytes.errors import InputError

# Not TMPDIR at first, on which two checks may disagree. /var/tmp outlives a restart.
_PLACES = ("/var/tmp", "/tmp")
_POLL_SECONDS = 0.1
_DOUBT_NANOSECONDS = 1_000_000_000


class UndoLog:
    """`made` are the paths that are the command's, and so may be deleted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        plan = json.loads((folder / "plan").read_text())
        self.scratch = Path(plan["scratch"])
        self.mark: int = plan["mark"]
        self.originals = [
            SetAside(Path(path), folder / f"spare-{index}")
            for index, path in enumerate(plan["outputs"])
        ]
        self.backups = Backups(folder / "backups")
        self.shelves = RescuedFiles(folder / "shelves")
        self._made_list = folder / "made"
        self.made = {
            Path(os.fsdecode(each)) for each in self._made_list.read_bytes().split(b"\0")[:-1]
        }

    @property
    def notes(self) -> list[str]:
        keepers: list[SetAside | Backups | RescuedFiles] = [
            *self.originals,
            self.backups,
            self.shelves,
        ]
        return [note for keeper in keepers for note in keeper.notes]

    def record(self, path: Path) -> None:
        if path not in self.made:
            self.made.add(path)
            with self._made_list.open("ab") as log:
                log.write(os.fsencode(path) + b"\0")

    def tick(self) -> None:
        """Should we die, a file that changed after the last tick may be somebody else's."""
        os.utime(self._made_list)

    def delete_made(self, keep: Callable[[Path], bool] = lambda _: False) -> None:
        """A folder that holds somebody else's file stays on record, as does what we `keep`."""
        self.backups.open_folders()
        for path in sorted(self.made):
            open_up(path)
        for path in sorted(self.made, reverse=True):
            if keep(path) or os.path.realpath(path.parent) != str(path.parent):
                continue
            with suppress(FileNotFoundError, NotADirectoryError):
                if not is_folder(path):
                    path.unlink()
                elif not os.listdir(path):
                    path.rmdir()
        self.made = {path for path in self.made if is_folder(path) or keep(path)}
        self._made_list.write_bytes(
            b"".join(os.fsencode(path) + b"\0" for path in sorted(self.made))
        )

    def undo(self, is_anothers: Callable[[Path], bool] = lambda _: False) -> None:
        kill_marked(self.mark)
        remove(self.scratch)  # First, since the disk may be full.
        try:
            self.delete_made(lambda path: any(self._is_stand_in(path, o) for o in self.originals))
            self.backups.restore(is_anothers)
            for original in self.originals:
                original.put_back()
            self.shelves.restore()
        except OSError as error:
            hidden = " and ".join(str(o.hidden) for o in self.originals) or self._folder
            message = f"cannot restore: {error.strerror}; your files wait in {hidden}"
            raise InputError(message, os.fspath(error.filename or "")) from None
        (self._folder / "plan").unlink()
        remove(self._folder)

    @staticmethod
    def _is_stand_in(path: Path, original: SetAside) -> bool:
        """Others may be writing in such a folder, so it goes only when the original returns."""
        return (
            path.is_relative_to(original.path)
            and is_folder(path)
            and is_folder(original.hidden / path.relative_to(original.path))
        )

    def undo_for_the_dead(self) -> None:
        last_tick = self._made_list.stat().st_mtime_ns
        kill_marked(self.mark)

        def age(path: Path) -> int:
            is_file = os.path.lexists(path) and not is_folder(path)
            return path.lstat().st_ctime_ns - last_tick if is_file else 0

        for path in sorted(self.made):
            is_output = any(path.is_relative_to(each.path) for each in self.originals)
            if age(path) > _DOUBT_NANOSECONDS * is_output:
                self.made.remove(path)
            elif age(path) > 0:
                self.shelves.put([path])
        self.undo(lambda path: age(path) > 0)


@contextmanager
def undo_log_for(
    find_outputs: Callable[[], list[Path]], notes: list[str], on_wait: Callable[[], None]
) -> Iterator[UndoLog]:
    """Wait for a turn at the outputs, and undo everything at the end. Adds to `notes`.

    Where their links lead is known only once no other check has them moved aside.
    """
    registry = _registry()
    while True:
        with _locked(registry):
            outputs = find_outputs()
            if not _clear_the_way(registry, outputs, notes) and outputs == find_outputs():
                folder = _begin(registry, outputs)
                lock = os.open(folder, os.O_RDONLY)
                fcntl.flock(lock, fcntl.LOCK_EX)
                break
        on_wait()
        time.sleep(_POLL_SECONDS)
    log = UndoLog(folder)
    try:
        yield log
    finally:
        with uninterrupted():
            try:
                log.undo()
            finally:
                notes += log.notes
                os.close(lock)


def undo_dead_checks() -> list[str]:
    notes: list[str] = []
    with _locked(registry := _registry()):
        _clear_the_way(registry, [], notes)
    return notes


def _clear_the_way(registry: Path, outputs: list[Path], notes: list[str]) -> bool:
    """Undo the checks that have died. True if a live one has any part of `outputs`."""
    is_taken = False
    for folder in sorted(registry.iterdir()):
        with suppress(FileNotFoundError), _locked(folder, wait=False) as is_dead:
            if is_dead and not (folder / "plan").exists():
                remove(folder)
                continue
            log = UndoLog(folder)
            overlaps = any(
                path.is_relative_to(other.path) or other.path.is_relative_to(path)
                for path in outputs
                for other in log.originals
            )
            if not is_dead:
                is_taken |= overlaps
                continue
            try:
                with uninterrupted():
                    log.undo_for_the_dead()
            except (InputError, OSError):
                if overlaps:
                    raise
            notes += log.notes
    return is_taken


def _begin(registry: Path, outputs: list[Path]) -> Path:
    for path in outputs:
        if os.path.lexists(hidden_name(path)):
            message = f"a check by another user or machine put {path.name} here; move it back"
            raise InputError(message, str(hidden_name(path)))
    folder = Path(tempfile.mkdtemp(dir=registry))
    # LD_PRELOAD cannot hold a path with a space or a colon.
    place = next(each for each in (tempfile.gettempdir(), *_PLACES) if not {*" :"} & {*each})
    mark = 1 << 48 | secrets.randbits(48)
    scratch = os.path.join(place, f"samebytes-{mark:x}")
    plan = {"mark": mark, "scratch": scratch, "outputs": [*map(str, outputs)]}
    (folder / "made").touch()
    (folder / "draft").write_text(json.dumps(plan))
    (folder / "draft").rename(folder / "plan")
    return folder


def _registry() -> Path:
    """A journal names files to delete, so nobody else may be able to write one."""
    for place in (*_PLACES, tempfile.gettempdir()):
        registry = Path(place, f"samebytes-journals-{os.getuid()}")
        with suppress(OSError):
            registry.mkdir(mode=0o700, exist_ok=True)
            status = registry.lstat()
            is_private = status.st_uid == os.getuid() and status.st_mode & 0o077 == 0
            if is_private and stat.S_ISDIR(status.st_mode) and os.access(registry, os.W_OK):
                return registry
    raise InputError("cannot make a private folder here", tempfile.gettempdir())


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """False if another holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)
