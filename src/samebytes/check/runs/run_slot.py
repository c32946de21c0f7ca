"""The folders and files of one run at a time. Runs that go on side by side each have a slot."""

import os
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from samebytes.check.causes.catalogue import UMASK
from samebytes.check.causes.variation import Variation
from samebytes.check.command import Command, InconclusiveError
from samebytes.check.runs.caches import Caches
from samebytes.check.runs.result import STDERR, STDOUT
from samebytes.check.runs.shim import Shim
from samebytes.check.system import machine
from samebytes.errors import InputError


@dataclass(frozen=True)
class DumpRequest:
    """How to make a command print its IR: `flags` for itself, and others for the programs that it
    starts, by their names. The folder `hook` goes on PYTHONPATH."""

    flags: tuple[str, ...] = ()
    flags_by_program: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    hook: str = ""


class RunSlot:
    def __init__(self, folder: Path, command: Command, is_output: Callable[[str], bool]) -> None:
        folder.mkdir()
        self.shim = Shim(folder, os.path.realpath(command.cwd))
        self.streams = {STDOUT: folder / "stdout", STDERR: folder / "stderr"}
        self._caches = Caches(folder / "caches", command.environment, is_output)

    def launcher(
        self, command: Command, variation: Variation, dumps: DumpRequest, files: list[int]
    ) -> Callable[[], subprocess.Popen[bytes]]:
        """Prepare a run whose three streams are the descriptors `files`."""
        added = self._caches.empty(variation) | dict(dumps.variables)
        added |= variation.variables(command.environment)
        environment = self.shim.prepare(variation, command.environment, added, dumps.hook)
        self.shim.add_flags(dumps.flags_by_program)
        words, umask = [*command.words, *dumps.flags], _umask(variation)

        def launch() -> subprocess.Popen[bytes]:
            try:
                return subprocess.Popen(
                    words,
                    stdin=files[0],
                    stdout=files[1],
                    stderr=files[2],
                    cwd=command.cwd,
                    env=environment,
                    umask=umask,
                    start_new_session=True,
                    # All of ours close on exec. To close them sooner, some builds of Python open
                    # /proc/self/fd, and the filter would stop that before anybody answers it.
                    close_fds=False,
                )
            except OSError as error:
                kind = InputError if machine.is_shortage(error) else InconclusiveError
                raise kind(f"cannot start '{words[0]}': {error.strerror}") from None

        return launch


def _umask(variation: Variation) -> int:
    """For `Popen`, to which -1 means ours."""
    if not variation.seed_of(UMASK):
        return -1
    ours = os.umask(0o077)
    os.umask(ours)
    return 0o027 if ours == 0o077 else 0o077
