"""The processes of `--jobs`. They only compute: files are read and written in the first."""

import gc
import multiprocessing
import os
import signal
from collections import deque
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import partial
from threading import Thread

from samebytes import files
from samebytes.cli.batch import Result, Results, Work
from samebytes.cli.common import free_last_program, report
from samebytes.errors import InputError

_Outcome = tuple[list[str], Result | InputError]

_AHEAD = 16  # Files for each worker. More would hold more memory, and fewer wait for a slow one.

_work: list[Work] = []  # In a worker, where it keeps what it has loaded from file to file.


def in_order(paths: list[str], work: Work, workers: int) -> Results:
    pool = ProcessPoolExecutor(workers, initializer=_begin, initargs=(work,))
    pending: deque[tuple[str, Future[_Outcome]]] = deque()
    try:
        for path in paths:
            pending.append((path, _submitted(pool, path)))
            if len(pending) > _AHEAD * workers:
                yield partial(_replayed, *pending.popleft())
        while pending:
            yield partial(_replayed, *pending.popleft())
    finally:
        for each in multiprocessing.active_children():
            each.kill()
        pool.shutdown(cancel_futures=True)


def _submitted(pool: ProcessPoolExecutor, path: str) -> Future[_Outcome]:
    try:
        return pool.submit(_outcome, path, files.read_bytes(path))
    except (InputError, BrokenExecutor) as error:
        failed: Future[_Outcome] = Future()
        failed.set_exception(error)
        return failed


def _replayed(path: str, future: Future[_Outcome]) -> Result:
    try:
        messages, result = future.result()
    except BrokenExecutor:
        raise InputError(
            "a process of --jobs died; try --jobs 1", files.display_name(path)
        ) from None
    for each in messages:
        report(each)
    if isinstance(result, InputError):
        raise result
    return result


def _begin(work: Work) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    Thread(target=_end_with_the_parent, daemon=True).start()
    _work.append(work)


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _outcome(path: str, data: bytes) -> _Outcome:
    free_last_program()
    messages: list[str] = []
    try:
        return messages, _work[0](path, lambda: data, messages.append)
    except InputError as error:
        return messages, InputError(error.message, error.file, error.line, error.column)
