"""What the command is about to do to a file, as `seccomp` tells it."""

import os
from pathlib import Path


class Observer:
    """Told of each change that concerns it before it is made. The call may yet fail."""

    sees_reading = False  # Whether a file that is opened only to be read stops the command too.

    def concerns(self, path: Path) -> bool:
        return False

    def reading(self, path: Path) -> None:
        """Its content is passed on: it is opened to be read, or gets another name."""

    def creating(self, path: Path) -> None:
        """A name that the call makes only if it is free."""

    def replacing(self, path: Path) -> None:
        self.creating(path)

    def removing(self, path: Path) -> None:
        """By deleting it or by renaming it."""

    def altering(self, path: Path) -> None:
        """Its mode changes, or it gets another name, through which it may be written."""

    def writing(self, path: Path, flags: int) -> bool:
        """It is being opened with `flags`. True sends what is written nowhere."""
        if flags & os.O_CREAT:
            self.creating(path)
        return False

    def tick(self) -> None:
        """Called often while the command runs."""


def is_device(path: Path) -> bool:
    return path.parts[1:2] in [("proc",), ("sys",)] or path.parent == Path("/dev")
