"""Keeping what is at the `--output` paths safe, and out of every run's result."""

import os
import shutil
import signal
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from samebytes.check.command import Command
from samebytes.errors import InputError

_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Outputs:
    """While this is entered, whatever was at each path waits under a hidden name beside it.

    A rename loses nothing and costs nothing, and even SIGKILL leaves the original whole.
    """

    def __init__(self, command: Command) -> None:
        folder = Path(command.cwd).resolve()
        self._named = {os.fspath(each): folder / each for each in command.outputs}
        # A command may write through a link or replace it, so both ends are guarded.
        ends = [
            end for path in self._named.values() for end in (_link_itself(path), path.resolve())
        ]
        ends = list(dict.fromkeys(ends))
        self._guarded = [end for end in ends if not any(other in end.parents for other in ends)]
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
                    try:
                        path.rename(_backup(path))
                    except OSError as error:
                        raise InputError(
                            f"cannot move aside: {error.strerror}", str(path)
                        ) from None
                    restore.callback(_backup(path).rename, path)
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
            original = _backup(path)
            if original.is_symlink():
                path.symlink_to(original.readlink())
            else:
                for folder, _, _ in os.walk(original):
                    (path / Path(folder).relative_to(original)).mkdir()

    def files(self) -> dict[str, Path]:
        """The files and links that the last run left, by the names that the user knows."""
        found = {}
        for name, path in self._named.items():
            if path.is_file():
                found[name] = path.resolve()
            for folder, folders, names in os.walk(path):
                for each in (Path(folder, entry) for entry in folders + names):
                    if each.is_symlink() or each.is_file():
                        found[os.path.join(name, each.relative_to(path))] = each
        return dict(sorted(found.items()))


def _link_itself(path: Path) -> Path:
    return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()


def _backup(path: Path) -> Path:
    return path.with_name(f".{path.name}.before-samebytes")


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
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
