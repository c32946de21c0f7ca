"""Holding back what Triton prints while it compiles the normal form, until that has worked."""

import io
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import IO

# It prints the held text if this process dies, as in one of LLVM's assertions, or tells it to.
_KEEPER = 'read -r verdict; [ "$verdict" = drop ] || cat "/dev/fd/$0" >&2'


@contextmanager
def muted_if_failing() -> Iterator[None]:
    """MLIR writes to the process's standard error, where its words cannot be told from those of
    another thread. So nothing is held back unless this is the only one."""
    if threading.active_count() > 1:
        yield
        return
    with ExitStack() as stack:
        with suppress(OSError):  # A lack of files or processes must not change the binary.
            stack.enter_context(_standard_error_held())
        printed = stack.enter_context(redirect_stdout(io.StringIO()))
        yield
    if printed.getvalue():
        print(printed.getvalue(), end="")


@contextmanager
def _standard_error_held() -> Iterator[None]:
    with tempfile.TemporaryFile() as held:
        command = ["/bin/sh", "-c", _KEEPER, str(held.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[held.fileno()]) as keeper:
            try:
                with _standard_error_to(held):
                    yield
            except Exception:
                keeper.communicate(b"drop\n")
                raise
            keeper.communicate(b"print\n" if held.tell() else b"drop\n")


@contextmanager
def _standard_error_to(file: IO[bytes]) -> Iterator[None]:
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
