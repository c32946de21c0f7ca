"""What each run wrote at the `--output` paths, as against what anybody else did."""

import os
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.unrepeated import UnseenWrites
from samebytes.check.files.watch.observer import Observer
from samebytes.check.system.terminal import printable
from samebytes.check.system.trees import entries, is_folder
from samebytes.errors import InputError


def guarded_paths(command: Command) -> list[Path]:
    """None lies within another. A command may write through a link or replace it, so both of
    its ends are guarded."""
    folder = Path(os.path.realpath(command.cwd))
    ends = list(dict.fromkeys(end for each in command.outputs for end in _ends(folder / each)))
    for path in ends:
        if folder.is_relative_to(path):
            raise InputError("an output cannot hold the folder that the command runs in", str(path))
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError("an output must be a file or a folder", str(path))
    return [end for end in ends if not any(other in end.parents for other in ends)]


def _ends(path: Path) -> list[Path]:
    try:
        path.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"cannot be an output: {error.strerror}", str(path)) from None
    target = path.resolve()
    return [path.parent.resolve() / path.name, target] if path.is_symlink() else [target]


class Outputs(Observer):
    """What the command was not seen to write is left alone. But where none of its writing can be
    seen, every new file counts, and goes to `UnseenWrites`."""

    def __init__(self, command: Command, log: UndoLog, is_watched: bool) -> None:
        folder = Path(os.path.realpath(command.cwd))
        self._named = {os.fspath(each): folder / each for each in command.outputs}
        self._log = log
        self._runs = 0
        self._seen: set[Path] = set()  # The outputs at which a write was seen,
        self._unseen = [] if is_watched else list(log.outputs)  # and will not be.
        self._strangers: dict[str, None] = {}
        log.set_aside()
        self._links = {
            path: hidden.readlink() for path, hidden in log.outputs.items() if hidden.is_symlink()
        }
        self._folders = dict.fromkeys(
            path / each.relative_to(hidden)
            for path, hidden in log.outputs.items()
            for each in filter(is_folder, entries(hidden))
        )

    def holds(self, path: Path) -> bool:
        return self._log.output_holding(path) is not None

    def is_expected_folder(self, path: Path) -> bool:
        return path in self._folders and is_folder(path)

    def begin_run(self) -> None:
        """Make the folders and links that the outputs had, which the command may expect."""
        self._runs += 1
        for path in [*self._folders, *self._links]:
            if os.path.lexists(path) and not is_folder(path):
                self.creating(path)
            self._log.will_make(path)
            if path in self._links:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(self._links[path])
            else:
                path.mkdir(parents=True, exist_ok=True)

    def concerns(self, path: Path) -> bool:
        return self.holds(path) or any(each.is_relative_to(path) for each in self._log.outputs)

    def creating(self, path: Path) -> None:
        if output := self._log.output_holding(path):
            if self._is_strangers(path):
                self._log.set_aside_too(path, output)
                path.unlink(missing_ok=True)
            if not is_folder(path):
                self._seen.add(output)
                self._log.will_make(path)

    def removing(self, path: Path) -> None:
        if (output := self._log.output_holding(path)) and self._is_strangers(path):
            self._log.set_aside_too(path, output)

    def tick(self) -> None:
        self._log.tick()

    def files(self, succeeded: bool) -> dict[str, Path]:
        """The files, links and new empty folders that the last run left, by the user's names."""
        if succeeded and self._runs == 1:  # A server or a container may have written for it.
            for root in self._log.outputs:
                is_known = root in self._seen or root in self._unseen
                if not is_known and any(map(self._is_strangers, entries(root))):
                    self._unseen.append(root)
        found = {}
        for name, path in self._named.items():
            root = Path(os.path.realpath(path))
            for each in entries(root):
                shown = name if each == root else os.path.join(name, each.relative_to(root))
                if is_folder(each):
                    if each == root or each in self._folders or os.listdir(each):
                        continue
                elif not (each.is_symlink() or each.is_file()):
                    continue
                if self._counts(each):
                    found[shown] = each
                else:
                    self._strangers[shown] = None
        return dict(sorted(found.items()))

    def settle_unseen(self, unseen: UnseenWrites) -> None:
        """Call after each run, however it ended, when its files have been read."""
        for path in [each for root in self._unseen for each in entries(root)]:
            if path not in self._log.made:
                unseen.add(path)
                self._log.will_make(path)

    def notes(self) -> list[str]:
        notes = [
            f"Who writes to {root} cannot be seen, so every new file there was compared."
            for root in self._unseen
        ]
        if names := ", ".join(map(printable, list(self._strangers)[:5])):
            notes.append(f"What other processes wrote was left alone, and not compared: {names}.")
        return notes

    def _counts(self, path: Path) -> bool:
        output = self._log.output_holding(path)
        return output is None or output in self._unseen or path in self._log.made

    def _is_strangers(self, path: Path) -> bool:
        return path not in self._log.made and os.path.lexists(path) and not is_folder(path)
