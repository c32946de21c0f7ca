"""Custom syntax and bytecode, converted to and from the generic form by real MLIR."""

import io
import re
from abc import ABC, abstractmethod

from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING, Any
from samebytes.ir.syntax import quoted
from samebytes.mlir.aliases import inlining_limit

_DIAGNOSTIC = r'(?:(?:<stdin>|"-"):(\d+):(\d+)\)?: )?error: (.*)'
_OWN_LOCATION = rb'"(?:-|<stdin>)"(?=:\d+:\d+)'
_TEXT_PER_BYTE = 32  # Of bytecode, generously.

if TYPE_CHECKING:
    from typing import Literal

    Form = Literal["generic", "custom", "bytecode"]
else:
    Form = str


class NoAnswerError(InputError):
    """MLIR has failed to run or to finish, so the input may be right."""


class Bridge(ABC):
    def to_generic(self, data: bytes, name: str, first_line: int, locations: bool) -> bytes:
        """Verify `data`, which starts on line `first_line` of the file `name`, and convert it."""
        try:
            text = self.convert(b"\n" * (first_line - 1) + data, "generic", locations)
        except FailedError as error:
            raise NoAnswerError(str(error), name) from None
        except RejectedError as rejection:
            line, column, message = rejection.first_diagnostic()
            raise InputError(message + self._advice(), name, line, column) from None
        if locations:
            text = re.sub(_OWN_LOCATION, quoted(name).encode().replace(b"\\", b"\\\\"), text)
        return _as_utf8(text)

    def to_custom(self, generic: bytes, name: str, locations: bool) -> bytes:
        return _as_utf8(self.write(generic, "custom", name, locations)).rstrip(b"\n") + b"\n"

    def write(self, generic: bytes, form: Form, name: str, locations: bool) -> bytes:
        try:
            return self.convert(generic, form, locations)
        except RejectedError as rejection:
            message = rejection.first_diagnostic()[2]
            if not isinstance(rejection, FailedError):
                message = f"MLIR rejects the result, which --generic shows: {message}"
            raise InputError(message, name) from None

    def probe(self, text: str, name: str) -> str:
        """The generic form of a program of our own, which shows how this MLIR spells its ops."""
        try:
            return self.convert(text.encode(), "generic", False).decode(errors="replace")
        except RejectedError as rejection:
            message = f"cannot learn how MLIR numbers its enums: {rejection.first_diagnostic()[2]}"
            raise InputError(message, name) from None

    @abstractmethod
    def convert(self, data: bytes, form: Form, locations: bool) -> bytes: ...

    def _advice(self) -> str:
        return ""


def _as_utf8(text: bytes) -> bytes:
    return text if text.isascii() else text.decode(errors="replace").encode()


class RejectedError(Exception):
    """Carries MLIR's diagnostics, as `mlir-opt` prints them."""

    def first_diagnostic(self) -> tuple[int, int, str]:
        match = re.search(_DIAGNOSTIC, str(self))
        if match is None:
            return 0, 0, str(self).strip().partition("\n")[0]
        return int(match[1] or 0), int(match[2] or 0), match[3].strip()


class FailedError(RejectedError):
    """MLIR has not answered, so the program may not be at fault."""

    def first_diagnostic(self) -> tuple[int, int, str]:
        return 0, 0, str(self)


class Bounded(io.BytesIO):
    """Takes what MLIR prints for `data`. Bytecode shares attributes as aliases do, and we cannot
    look into it beforehand."""

    def __init__(self, data: bytes) -> None:
        self.limit = inlining_limit(_TEXT_PER_BYTE * len(data))

    def write(self, text: Any) -> int:
        if self.tell() > self.limit:
            raise FailedError(f"it expands to more than {self.limit:,} characters, the limit")
        return super().write(text)
