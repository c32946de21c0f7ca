"""Running a command so that each of its Python processes loads a part of samebytes."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from samebytes.errors import InputError
from samebytes.orphans import die_with_parent

# Each purpose has variables of its own, so that one such command may run the other.
RACES, ENABLE = "SAMEBYTES_RACES", "SAMEBYTES_ENABLE"

_HOOK = Path(__file__).parent / "hook"
_SECONDS_BETWEEN_LOOKS = 0.1


def run_with_hooks(
    purpose: str,
    command: Sequence[str],
    hooks: Mapping[str, str],
    variables: Mapping[str, str],
    on_line: Callable[[bytes], None],
    stdout: int | None = None,
    on_start: Callable[["subprocess.Popen[bytes]"], None] = lambda _: None,
) -> int:
    """`hooks` has, for a package, the module whose `install` is called once that has been imported,
    and after a colon any argument for it. `on_line` gets each line that the processes `send`.
    Returns the command's exit status."""
    with (
        tempfile.TemporaryDirectory(prefix="samebytes-") as folder,
        open(os.path.join(folder, "mailbox"), "w+b") as mailbox,
    ):
        environment = {**os.environ, **variables, _mailbox(purpose): mailbox.name}
        environment[f"{purpose}_HOOKS"] = " ".join(map("=".join, hooks.items()))
        paths = [str(_HOOK), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(paths)
        try:
            process = subprocess.Popen(
                command, env=environment, stdout=stdout, close_fds=False, preexec_fn=die_with_parent
            )
        except OSError as error:
            is_script = command[0].endswith(".py") and os.path.isfile(command[0])
            reason = "put `python` before it" if is_script else error.strerror
            raise InputError(f"cannot run '{command[0]}': {reason}") from None
        unfinished = b""
        try:
            on_start(process)
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_BETWEEN_LOOKS)
                *lines, unfinished = (unfinished + mailbox.read()).split(b"\n")
                for line in lines:
                    on_line(line)
        finally:
            process.terminate()
        return process.returncode


def is_under(purpose: str) -> bool:
    """Whether this is a process of such a command."""
    return _mailbox(purpose) in os.environ


def send(purpose: str, line: str) -> None:
    """From a process of the command. One write, so that no other's line comes between."""
    with suppress(OSError):  # It has outlived the command, or is another user's.
        descriptor = os.open(os.environ[_mailbox(purpose)], os.O_WRONLY | os.O_APPEND)
        with open(descriptor, "wb", buffering=0) as mailbox:
            mailbox.write(line.encode())


def _mailbox(purpose: str) -> str:
    return f"{purpose}_MAILBOX"
