"""The data of large constants, which is hashed and copied, but is kept out of the IR's text.

In place of `"0x..."` with 65,536 digits or more, an attribute or a resource has the first 4,096 of
them, and then a digest of all between two control characters. No other text has those. In a type,
a constant is held in full.
"""

import re

from samebytes.hints import Final, TypeAlias, final

SHORTEST: Final = 1 << 16
MARK: Final = "\x01"

_SHOWN: Final = 1 << 12  # So that constants nearly always sort as their whole texts would.
_ONLY_DIGITS: Final = r'"0x[0-9A-F]*+"'

Piece: TypeAlias = bytes | memoryview


@final
class LargeConstants:
    def __init__(self) -> None:
        self._digits: dict[str, memoryview] = {}

    def is_empty(self) -> bool:
        return not self._digits

    def abbreviation(self, digits: memoryview) -> str:
        """The string that stands for these digits, whose letters are capitals."""
        from hashlib import sha256

        digest = sha256(digits).hexdigest()
        self._digits[digest] = digits
        return f'"0x{bytes(digits[:_SHOWN]).decode()}{MARK}{digest}{MARK}"'

    def abbreviated(self, string: str) -> str:
        """Any string, in its quotes, as the IR holds it if it is a constant's data."""
        if len(string) < SHORTEST + len('"0x"') or not re.fullmatch(_ONLY_DIGITS, string):
            return string
        return self.abbreviation(memoryview(string.encode())[3:-1])

    def digits_of(self, abbreviation: str) -> memoryview:
        return self._digits[abbreviation.split(MARK)[1]]

    def full_size(self, text: str) -> int:
        digests = text.split(MARK)[1::2] if MARK in text else []
        return len(text) + sum([len(self._digits[each]) for each in digests])

    def pieces(self, text: bytes) -> list[Piece]:
        """`text` in full."""
        pieces: list[Piece] = []
        for index, part in enumerate(text.split(MARK.encode()) if self._digits else [text]):
            pieces.append(self._digits[part.decode()][_SHOWN:] if index % 2 else part)
        return pieces

    def in_full(self, text: str) -> str:
        return (
            b"".join(self.pieces(text.encode())).decode() if self._digits and MARK in text else text
        )
