"""Starting a command with its addresses and scheduling held, and waiting for its end."""

import ctypes
import os
import platform
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from samebytes.check.causes.catalogue import THREADS
from samebytes.check.causes.modes import IN_TURN
from samebytes.check.causes.variation import Variation
from samebytes.check.files.watch import seccomp
from samebytes.check.files.watch.observer import Observer

_Result = TypeVar("_Result")

_ADDR_NO_RANDOMIZE = 0x40000
_QUERY_PERSONALITY = 0xFFFFFFFF
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_LONGEST_SLICE_NANOSECONDS = 100_000_000


@dataclass(frozen=True)
class Capabilities:
    """What this system lets us hold."""

    addresses: bool
    turns: bool


def probe_capabilities() -> Capabilities:
    return _in_own_thread(lambda: Capabilities(_hold_addresses(), _take_turns()))


class Process:
    """One run's first process. Closing it kills its group."""

    def __init__(self, observers: list[Observer]) -> None:
        self._observers = observers
        self._child: subprocess.Popen[bytes] | None = None
        self._listener: int | None = None

    def start(
        self, launch: Callable[[], subprocess.Popen[bytes]], variation: Variation, slot: int
    ) -> None:
        """`launch` must begin a new session."""

        def hold_and_launch() -> None:
            _hold(variation, slot)
            if self._observers:
                self._listener = seccomp.listen(any(each.sees_reading for each in self._observers))
            self._child = launch()

        _in_own_thread(hold_and_launch)

    def wait(self, deadline: float, together: Sequence["Process"]) -> int | None:
        """The exit status, or None at `deadline` on the monotonic clock. All that run `together`,
        this one among them, have the same observers, and are answered meanwhile."""
        assert self._child
        timeout = max(0.0, deadline - time.monotonic())
        if self._listener is not None:
            listeners = [each._listener for each in together if each._listener is not None]
            seccomp.watch(listeners, self._child.pid, timeout, *self._observers)
        elif self._child.poll() is None:
            waiter = threading.Thread(target=self._child.wait, daemon=True)
            waiter.start()  # Popen.wait with a timeout polls, which would add to every run.
            waiter.join(min(timeout, threading.TIMEOUT_MAX))
        return self._child.poll()

    def close(self) -> None:
        if self._child:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
        if self._listener is not None:
            os.close(self._listener)


def _in_own_thread(action: Callable[[], _Result]) -> _Result:
    """Personality, affinity, scheduling and filters belong to a thread and its children."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action).result()


def _hold(variation: Variation, slot: int) -> None:
    if variation.is_plain or sys.platform != "linux":
        return
    if not variation.uses_system_heap:
        _hold_addresses()
    if THREADS not in variation.factors:
        # Thread pools size themselves by this. Checks that run side by side spread out.
        processors = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [processors[(os.getpid() + slot) % len(processors)]])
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
