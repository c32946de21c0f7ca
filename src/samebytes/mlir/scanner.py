"""A cursor over MLIR text: white space, comments, names and strings."""

import re

from samebytes.errors import InputError
from samebytes.hints import Final, final, i64
from samebytes.ir.large_constants import SHORTEST, LargeConstants
from samebytes.ir.source import Source
from samebytes.ir.syntax import escaped
from samebytes.mlir.spans import end_of_hexadecimal

MAX_NESTING: Final = 10_000
TOO_DEEP: Final = f"nested more than {MAX_NESTING:,} deep, which is the limit"

_STRING: Final = rb'"(?:[^"\\\n\v\f]++|\\["\\nt]|\\[0-9a-fA-F]{2})*+'
_ESCAPABLE: Final = rb"\\[0-9a-fA-F]{2}|\\.|[^ -~]"
_SHORT_ESCAPES: Final = {b'\\"': b'"', b"\\\\": b"\\", b"\\n": b"\n", b"\\t": b"\t"}


def is_word_character(code: i64) -> bool:
    return (
        ord("0") <= code <= ord("9")
        or ord("a") <= code <= ord("z")
        or ord("A") <= code <= ord("Z")
        or code == ord("_")
        or code == ord(".")
        or code == ord("$")
    )


def _is_space(code: i64) -> bool:
    return code == ord(" ") or code == ord("\n") or code == ord("\r") or code == ord("\t")


def _respelled(match: re.Match[bytes]) -> bytes:
    text = match[0]
    if len(text) > 1:
        text = _SHORT_ESCAPES.get(text) or bytes.fromhex(text[1:].decode())
    return escaped(text).encode()


@final
class Scanner:
    """It reads bytes of UTF-8, and makes a string only of a token that is asked for. `text` ends in
    a byte that no token has, so only white space needs a test for the `end`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.data if source.data.endswith(b"\n") else source.data + b"\0"
        self.end: i64 = len(source.data)
        self.position: i64 = 0

    def peek(self) -> i64:
        """Skip white space and comments, and return the next byte, or 0 at the end."""
        position = self.position
        while position < self.end:
            code: i64 = self.text[position]
            if code == ord("/") and self.text[position + 1] == ord("/"):
                position = self._end_of_line(position)
            elif code <= ord(" ") and _is_space(code):
                position += 1
            else:
                self.position = position
                return code
        self.position = position
        return 0

    def _end_of_line(self, position: i64) -> i64:
        while position < self.end and self.text[position] not in b"\n\r":
            position += 1
        return position

    def skip_space(self) -> i64:
        """Like `peek`, where there are no comments."""
        while _is_space(self.here()):
            self.position += 1
        return self.here()

    def here(self) -> i64:
        """The byte at `position`, or 0 at the end."""
        return self.text[self.position] if self.position < self.end else 0

    def at_end(self) -> bool:
        return self.peek() == 0 and self.position == self.end

    def accept(self, code: i64) -> bool:
        if self.peek() != code:
            return False
        self.position += 1
        return True

    def expect(self, code: i64) -> None:
        if not self.accept(code):
            raise self.expected(f"'{chr(code)}'")

    def looking_at(self, token: bytes) -> bool:
        return self.peek() == token[0] and self.has_at(self.position, token)

    def has_at(self, position: i64, token: bytes) -> bool:
        for offset in range(i64(len(token))):
            if self.text[position + offset] != token[offset]:
                return False
        return True

    def accept_token(self, token: bytes) -> bool:
        found = self.looking_at(token)
        if found:
            self.position += len(token)
        return found

    def since(self, start: i64) -> str:
        """What has been read from `start` on."""
        return self.text[start : self.position].decode()

    def character(self) -> str:
        """The one that starts here, however many bytes it has."""
        start = self.position
        self.position += 1
        while self.here() & 0xC0 == 0x80:
            self.position += 1
        return self.since(start)

    def word(self) -> str:
        """The keyword or number that starts here."""
        start = self.position
        while is_word_character(self.here()):
            self.position += 1
        return self.since(start)

    def name(self) -> str:
        """The `%value`, `^block`, `#alias` or `!alias` that starts here."""
        start = self.position
        self.skip_name()
        return self.since(start)

    def skip_name(self) -> None:
        end = self.position + 1
        while is_word_character(code := i64(self.text[end])) or (
            code == ord("-") and self.text[end + 1] != ord(">")
        ):
            end += 1
        self.position = end

    def string(self) -> str:
        """The string that starts here, in quotes, with the escapes that MLIR would print."""
        text, start = self.text, self.position
        end = start + 1
        while ord(" ") <= (code := i64(text[end])) <= ord("~") and code != ord("\\"):
            end += 1
            if code == ord('"'):
                self.position = end
                return self.since(start)
        match = re.compile(_STRING).match(text, start)
        assert match is not None
        end = match.end()
        if text[end : end + 1] == b"\\":
            raise self.error_at(end, "unknown escape in a string")
        if text[end : end + 1] != b'"':
            raise self.error_at(start, "this string is never closed")
        self.position = end + 1
        return re.sub(_ESCAPABLE, _respelled, text[start : end + 1]).decode()

    def string_of_data(self, constants: LargeConstants) -> str:
        """As `string`, but a long one of hexadecimal digits is abbreviated."""
        if self.has_at(self.position, b'"0x'):
            start = self.position + 3
            end = end_of_hexadecimal(self.text, start)
            if end - start >= SHORTEST and self.text[end] == ord('"'):
                self.position = end + 1
                return constants.abbreviation(memoryview(self.text)[start:end])
        return constants.abbreviated(self.string())

    def error_at(self, position: i64, message: str) -> InputError:
        return self.source.error(position, message)

    def expected(self, what: str) -> InputError:
        if self.at_end():
            return self.error_at(self.position, f"expected {what}, found the end of the file")
        start = self.position
        found, self.position = self.character(), start
        return self.error_at(start, f"expected {what}, found {found!a}")
