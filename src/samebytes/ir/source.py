"""Turning offsets into the lines and columns that people read."""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Final, final

from samebytes.errors import InputError

_PAST_THE_END: Final = 1 << 60


@final
class Source:
    """Text that starts on line `first_line` of the file `name`. A binary has no text, and its
    positions count words.

    If the text is what MLIR printed for the file, `find_places` says where in the file the op at
    each position is. That is slow, and good input seldom needs it."""

    def __init__(self, name: str, text: str, first_line: int = 1, is_binary: bool = False) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line
        self.is_binary = is_binary
        self.is_own_text = not is_binary  # And not what MLIR printed for it.
        self.find_places: Callable[[], dict[int, tuple[int, int]]] | None = None
        self._places: dict[int, tuple[int, int]] = {}
        self._line_starts = [0]  # As far as they have been needed.

    def line_and_column(self, position: int) -> tuple[int, int]:
        starts = self._line_starts
        while starts[-1] <= position:
            starts.append(self.text.find("\n", starts[-1]) + 1 or _PAST_THE_END)
        index = bisect_right(starts, position) - 1
        return self.first_line + index, position - starts[index] + 1

    def place_in_file(self, position: int) -> tuple[int, int]:
        """A line and a column of what the user wrote, or zeros."""
        if self.is_own_text:
            return self.line_and_column(position)
        if self.find_places is not None:
            self._places, self.find_places = self.find_places(), None
        return self._places.get(position, (0, 0))

    def find_name(self, name: str, start: int) -> int:
        """Where `name` is next mentioned whole. For messages only."""
        match = re.compile(re.escape(name) + r"(?![\w.$-])").search(self.text, start)
        return match.start() if match else start

    def error(self, position: int, message: str) -> InputError:
        if self.is_binary:
            return InputError(f"word {position}: {message}", self.name)
        line, column = self.place_in_file(position)
        return InputError(message, self.name, line, column)
