"""The lines that a check ignores."""

import re
from collections.abc import Iterable

from samebytes.errors import InputError

# A mask that matches each of these tells no line from another.
_ANY_LINES = [*map(chr, range(ord("!"), ord("~") + 1)), "  %0 = add i32 %a, 1 ; b" * 40]
_EXCEPTION = re.compile(r"\(\?<?!")  # As in `^(?!keep)`, which spares lines that we cannot guess.


def require_sound(mask: str) -> None:
    try:
        pattern = re.compile(mask)
    except re.error as error:
        raise InputError(f"the mask '{mask}' is no regular expression: {error}") from None
    if not _EXCEPTION.search(mask) and all(map(pattern.search, _ANY_LINES)):
        raise InputError(f"the mask '{mask}' matches every line, so nothing would be compared")


class Masks:
    def __init__(self, masks: Iterable[str]) -> None:
        self._patterns = [re.compile(mask) for mask in masks]

    def applied_to(self, data: bytes) -> bytes:
        """Binary data has no lines."""
        if not self._patterns or b"\0" in data:
            return data
        return b"".join(line for line in data.splitlines(keepends=True) if not self._hides(line))

    def _hides(self, line: bytes) -> bool:
        text = line.decode(errors="surrogateescape").rstrip("\r\n")
        return any(pattern.search(text) for pattern in self._patterns)
