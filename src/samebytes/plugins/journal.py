"""What a caching plug-in has done in this process, for its user."""

import sys
import threading
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from json import dumps, loads
from operator import add

from samebytes.api import diff
from samebytes.errors import InputError
from samebytes.plugins.children import ENABLE, is_under, send
from samebytes.program.program import ONLY_IN_ORDER, without_heading

LINES = "lines"  # The setting that has a digest of a program's locations, if it keeps them.
_ABSENT = "absent"


@dataclass(frozen=True)
class CacheReport:
    """`failures` were compiled as stock does, and are not among the `misses`."""

    hits: int = 0
    misses: int = 0
    failures: int = 0
    seconds_saved: float = 0.0

    def __add__(self, other: "CacheReport") -> "CacheReport":
        return CacheReport(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        failures = f", {self.failures} compiled as stock" if self.failures else ""
        return f"{self.hits} hits, {self.misses} misses{failures}, {self.seconds_saved:.1f} s saved"


def snapshot(text: str, settings: Mapping[str, object]) -> bytes:
    """A program, with all else that its key depends on, small enough to keep."""
    spelled = {key: str(value) for key, value in settings.items()}
    return zlib.compress(f"{dumps(spelled)}\n{text}".encode(), 1)


class Journal:
    """Any thread may write to it. With `is_verbose`, it prints each event to standard error."""

    def __init__(self, compiler: str) -> None:
        self.is_verbose = False
        self._compiler = compiler
        self._lock = threading.Lock()
        self._report = CacheReport()
        self._misses: dict[str, tuple[bytes, bytes, str]] = {}  # The latest last.
        self._has_warned = False

    def report(self) -> CacheReport:
        """The hits, the misses and the time saved so far."""
        return self._report

    def why(self, name: str | None = None) -> str:
        """How the latest miss, or the latest of that name, differs from the program before it."""
        with self._lock:
            name = name or next(reversed(self._misses), None)
            miss = self._misses.get(name or "")
        if name is None or miss is None:
            return f"{name} has not missed in this process" if name else "nothing has missed"
        with suppress(zlib.error, ValueError, InputError):  # There is none, or it is damaged.
            return _difference(name, *miss)
        return f"{name} is the first program of that name"

    def hit(self, name: str, seconds: float) -> None:
        self._add(CacheReport(hits=1, seconds_saved=max(0.0, seconds)))
        if self.is_verbose:
            self._say(f"hit {name}")

    def miss(
        self, name: str, earlier: bytes, now: bytes, seconds_saved: float = 0.0, advice: str = ""
    ) -> None:
        with self._lock:
            _, latest, _ = self._misses.pop(name, (b"", b"", ""))
            self._misses[name] = earlier or latest, now, advice
        self._add(CacheReport(misses=1, seconds_saved=seconds_saved))
        if self.is_verbose:
            self._say(f"miss {name}", self.why(name).rstrip("\n") + "\n")

    def failure(self, name: str, error: Exception) -> None:
        self._add(CacheReport(failures=1))
        self.warn(f"samebytes failed on {name} ({type(error).__name__}: {str(error)[:500]})")

    def warn(self, reason: str) -> None:
        """Only the first time."""
        with self._lock:
            has_warned, self._has_warned = self._has_warned, True
        if not has_warned:
            warnings.warn(f"{reason}, so {self._compiler} compiles as it would alone", stacklevel=3)

    def _add(self, more: CacheReport) -> None:
        with self._lock:
            self._report += more
        if is_under(ENABLE):
            send(ENABLE, dumps([self._compiler, *astuple(more)]) + "\n")

    def _say(self, event: str, details: str = "") -> None:
        sys.stderr.write(f"samebytes: {event} ({self._report})\n{details}")


def _difference(name: str, earlier: bytes, now: bytes, advice: str) -> str:
    (old_line, old_text), (new_line, new_text) = [
        zlib.decompress(each).decode().split("\n", 1) for each in (earlier, now)
    ]
    old, new = loads(old_line), loads(new_line)
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    changes = "".join(_change(key, old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in keys)
    changes += advice
    if hunks := without_heading(diff(old_text, new_text)):
        changes += f"--- {name} before\n+++ {name} now\n{hunks}"
    if hunks == ONLY_IN_ORDER:
        changes += "With the option `any_order`, that order would not count.\n"
    return changes or f"{name} is the same program as before, but was not in the cache"


def _change(key: str, old: str, new: str) -> str:
    if key == LINES:
        return "its lines of source are kept, or were, and they differ\n"
    return f"{key} was {old}, and is {new}\n"
