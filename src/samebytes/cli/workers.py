"""The processes of `--jobs`. They only compute: files are read and written in the first.

Each has a pipe and one file at a time. That takes no thread and no shared memory, which a machine
may lack, and a process that dies takes no other file with it.
"""

import errno
import gc
import signal
from collections import deque
from contextlib import closing, suppress
from functools import partial
from multiprocessing import Pipe, Process
from multiprocessing.connection import Connection, wait

from samebytes import files
from samebytes.cli.batch import Result, Results, Work
from samebytes.cli.common import free_last_program, report
from samebytes.errors import InputError
from samebytes.orphans import die_with_parent

_AHEAD = 16  # Files for each worker. More would hold more memory, and fewer wait for a slow one.
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class _Outcome:
    def __init__(self, result: Result | InputError, messages: list[str] | None = None) -> None:
        self.result = result
        self.messages = messages or []


class _Task:
    def __init__(self, path: str, data: bytes = b"", outcome: _Outcome | None = None) -> None:
        self.path = path
        self.data = data
        self.outcome = outcome
        self.has_lost_a_worker = False


def in_order(paths: list[str], work: Work, workers: int) -> Results:
    pending: deque[_Task] = deque()
    with closing(_Pool(work, workers)) as pool:
        for path in paths:
            pending.append(pool.submit(path))
            if len(pending) > _AHEAD * workers:
                yield partial(pool.result, pending.popleft())
        while pending:
            yield partial(pool.result, pending.popleft())


class _Pool:
    """It shrinks to what the machine allows. With no worker left, this process does the work."""

    def __init__(self, work: Work, size: int) -> None:
        self._work = work
        self._size = size
        self._workers: dict[Connection, Process] = {}
        self._busy: dict[Connection, _Task] = {}
        self._waiting: deque[_Task] = deque()

    def submit(self, path: str) -> _Task:
        try:
            task = _Task(path, files.read_bytes(path))
        except InputError as error:
            return _Task(path, outcome=_Outcome(error))
        self._waiting.append(task)
        self._hand_out()
        return task

    def result(self, task: _Task) -> Result:
        """Say its messages, and give its result or raise its error."""
        while task.outcome is None:
            if not self._busy:
                self._waiting.remove(task)
                free_last_program()
                return self._work(task.path, lambda: task.data, report)
            ready = wait(list(self._busy))
            for line in [each for each in self._busy if each in ready]:
                self._collect(line)
            self._hand_out()
        for message in task.outcome.messages:
            report(message)
        if isinstance(task.outcome.result, InputError):
            raise task.outcome.result
        return task.outcome.result

    def close(self) -> None:
        for line in list(self._workers):
            self._retire(line)

    def _hand_out(self) -> None:
        while self._waiting and (line := self._idle_worker()):
            task = self._busy[line] = self._waiting.popleft()
            with suppress(ConnectionError):  # It has died, as `_collect` will find.
                line.send((task.path, task.data))

    def _idle_worker(self) -> Connection | None:
        for line in self._workers:
            if line not in self._busy:
                return line
        if len(self._workers) < self._size:
            try:
                return self._start_worker()
            except OSError:
                self._size = max(0, len(self._workers) - 1)  # Leave room to open a file.
                if self._workers:
                    self._take_back(next(reversed(self._workers)))
        return None

    def _start_worker(self) -> Connection:
        ours, theirs = Pipe()
        with theirs:
            worker = Process(target=_serve, args=(self._work, theirs, [*self._workers, ours]))
            worker.start()
        self._workers[ours] = worker
        return ours

    def _collect(self, line: Connection) -> None:
        task = self._busy[line]
        try:
            task.outcome = line.recv()
        except (EOFError, OSError):
            ending = self._take_back(line)
            if task.has_lost_a_worker:  # Once may be chance, but twice it is the file.
                message = f"two processes died on this file, the last {ending}"
                task.outcome = _Outcome(InputError(message, files.display_name(task.path)))
                self._waiting.remove(task)
            task.has_lost_a_worker = True
            return
        if task.outcome is None:
            self._size -= 1
            self._take_back(line)
        else:
            del self._busy[line]
            task.data = b""

    def _take_back(self, line: Connection) -> str:
        """End a busy worker, and say how it ended. Its file is the next to be handed out."""
        self._waiting.appendleft(self._busy.pop(line))
        status = self._retire(line)
        return f"of signal {-status}" if status < 0 else f"with exit status {status}"

    def _retire(self, line: Connection) -> int:
        with line, closing(self._workers.pop(line)) as worker:
            worker.kill()
            worker.join()
            return worker.exitcode or 0


def _serve(work: Work, line: Connection, parents_ends: list[Connection]) -> None:
    """A worker's whole life, in which `work` keeps what it has loaded from file to file."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    for each in parents_ends:  # Or no pipe would end with the parent.
        each.close()
    die_with_parent()  # Even in the midst of a file.
    with suppress(EOFError, OSError, MemoryError):
        while True:
            line.send(_outcome(work, *line.recv()))
            free_last_program()


def _outcome(work: Work, path: str, data: bytes) -> _Outcome | None:
    """None for a failure that fewer processes may not have. One alone reports it as usual."""
    messages: list[str] = []
    try:
        result = work(path, lambda: data, messages.append)
        return _Outcome(b"".join(result) if isinstance(result, list) else result, messages)
    except InputError as error:
        if _comes_of_shortage(error):
            return None
        return _Outcome(InputError(error.message, error.file, error.line, error.column), messages)
    except Exception:
        return None


def _comes_of_shortage(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            return True
        if isinstance(error, RuntimeError) and "new thread" in str(error):
            return True
        error = error.__context__
    return False
