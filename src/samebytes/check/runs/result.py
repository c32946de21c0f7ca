"""What a run produced, and how two such results differ."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from samebytes.check.masks import Masks

STDOUT = "standard output"
STDERR = "standard error"
STATUS = "exit status"

_ADDRESS = re.compile(rb"0x[0-9a-f]{6,}")
_DURATION = re.compile(
    rb"(?<![\w.]) {0,8}(?:\d{1,9}m ?)?\d{1,12}(?:[.,]\d{1,20})?(?:e-\d\d?)? ?"
    rb"(?:(?:[mnu]|\xc2\xb5)?s|(?:milli|micro|nano|[mnu])?sec(?:ond)?s?)\b(?: \(\d+:\d\d:\d\d\))?"
)
# What tools say of files that are newer than the date, which is our doing.
_SKEW = re.compile(rb"(?i)^.*(?:clock skew|time.* in the future).*\n", re.MULTILINE)
# The JVM repeats the options by which we vary it.
_JAVA_OPTIONS = re.compile(rb"^Picked up JAVA_TOOL_OPTIONS: .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    """`parts` maps a stream or file to a copy of it that is named by its digest, so results are
    equal if their contents are. `status` is None after a time-out. `hidden` are the streams and
    files that had something to say, of which the options left nothing."""

    status: int | None
    parts: dict[str, Path]
    hidden: tuple[str, ...] = field(default=(), compare=False)

    @property
    def failed(self) -> bool:
        return self.status != 0


class ResultStore:
    """Keeps one copy of each distinct content, without its masked lines."""

    def __init__(self, folder: Path, masks: Iterable[str], ignores_stderr: bool) -> None:
        self._folder = folder
        self._masks = Masks(masks)
        self._ignores_stderr = ignores_stderr
        self.hides_durations = False

    def result(self, status: int | None, files: dict[str, Path]) -> Result:
        # A crash report lists addresses, which differ although the crash is the same.
        crashed = status is not None and (status < 0 or status > 128)
        parts, hidden = {}, []
        for name, path in files.items():
            data = self._steadied(path, name == STDERR, crashed)
            is_ignored = name == STDERR and self._ignores_stderr
            shown = b"" if is_ignored else self._masks.applied_to(data)
            if not is_ignored:
                parts[name] = self._keep(shown, path)
            if is_blank(shown) and not is_blank(data):
                hidden.append(name)
        return Result(status, parts, tuple(hidden))

    def _steadied(self, path: Path, is_stderr: bool, crashed: bool) -> bytes:
        if path.is_symlink():
            data = b"link to " + os.fsencode(path.readlink())
        else:
            data = b"an empty folder" if path.is_dir() else path.read_bytes()
        if is_stderr and (b"skew" in data or b"future" in data):
            data = _SKEW.sub(b"", data)
        if is_stderr and b"Picked up" in data:
            data = _JAVA_OPTIONS.sub(b"", data)
        if self.hides_durations:
            data = without_durations(data)
        if is_stderr and crashed:
            data = _ADDRESS.sub(b"0x...", data)
        return data

    def _keep(self, data: bytes, path: Path) -> Path:
        copy = self._folder / hashlib.sha256(data).hexdigest()
        if not path.is_symlink() and path.stat().st_mode & stat.S_IXUSR:
            copy = copy.with_suffix(".executable")
        if not copy.exists():
            copy.write_bytes(data)
        return copy


def is_blank(data: bytes) -> bool:
    return not data or data.isspace()


def differing_parts(a: Result, b: Result) -> list[str]:
    names = [name for name in a.parts | b.parts if a.parts.get(name) != b.parts.get(name)]
    names.sort(key=lambda name: name == STDERR)
    return names if a.status == b.status else [STATUS, *names]


def only_durations_differ(a: Result, b: Result) -> bool:
    if a == b or a.status != b.status or a.parts.keys() != b.parts.keys():
        return False
    pairs = [(a.parts[name], b.parts[name]) for name in differing_parts(a, b)]
    return all(
        old.suffix == new.suffix
        and without_durations(old.read_bytes()) == without_durations(new.read_bytes())
        for old, new in pairs
    )


def without_durations(data: bytes) -> bytes:
    return data if b"\0" in data else _DURATION.sub(b"(a duration)", data)
