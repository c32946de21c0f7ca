"""Turning offsets into the lines and columns that people read."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from samebytes.errors import InputError
from samebytes.hints import Final, final

_PAST_THE_END: Final = 1 << 60


@final
class Source:
    """UTF-8 that starts on line `first_line` of the file `name`. Positions count its bytes. A
    binary has no `data`, and its positions count words.

    If the text is what MLIR printed for the file, `find_places` says where in the file the op at
    each position is. That is slow, and good input seldom needs it."""

    def __init__(
        self, name: str, data: bytes, first_line: int = 1, is_binary: bool = False
    ) -> None:
        self.name = name
        self.data = data
        self.first_line = first_line
        self.is_binary = is_binary
        self.is_own_text = not is_binary  # And not what MLIR printed for it.
        self.find_places: Callable[[], dict[int, tuple[int, int]]] | None = None
        self._places: dict[int, tuple[int, int]] = {}
        self._line_starts = [0]  # As far as they have been needed.
        self._continuations: list[int] | None = None  # Where the bytes are that begin no character.

    def line_and_column(self, position: int) -> tuple[int, int]:
        starts = self._line_starts
        while starts[-1] <= position:
            starts.append(self.data.find(b"\n", starts[-1]) + 1 or _PAST_THE_END)
        index = bisect_right(starts, position) - 1
        column = self._characters_before(position) - self._characters_before(starts[index]) + 1
        return self.first_line + index, column

    def _characters_before(self, position: int) -> int:
        if self._continuations is None:
            matches = [] if self.data.isascii() else re.finditer(rb"[\x80-\xbf]", self.data)
            self._continuations = [each.start() for each in matches]
        return position - bisect_left(self._continuations, position)

    def place_in_file(self, position: int) -> tuple[int, int]:
        """A line and a column of what the user wrote, or zeros."""
        if self.is_own_text:
            return self.line_and_column(position)
        if self.find_places is not None:
            self._places, self.find_places = self.find_places(), None
        return self._places.get(position, (0, 0))

    def find_name(self, name: str, start: int) -> int:
        """Where `name` is next mentioned whole. For messages only."""
        match = re.compile(re.escape(name.encode()) + rb"(?![\w.$-])").search(self.data, start)
        return match.start() if match else start

    def error(self, position: int, message: str) -> InputError:
        if self.is_binary:
            return InputError(f"word {position}: {message}", self.name)
        line, column = self.place_in_file(position)
        return InputError(message, self.name, line, column)
