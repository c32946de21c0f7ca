"""Replacing parts of another library, for good or for the length of a `with`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Self


class Patches:
    """Each of `replacements` is an object, the name of an attribute, and its new value."""

    def __init__(self, replacements: Iterable[tuple[object, str, object]] = ()) -> None:
        self._undoings: list[Callable[[], object]] = []
        for replacement in replacements:
            self.replace(*replacement)

    def replace(self, owner: object, name: str, value: object) -> None:
        if name in vars(owner):
            self.on_disable(partial(setattr, owner, name, vars(owner)[name]))
        else:
            self.on_disable(partial(delattr, owner, name))
        setattr(owner, name, value)

    def on_disable(self, undo: Callable[[], object]) -> None:
        self._undoings.append(undo)

    def disable(self) -> None:
        while self._undoings:
            self._undoings.pop()()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()
