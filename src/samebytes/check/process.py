"""Starting a command with its addresses and scheduling held, and leaving none of it behind."""

import ctypes
import os
import platform
import signal
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from samebytes.check.variation import IN_TURN, PLAIN, THREADS, Variation

_Result = TypeVar("_Result")

_ADDR_NO_RANDOMIZE = 0x40000
_PR_SET_CHILD_SUBREAPER = 36
_QUERY_PERSONALITY = 0xFFFFFFFF
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_LONGEST_SLICE_NANOSECONDS = 100_000_000


@dataclass(frozen=True)
class Powers:
    """What this system lets us hold."""

    addresses: bool
    turns: bool


def probe_powers() -> Powers:
    return _in_own_thread(lambda: Powers(_hold_addresses(), _take_turns()))


def run_process(
    start: Callable[[], subprocess.Popen[bytes]], variation: Variation, timeout: float, mark: Path
) -> int | None:
    """The exit status, or None after `timeout` seconds. `start` must begin a new session, with
    `mark` in its environment."""
    started: list[subprocess.Popen[bytes]] = []

    def hold_and_start() -> None:
        _hold(variation)
        started.append(start())

    try:
        _in_own_thread(hold_and_start)
        waiter = threading.Thread(target=started[0].wait, daemon=True)
        waiter.start()  # Popen.wait with a timeout polls, which would add to every run.
        waiter.join(min(timeout, threading.TIMEOUT_MAX))
        return started[0].returncode
    finally:
        for process in started:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            _kill_marked(mark)


@contextmanager
def orphans_killed() -> Iterator[None]:
    """A daemon that also drops its environment has only its descent to know it by."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    inherited = _children()  # A shell that became this process may have left it some.
    try:
        yield
    finally:
        while orphans := [child for child in _children() if child not in inherited]:
            for orphan in orphans:
                try:
                    os.kill(orphan, signal.SIGKILL)
                    os.waitpid(orphan, 0)
                except OSError:
                    inherited.append(orphan)


def _children() -> list[int]:
    children = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(path.parent.name))
    return children


def _in_own_thread(action: Callable[[], _Result]) -> _Result:
    """Personality, affinity and scheduling belong to a thread, and its children inherit them."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action).result()


def _hold(variation: Variation) -> None:
    if variation.cause == PLAIN or sys.platform != "linux":
        return
    if not variation.uses_system_heap:
        _hold_addresses()
    if variation.cause != THREADS:
        # Thread pools size themselves by this. Checks that run side by side spread out.
        processors = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [processors[os.getpid() % len(processors)]])
        if IN_TURN in variation.modes and not _take_turns():
            _lengthen_slices()


def _hold_addresses() -> bool:
    if sys.platform != "linux":
        return False
    personality = ctypes.CDLL(None).personality
    current = personality(ctypes.c_ulong(_QUERY_PERSONALITY))
    return bool(personality(ctypes.c_ulong(current | _ADDR_NO_RANDOMIZE)) != -1)


def _take_turns() -> bool:
    """On one processor, round-robin threads run until they block, and in a fixed order."""
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    except (AttributeError, OSError):
        return False
    return True


def _lengthen_slices() -> None:
    """The nearest that needs no privilege. Linux before 6.12 ignores the length."""
    if number := _SCHED_SETATTR.get(platform.machine()):
        fields = os.SCHED_BATCH, 0, os.nice(0), 0, _LONGEST_SLICE_NANOSECONDS, 0, 0
        ctypes.CDLL(None).syscall(number, 0, struct.pack("IIQiIQQQ", 48, *fields), 0)


def _kill_marked(mark: Path) -> None:
    """A daemon leaves the session, but keeps the environment."""
    needle = b"=" + os.fsencode(mark) + b"\0"
    killed: set[str] = set()
    while True:
        count = len(killed)
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if needle in path.read_bytes():
                    os.kill(int(path.parent.name), signal.SIGKILL)
                    killed.add(path.parent.name)
        if len(killed) == count:
            return
