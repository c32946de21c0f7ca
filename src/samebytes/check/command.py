"""What to run, what counts as its result, and how to check it."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

from samebytes.check.causes.catalogue import FACTOR_NAMED
from samebytes.check.masks import require_sound
from samebytes.errors import InputError

DEFAULT_TIMEOUT = 300.0
FEWEST_RUNS = 3
# What may be a file's name, within a word that is a script or an option.
WORD_IN_SCRIPT = re.compile(r"""[^\s=<>'"@;|&()]+""")

Argument = str | os.PathLike[str]


class InconclusiveError(Exception):
    """Nothing more can be learnt of a command, for the reason given."""


@dataclass(frozen=True)
class Command:
    """A run's result is its exit status, its two streams, and the files or folders `outputs`.

    Lines that match one of the regular expressions `masks` do not count. `stdin` is replayed to
    every run. `timeout` is in seconds, for each run. `outputs` are relative to `cwd`.
    """

    arguments: Sequence[Argument]
    outputs: Sequence[Argument] = ()
    ignore_stderr: bool = False
    masks: Sequence[str] = ()
    stdin: bytes | BinaryIO = b""
    timeout: float = DEFAULT_TIMEOUT
    cwd: Argument = "."
    env: Mapping[str, str] | None = None

    @property
    def words(self) -> list[str]:
        return [os.fspath(argument) for argument in self.arguments]

    @property
    def environment(self) -> Mapping[str, str]:
        return os.environ if self.env is None else self.env


@dataclass(frozen=True)
class Options:
    """As `check` describes them. `held` are factors. Of a call that `is_in_suite`, every file
    that a run writes is compared and undone, and `shared_folders` is its `SharedFolders` file.
    All its calls have one folder of `earlier_places`."""

    locate: bool = True
    runs: int | None = None
    held: Sequence[str] = ()
    jobs: int | None = None
    reduce: str | None = None
    keep: str | None = None
    is_in_suite: bool = False
    shared_folders: str | None = None
    earlier_places: str | None = None

    def __post_init__(self) -> None:
        if self.runs is not None and self.runs < FEWEST_RUNS:
            raise InputError(f"a check takes at least {FEWEST_RUNS} runs")
        if self.jobs is not None and self.jobs < 1:
            raise InputError("a check takes at least 1 job")
        if all(factor in self.held for factor in FACTOR_NAMED):
            raise InputError("with every cause held, a check would vary nothing")


def portable(command: Command | Sequence[Argument]) -> Command:
    """A sound command, of which all but an open `stdin` survives pickling."""
    if not isinstance(command, Command):
        command = Command(command)
    if isinstance(command.arguments, str) or not command.arguments:
        raise InputError("a command is a list of words, the program first")
    for name, given in [("outputs", command.outputs), ("masks", command.masks)]:
        if isinstance(given, str):
            raise InputError(f"{name} is a list, not one string")
    masks = list(command.masks)
    for mask in masks:
        require_sound(mask)
    return replace(
        command,
        arguments=command.words,
        outputs=[os.fspath(each) for each in command.outputs],
        masks=masks,
        stdin=command.stdin.read() if isinstance(command.stdin, io.BytesIO) else command.stdin,
        cwd=os.fspath(command.cwd),
        env=dict(command.environment),
    )
