"""Keeping what is at the `--output` paths safe, and out of every run's result."""

import os
import shutil
import signal
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from samebytes.check.command import Command
from samebytes.errors import InputError

_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Outputs:
    """While this is entered, whatever was at each path waits under a hidden name beside it.

    A rename keeps all of a file's identity, and even SIGKILL leaves the original whole. A command
    may empty the folder that the hidden name is in, so there is a spare copy elsewhere.
    """

    def __init__(self, command: Command) -> None:
        folder = Path(os.path.realpath(command.cwd))
        self._named = {os.fspath(each): folder / each for each in command.outputs}
        # A command may write through a link or replace it, so both ends are guarded.
        ends = list(dict.fromkeys(end for path in self._named.values() for end in _ends(path)))
        self._guarded = [end for end in ends if not any(other in end.parents for other in ends)]
        self._spares: dict[Path, Path] = {}
        self._restore = ExitStack()
        for path in self._guarded:
            if path == folder or path in folder.parents:
                raise InputError(
                    "an output cannot hold the folder that the command runs in", str(path)
                )
            if path.exists() and not (path.is_file() or path.is_dir()):
                raise InputError("an output must be a file or a folder", str(path))
            if os.path.lexists(_backup(path)):
                message = (
                    f"a check that was killed, or still runs, put {path.name} here; move it back"
                )
                raise InputError(message, str(_backup(path)))

    def __enter__(self) -> "Outputs":
        with _uninterrupted(), ExitStack() as restore:
            for path in self._guarded:
                if os.path.lexists(path):
                    self._spares[path] = spare = _move_aside(path)
                    restore.callback(_move_back, path, spare, _inventory(_backup(path)))
                restore.callback(_remove, path)
            self._restore = restore.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with _uninterrupted():
            self._restore.close()

    def clear(self) -> None:
        """Leave no file that a run could pass off as its own, but the folders it may expect."""
        for path in self._guarded:
            _remove(path)
        for path, spare in self._spares.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if spare.is_symlink():
                path.symlink_to(spare.readlink())
            else:
                for folder, _, _ in os.walk(spare):
                    (path / Path(folder).relative_to(spare)).mkdir()

    def files(self) -> dict[str, Path]:
        """The files, links and new empty folders that the last run left, by the user's names."""
        found = {}
        for name, path in self._named.items():
            if path.is_file():
                found[name] = path.resolve()
            spare = self._spares.get(Path(os.path.realpath(path)))
            for each in _entries(path)[1:]:
                relative = each.relative_to(path)
                is_new = spare is None or not (spare / relative).is_dir()
                is_new_and_empty = is_new and each.is_dir() and not os.listdir(each)
                if each.is_symlink() or each.is_file() or is_new_and_empty:
                    found[os.path.join(name, relative)] = each
        return dict(sorted(found.items()))


def _ends(path: Path) -> list[Path]:
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"cannot be an output: {error.strerror}", str(path)) from None
    target = path.resolve()
    return [path.parent.resolve() / path.name, target] if path.is_symlink() else [target]


def _entries(path: Path) -> list[Path]:
    """`path` and all below it."""
    walked = os.walk(path)
    return [path, *[Path(top, name) for top, folders, names in walked for name in folders + names]]


def _inventory(path: Path) -> dict[Path, tuple[int, int, int]]:
    entries = _entries(path) if os.path.lexists(path) else []
    return {each: ((s := each.lstat()).st_mode, s.st_size, s.st_mtime_ns) for each in entries}


def _move_aside(path: Path) -> Path:
    """Return the spare copy."""
    spare = Path(tempfile.mkdtemp(prefix="samebytes-spare-"), path.name)
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.copytree(path, spare, symlinks=True)
        else:
            shutil.copy2(path, spare, follow_symlinks=False)
        path.rename(_backup(path))
    except OSError as error:
        _remove(spare.parent)
        raise InputError(f"cannot move aside: {error.strerror or error}", str(path)) from None
    return spare


def _move_back(path: Path, spare: Path, inventory: dict[Path, tuple[int, int, int]]) -> None:
    try:
        if _inventory(_backup(path)) == inventory:
            _backup(path).rename(path)
        else:
            _remove(_backup(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(spare, path)
    except OSError as error:
        message = f"cannot restore: {error.strerror}; what was here is in {spare}"
        raise InputError(message, str(path)) from None
    _remove(spare.parent)


def _backup(path: Path) -> Path:
    return path.with_name(f".{path.name}.before-samebytes")


def _remove(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    path.chmod(stat.S_IRWXU)  # A run may have left read-only folders.
    for folder, folders, _ in os.walk(path):
        for each in (Path(folder, name) for name in folders):
            if not each.is_symlink():
                each.chmod(stat.S_IRWXU)
    shutil.rmtree(path)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like until the block ends."""
    pending: list[int] = []
    try:
        usual = {
            each: signal.signal(each, lambda number, _: pending.append(number)) for each in _SIGNALS
        }
    except ValueError:  # Not the main thread, which is the only one that they interrupt.
        usual = {}
    try:
        yield
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)
        for number in pending[:1]:
            signal.raise_signal(number)
