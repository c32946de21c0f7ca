"""Telling that another process wrote to a file of the command's, before that file is taken back.

The filter announces each write of the command, and inotify reports those of all processes. One
that was reported and not announced is another's.
"""

import os
from collections import Counter
from pathlib import Path

from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.unrepeated import UnseenWrites
from samebytes.check.files.watch import inotify
from samebytes.check.files.watch.observer import Observer, is_device

# Equal events in a row are merged. OPEN keeps those of two writers apart.
_KINDS = inotify.OPEN | inotify.MODIFY | inotify.CLOSE_WRITE | inotify.CREATE | inotify.MOVED_TO

_Name = tuple[int | None, str]  # With the watch of its folder, which outlasts a rename of that.


class OtherWriters(Observer):
    """Hands each such version of a file to `unseen`."""

    def __init__(self, log: UndoLog, unseen: UnseenWrites) -> None:
        self._log = log
        self._unseen = unseen
        self._scratch = Path(os.path.realpath(log.scratch))
        self._inotify = inotify.Inotify()
        self._announced: Counter[tuple[_Name, int]] = Counter()
        self._unannounced: set[_Name] = set()
        self._moving_writers = 0  # How often the file that is being renamed is open for writing.
        self._has_lost_track = False

    def begin_run(self) -> None:
        self.tick()
        self._announced.clear()
        self._unannounced.clear()
        self._has_lost_track = False

    def end_run(self) -> None:
        self.tick()
        for path in sorted({*self._log.made, *self._log.saved}):
            if self.is_anothers(path):
                self._unseen.add(path, is_anothers=not self._has_lost_track)

    def is_anothers(self, path: Path) -> bool:
        return self._has_lost_track or (
            bool(self._unannounced) and self._name(path) in self._unannounced
        )

    def concerns(self, path: Path) -> bool:
        return not (is_device(path) or path.is_relative_to(self._scratch))

    def creating(self, path: Path) -> None:
        self._announced[self._rescued(path), inotify.CREATE] += 1

    def replacing(self, path: Path) -> None:
        name = self._rescued(path)
        self._announced[name, inotify.MOVED_TO] += 1
        self._announced[name, inotify.CLOSE_WRITE] += self._moving_writers
        self._moving_writers = 0

    def removing(self, path: Path) -> None:
        self._moving_writers = self._announced[self._rescued(path), inotify.CLOSE_WRITE]

    def writing(self, path: Path, flags: int) -> bool:
        if os.path.lexists(path):  # `Outputs` may yet take a stranger's file out of the way.
            will_fail = bool(flags & os.O_EXCL) and path in self._log.made
        else:
            will_fail = not flags & os.O_CREAT
        if not will_fail:
            self.creating(path)
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._announced[self._rescued(path), inotify.CLOSE_WRITE] += 1
        return False

    def tick(self) -> None:
        for event in self._inotify.events():
            name = event.watch, event.name
            if event.kind == inotify.OVERFLOW:
                self._has_lost_track = True
            elif event.kind == inotify.MODIFY:
                if not self._announced[name, inotify.CLOSE_WRITE]:
                    self._unannounced.add(name)
            elif event.kind in (inotify.CLOSE_WRITE, inotify.CREATE, inotify.MOVED_TO):
                if self._announced[name, event.kind]:
                    self._announced[name, event.kind] -= 1
                else:
                    self._unannounced.add(name)

    def _name(self, path: Path) -> _Name:
        return self._inotify.watch(path.parent, _KINDS), path.name

    def _rescued(self, path: Path) -> _Name:
        """The name of a file that the command is about to change, and that is then its own."""
        if (name := self._name(path)) in self._unannounced:
            self._unannounced.remove(name)
            if path in self._log.made or path in self._log.saved:
                self._unseen.add(path, is_anothers=True)
        return name
