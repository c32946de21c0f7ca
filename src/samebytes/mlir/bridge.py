"""Custom syntax and bytecode, converted to and from the generic form by real MLIR."""

import os
import re
import subprocess
import tempfile
import threading
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from samebytes.errors import InputError
from samebytes.ir.attributes import quoted

# `iree.compiler.ir` is this module, plus attribute builders that take 0.1 s to import NumPy.
_BINDINGS = "iree.compiler._mlir_libs._mlir"
_BINDINGS_PACKAGE = "iree-base-compiler"
_BINDINGS_MLIR = "MLIR 23.0.0git"

# MLIR recurses once per level of nesting, and this holds the deepest that we let through.
_STACK_BYTES = 1 << 28

_DIAGNOSTIC = re.compile(r'(?:(?:<stdin>|"-"):(\d+):(\d+)\)?: )?error: (.*)')
_OWN_LOCATION = re.compile(r'"(?:-|<stdin>)"(?=:\d+:\d+)')


class Bridge(ABC):
    def to_generic(self, data: bytes, name: str, first_line: int, locations: bool) -> str:
        """Verify `data`, which starts on line `first_line` of the file `name`, and convert it."""
        try:
            text = self._convert(b"\n" * (first_line - 1) + data, True, locations)
        except _RejectedError as rejection:
            line, column, message = rejection.first_diagnostic()
            raise InputError(message + self._advice(), name, line, column) from None
        return _OWN_LOCATION.sub(lambda _: quoted(name), text) if locations else text

    def to_custom(self, generic: str, name: str, locations: bool) -> str:
        try:
            return self._convert(generic.encode(), False, locations).rstrip("\n") + "\n"
        except _RejectedError as rejection:
            message = rejection.first_diagnostic()[2]
            message = f"MLIR rejects the result, which --generic shows: {message}"
            raise InputError(message, name) from None

    @abstractmethod
    def _convert(self, data: bytes, generic: bool, locations: bool) -> str: ...

    def _advice(self) -> str:
        return ""


class _RejectedError(Exception):
    """Carries MLIR's diagnostics, as `mlir-opt` prints them."""

    def first_diagnostic(self) -> tuple[int, int, str]:
        match = _DIAGNOSTIC.search(str(self))
        if match is None:
            return 0, 0, str(self).strip().partition("\n")[0]
        return int(match[1] or 0), int(match[2] or 0), match[3].strip()


class Tool(Bridge):
    """The user's own `mlir-opt`, or a tool built like it."""

    def __init__(self, program: str) -> None:
        self.program = program

    def _convert(self, data: bytes, generic: bool, locations: bool) -> str:
        command = [self.program, "--allow-unregistered-dialect", "--mlir-disable-threading"]
        command += ["--mlir-print-op-generic"] * generic + ["--mlir-print-debuginfo"] * locations
        try:
            result = subprocess.run(command, input=data, capture_output=True, check=False)
        except OSError as error:
            raise InputError(f"cannot run '{self.program}': {error.strerror}") from None
        if result.returncode < 0:  # What it printed holds addresses, which vary.
            raise _RejectedError(f"'{self.program}' died of signal {-result.returncode}")
        if result.returncode or not result.stdout.strip():
            silence = f"'{self.program}' printed no MLIR, and exited with {result.returncode}"
            raise _RejectedError(result.stderr.decode(errors="replace") or silence)
        return result.stdout.decode(errors="replace")


class Bindings(Bridge):
    """The MLIR inside `iree-base-compiler`, in this process."""

    def _convert(self, data: bytes, generic: bool, locations: bool) -> str:
        try:
            ir = import_module(_BINDINGS).ir
        except ImportError:
            raise _RejectedError(f"custom syntax needs the package {_BINDINGS_PACKAGE}") from None
        usual_stack = threading.stack_size(_STACK_BYTES)
        try:
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(_reprint, ir, data, generic, locations).result()
        finally:
            threading.stack_size(usual_stack)

    def _advice(self) -> str:
        return (
            f"\nnote: for a dialect or version other than the built-in {_BINDINGS_MLIR}, "
            "name your own tool with --mlir-opt TOOL"
        )


def _reprint(ir: Any, data: bytes, generic: bool, locations: bool) -> str:
    context = ir.Context()  # With all dialects loaded: `index` cannot be loaded on demand.
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    # Warnings would go to standard error. Errors reach the exception first.
    with context.attach_diagnostic_handler(lambda _: True):
        try:
            module = ir.Module.parse(data, context)
        except ir.MLIRError as error:
            lines = [f"{each.location}: error: {each.message}" for each in error.error_diagnostics]
            raise _RejectedError("\n".join(lines) or str(error)) from None
    # Printing to a path is three times as fast as printing to a Python string.
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "module.mlir")
        module.operation.print(
            file=path,
            print_generic_op_form=generic,
            enable_debug_info=locations,
            assume_verified=True,
        )
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read()


def describe_bindings() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        installed = version(_BINDINGS_PACKAGE)
    except PackageNotFoundError:
        return f"none ({_BINDINGS_PACKAGE} is not installed); use --mlir-opt TOOL"
    mlir = _BINDINGS_MLIR if installed.startswith("3.11.") else "an untested MLIR"
    return f"{mlir} from {_BINDINGS_PACKAGE} {installed}"
