"""Telling the preloaded shim and the Python hook what to do, and reading what they saw."""

import os
import struct
import time
from collections.abc import Mapping
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from samebytes.check.causes.catalogue import FACTOR_NAMED
from samebytes.check.causes.modes import FIXED_RANDOMNESS, FROZEN_CLOCKS, ITS_HEAP, NO_SHIM
from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import FixedLines, Focus, Variation, Watch
from samebytes.check.system.trees import remove

_BEGAN_MILLISECONDS = time.time_ns() // 1_000_000
_HOOKS = Path(__file__).parents[1] / "hooks"
_TALLIES = 1024  # As in native/start.c.
_TALLY = struct.Struct(f"{len(fields(Tally))}Q")
_COUNT = struct.Struct("Q")  # It begins each log that the shim maps.
_VISIT = struct.Struct("QQIH??")
_LOG_BYTES = {"native-sites": 1 << 24, "visits": 1 << 24}


class Visit(NamedTuple):
    """`struct visit` of native/watch.c."""

    instruction: int
    stack: int
    object: int
    offset: int
    is_write: bool
    follows_output: bool


class Shim:
    """Talks to one run at a time, through files in `folder`."""

    def __init__(self, folder: Path, cwd: str) -> None:
        self._folder = folder
        self._cwd = cwd
        self._library = folder / "shim.so"
        link_library("_shim", self._library)
        (folder / "elsewhere").symlink_to("/")  # For native/path.c.

    def prepare(
        self,
        variation: Variation,
        inherited: Mapping[str, str],
        added: Mapping[str, str],
        hook: str = "",
    ) -> dict[str, str]:
        """The environment of a run. Its size moves the stack and the heap, so every value that
        changes from run to run has a fixed width."""
        (self._folder / "tally").write_bytes(bytes(_TALLY.size * _TALLIES))
        (self._folder / "sites").write_bytes(b"")
        (self._folder / "programs").write_bytes(b"")
        for name, size in _LOG_BYTES.items():
            with (self._folder / name).open("wb") as log:
                log.truncate(size if variation.focus else _COUNT.size)
        # LLVM's crash handler would run a symbolizer for seconds, and under the shim too.
        ours = {**added, "LLVM_DISABLE_SYMBOLIZATION": "1", "SAMEBYTES_FOLDER": str(self._folder)}
        environment = dict(inherited)
        if isinstance(variation.focus, FixedLines):
            hook, sites = "fixed_lines", variation.focus.sites
            (self._folder / "fixed").write_text(
                "all" if sites is None else " ".join(map(str, sites))
            )
        if hook:
            prepend(environment, "PYTHONPATH", _HOOKS / hook)
        if not variation.is_plain:
            ours |= _orders(variation) | {"SAMEBYTES_CWD": self._cwd}
            if self._library.exists() and NO_SHIM not in variation.modes:
                prepend(environment, "LD_PRELOAD", self._library)
                ours["PYTHONMALLOC"] = "malloc"  # Or Python's objects never reach the shim.
                ours["SAMEBYTES_VARIABLES"] = " ".join([*ours, "SAMEBYTES_VARIABLES"])
        return environment | ours

    def add_flags(self, flags_by_program: Mapping[str, tuple[str, ...]]) -> None:
        """For native/dumps.c."""
        remove(folder := self._folder / "flags")
        for program, flags in flags_by_program.items():
            folder.mkdir(exist_ok=True)
            (folder / program).write_text("".join(f"{flag}\0" for flag in flags))

    def programs(self) -> list[str]:
        names = os.fsdecode((self._folder / "programs").read_bytes()).split("\0")
        return list(dict.fromkeys(filter(None, names)))

    def tally(self) -> Tally:
        rows = _TALLY.iter_unpack((self._folder / "tally").read_bytes())
        return Tally(*map(sum, zip(*rows, strict=True)))

    def sites(self) -> dict[int, list[list[str]]]:
        """The sites that the run visited, each with the lines of fields that describe it."""
        sites: dict[int, list[list[str]]] = {}
        logged = (self._folder / "sites").read_bytes() + self._mapped("native-sites", 1)
        for line in logged.decode(errors="replace").splitlines():
            site, *details = line.split("\t")
            if site.isdigit():
                sites.setdefault(int(site), []).extend([details] if details else [])
        return sites

    def visit_log(self) -> bytes:
        return self._mapped("visits", _VISIT.size)

    def _mapped(self, name: str, unit: int) -> bytes:
        with (self._folder / name).open("rb") as log:
            (count,) = _COUNT.unpack(log.read(_COUNT.size))
            return log.read(min(count * unit, _LOG_BYTES[name]))


def visits_in(log: bytes) -> list[Visit]:
    whole = log[: len(log) - len(log) % _VISIT.size]
    return [Visit._make(each) for each in _VISIT.iter_unpack(whole) if each[0]]


def _orders(variation: Variation) -> dict[str, str]:
    focus = variation.focus if isinstance(variation.focus, Focus) else Focus()
    watch = variation.focus if isinstance(variation.focus, Watch) else Watch()
    numbers = {
        factor.upper().replace("-", "_"): variation.seed_of(factor) for factor in FACTOR_NAMED
    }
    numbers |= {
        "OWN_ALLOCATOR": not variation.uses_system_heap and ITS_HEAP not in variation.modes,
        "FROZEN_CLOCKS": FROZEN_CLOCKS in variation.modes,
        "FIXED_RANDOMNESS": FIXED_RANDOMNESS in variation.modes,
        "BEGAN": _BEGAN_MILLISECONDS,
        "BY_SITE": focus is variation.focus,
        "FIRST_SITE": focus.first,
        "LAST_SITE": focus.last,
        "DESCRIBED_SITE": focus.described,
        "WATCHED_FAMILY": watch.family,
        "MOVED_OBJECTS": watch.moved,
        "LAST_SEED": watch.last_seed,
        "FIRST_VISIT": watch.visits[0],
        "LAST_VISIT": watch.visits[1],
        "LOGS_VISITS": watch.is_logged,
        "WATCHES_FOLLOWERS": watch.followers,
        "DATES_BLOCKS": isinstance(variation.focus, FixedLines),
    }
    return {f"SAMEBYTES_{name}": f"{number:010}" for name, number in numbers.items()}


def link_library(name: str, link: Path) -> bool:
    """LD_PRELOAD cannot hold a path with a space or a colon, which an install may have."""
    library = find_spec(f"samebytes.check.{name}")
    if library is not None and library.origin is not None:
        link.symlink_to(library.origin)
    return link.exists()


def prepend(environment: dict[str, str], name: str, item: Path | str) -> None:
    environment[name] = os.pathsep.join(filter(None, [str(item), environment.get(name)]))
