"""Custom syntax and bytecode, converted to and from the generic form by real MLIR."""

import io
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from typing import Any, Literal

from samebytes.errors import InputError
from samebytes.ir.syntax import quoted
from samebytes.mlir.aliases import inlining_limit

_DIAGNOSTIC = re.compile(r'(?:(?:<stdin>|"-"):(\d+):(\d+)\)?: )?error: (.*)')
# It is at a line of the input, or at a location that the input states.
_OF_THE_INPUT = re.compile(r"(?:<stdin>)?:\d+:\d+: error: |<unknown>:0: error: ")
_OWN_LOCATION = re.compile(r'"(?:-|<stdin>)"(?=:\d+:\d+)')
_STACK_FRAME = re.compile(r"\s*#?\d+ .*0x[0-9a-f]{6}")  # Its addresses vary from run to run.
_FLAGS = {"generic": ["--mlir-print-op-generic"], "custom": [], "bytecode": ["--emit-bytecode"]}
_LAST_LINES = 10
_TEXT_PER_BYTE = 32  # Of bytecode, generously.

Form = Literal["generic", "custom", "bytecode"]


class NoAnswerError(InputError):
    """MLIR has failed to run or to finish, so the input may be right."""


class Bridge(ABC):
    def to_generic(self, data: bytes, name: str, first_line: int, locations: bool) -> str:
        """Verify `data`, which starts on line `first_line` of the file `name`, and convert it."""
        try:
            text = self.convert(b"\n" * (first_line - 1) + data, "generic", locations).decode(
                errors="replace"
            )
        except FailedError as error:
            raise NoAnswerError(str(error), name) from None
        except RejectedError as rejection:
            line, column, message = rejection.first_diagnostic()
            raise InputError(message + self._advice(), name, line, column) from None
        return _OWN_LOCATION.sub(lambda _: quoted(name), text) if locations else text

    def to_custom(self, generic: str, name: str, locations: bool) -> str:
        printed = self.write(generic, "custom", name, locations)
        return printed.decode(errors="replace").rstrip("\n") + "\n"

    def write(self, generic: str, form: Form, name: str, locations: bool) -> bytes:
        try:
            return self.convert(generic.encode(), form, locations)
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


class RejectedError(Exception):
    """Carries MLIR's diagnostics, as `mlir-opt` prints them."""

    def first_diagnostic(self) -> tuple[int, int, str]:
        match = _DIAGNOSTIC.search(str(self))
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


def start(command: list[str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    except OSError as error:
        raise NoAnswerError(f"cannot run '{command[0]}': {error.strerror}") from None


def run(command: list[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
    process = start(command)
    # `communicate` would take any amount of output, so it gets the other two streams only.
    output, process.stdout, printed = process.stdout, None, Bounded(data)
    assert output is not None
    with process, ThreadPoolExecutor(1) as thread, output:
        ending = thread.submit(process.communicate, data)
        try:
            shutil.copyfileobj(output, printed)
        except BaseException:
            process.kill()
            raise
        said = ending.result()[1]
    return subprocess.CompletedProcess(command, process.returncode, printed.getvalue(), said)


def failure(who: str, result: subprocess.CompletedProcess[bytes]) -> FailedError:
    """How a process ended, and its own last words."""
    status, said = result.returncode, result.stderr.strip() or result.stdout
    end = (
        f"died of signal {-status}" if status < 0 else f"printed no MLIR, and exited with {status}"
    )
    lines = said.decode(errors="replace").splitlines()
    last = [line for line in lines if line.strip() and not _STACK_FRAME.match(line)][-_LAST_LINES:]
    return FailedError("\n  ".join([f"{who} {end}", *[line[:500] for line in last]]))


class Tool(Bridge):
    """The user's own `mlir-opt`, or a tool built like it."""

    def __init__(self, program: str) -> None:
        self.program = program

    def convert(self, data: bytes, form: Form, locations: bool) -> bytes:
        command = [self.program, "--allow-unregistered-dialect", "--mlir-disable-threading"]
        command += _FLAGS[form]
        if locations:
            command.append("--mlir-print-debuginfo")
        result = run(command, data)
        if result.returncode == 0 and result.stdout.strip():
            return result.stdout
        said = result.stderr.decode(errors="replace")
        if result.returncode > 0 and (diagnostic := _OF_THE_INPUT.search(said)):
            raise RejectedError(said[diagnostic.start() :])
        raise failure(f"'{self.program}'", result)
