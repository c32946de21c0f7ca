"""One run of the command, under one variation."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.outputs import Outputs
from samebytes.check.process import orphans_killed, run_process
from samebytes.check.result import STDERR, STDOUT, Result, Store
from samebytes.check.shim import Shim, Tally
from samebytes.check.standard_input import StandardInput
from samebytes.check.variation import Variation
from samebytes.errors import InputError

Progress = Callable[[str], None]


class InconclusiveError(Exception):
    """Nothing more can be learnt, for the reason given."""


@dataclass(frozen=True)
class Run:
    variation: Variation
    result: Result
    tally: Tally


class Runner:
    """`stderr` and `shim` describe the latest run."""

    def __init__(
        self, command: Command, folder: Path, outputs: Outputs, progress: Progress
    ) -> None:
        self.command = command
        self.history: list[Run] = []
        self.activity = ""
        self.stderr = folder / "stderr"
        self.shim = Shim(folder)
        self.stdin = StandardInput(command.stdin, folder / "stdin")
        self._folder = folder
        self._outputs = outputs
        self._progress = progress
        self._store = Store(folder, command.masks)

    def run(self, variation: Variation, flags: Sequence[str] = (), hook: str = "") -> Run:
        """Raises `InconclusiveError` if the command cannot start or does not end."""
        command = self.command
        self._progress(f"run {len(self.history) + 1}: {self.activity or variation}")
        self._outputs.clear()
        streams = {STDOUT: self._folder / "stdout", STDERR: self.stderr}
        status = self._execute(variation, [*command.words, *flags], hook, streams)
        if command.ignore_stderr or flags or hook:  # What we add asks for dumps on standard error.
            del streams[STDERR]
        files = streams | self._outputs.files()
        self.history.append(Run(variation, self._store.result(status, files), self.shim.tally()))
        if status is None:
            raise InconclusiveError(
                f"run '{variation}' took over {command.timeout:g} s, the limit that --timeout sets"
            )
        return self.history[-1]

    def _execute(
        self, variation: Variation, words: list[str], hook: str, streams: dict[str, Path]
    ) -> int | None:
        command = self.command
        environment = self.shim.prepare(
            variation, os.environ if command.env is None else command.env, hook
        )
        with (
            open(self.stdin.open(), "rb") as stdin,
            streams[STDOUT].open("wb") as stdout,
            streams[STDERR].open("wb") as stderr,
        ):

            def start() -> subprocess.Popen[bytes]:
                return subprocess.Popen(
                    words,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=command.cwd,
                    env=environment,
                    start_new_session=True,
                )

            try:
                with orphans_killed() if command.owns_children else nullcontext():
                    return run_process(start, variation, command.timeout, self._folder)
            except OSError as error:
                raise InconclusiveError(f"cannot start '{words[0]}': {error.strerror}") from None


@contextmanager
def runner_for(command: Command, progress: Progress) -> Iterator[Runner]:
    if isinstance(command.arguments, str) or not command.arguments:
        raise InputError("a command is a list of words, the program first")
    with tempfile.TemporaryDirectory(prefix="samebytes-") as folder, Outputs(command) as outputs:
        yield Runner(command, Path(folder), outputs, progress)
