"""One command on several files, with the same output in the same order however many jobs run."""

import os
import sys
from collections.abc import Callable, Generator
from functools import partial

from samebytes import files
from samebytes.cli.common import BAD_INPUT, free_last_program, report, show_status
from samebytes.errors import InputError

Result = str | bytes | list[bytes | memoryview]
Read = Callable[[], bytes]  # Gives a file's contents, which nothing else then holds.
Say = Callable[[str], None]
Work = Callable[[str, Read, Say], Result]  # For a file's path. It is pickled.
# For each file, what says its messages and gives its result, or raises its error.
Results = Generator[Callable[[], Result], None, None]

# Below both, starting processes takes longer than it saves.
_MANY_FILES = 16
_MANY_BYTES = 1 << 18
_BAR = 30


def for_each_file(
    paths: list[str], work: Work, finish: Callable[[str, Result], None], jobs: int | None
) -> int:
    """Go on after a bad file, and return the exit status."""
    status, workers = 0, min(len(paths), jobs or _usual_jobs(paths))
    results = _in_parallel(paths, work, workers) if workers > 1 else _in_turn(paths, work)
    try:
        for number, (path, result) in enumerate(zip(paths, results, strict=True), 1):
            try:
                finish(path, result())
            except InputError as error:
                report(str(error))
                status = BAD_INPUT
            if number < len(paths):
                done = _BAR * number // len(paths)
                show_status(f"[{'#' * done:{_BAR}}] {number:,} of {len(paths):,}")
    finally:
        show_status("")
        results.close()
    return status


def _usual_jobs(paths: list[str]) -> int:
    if (
        len(paths) < _MANY_FILES
        and sum(os.path.getsize(p) for p in paths if os.path.isfile(p)) < _MANY_BYTES
    ):
        return 1
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _in_turn(paths: list[str], work: Work) -> Results:
    for index, path in enumerate(paths):
        if index:
            free_last_program()
        yield partial(work, path, partial(files.read_bytes, path), report)


def _in_parallel(paths: list[str], work: Work, workers: int) -> Results:
    from samebytes.cli.workers import in_order  # Slow to import.

    return in_order(paths, work, workers)
