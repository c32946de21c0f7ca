"""Whole-process CPU time and peak memory of commands, taken in turns so that noise hits all."""

import os
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TIME = "/usr/bin/time"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def measure(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """The median cost of each command."""
    samples = [[_run(command) for command in commands] for _ in range(rounds)]
    return [median(costs) for costs in zip(*samples, strict=True)]


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.megabytes for cost in costs),
    )


def _run(command: Command) -> Cost:
    """GNU time reports the memory: a child of this process would start from our own peak."""
    timed = [TIME, "--format=%M", *command]
    with subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{errors}")
    return Cost(usage.ru_utime + usage.ru_stime, int(errors.split()[-1]) / 1024)


def once_per_file(command: Command, paths: list[Path]) -> Command:
    """A file that the tool rejects, or dies on, still counts."""
    return [
        "sh",
        "-c",
        f'for f; do {" ".join(map(str, command))} "$f" -o /dev/null; done 2>&-; true',
        "sh",
        *paths,
    ]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
