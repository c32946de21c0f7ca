"""Naming the first pass after which two runs differ, from the compilers' own dumps."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from pathlib import Path

from samebytes.check.causes.variation import Variation
from samebytes.check.runs.result import STDERR, Result, without_durations
from samebytes.check.runs.run_slot import DumpRequest
from samebytes.check.runs.runner import CompletedRun, Runner

FRONT_END = "front end"

_VERSION = r"(-[\d.]+)?"
_LLVM_FLAGS = ("-print-before-all", "-print-after-all")

# The flags that turn on the dumps of the programs that match. The first match counts.
_FLAGS = {
    r"samebytes opt": ("--print-ir-after-all",),
    rf"spirv-opt{_VERSION}": ("--print-all",),
    # With threads, the dumps of different functions come in any order.
    rf"[\w.-]+-opt{_VERSION}|iree-compile": (
        "--mlir-disable-threading",
        "--mlir-print-ir-before-all",
        "--mlir-print-ir-after-all",
    ),
    rf"(opt|llc){_VERSION}": _LLVM_FLAGS,
    rf"clang(\+\+)?{_VERSION}": (
        "-Wno-unused-command-line-argument",
        *(word for flag in _LLVM_FLAGS for word in ("-mllvm", flag)),
    ),
}
_TRITON_VARIABLES = {"MLIR_ENABLE_DUMP": "1", "LLVM_IR_ENABLE_DUMP": "1"}

# The line that starts a dump, in each syntax. Its groups are the side of a pass, and the pass.
_HEADERS = (
    re.compile(
        rb"// -----// IR Dump (Before|After) ((?:\(anonymous namespace\))?.+?)(?::? .*)? //----- //"
    ),
    re.compile(rb"[;#]? ?\*\*\* IR Dump (Before|After) (.+?)(?: on .*| \(.*)? \*\*\*"),
    re.compile(rb"; IR (before|after) (?:pass (\S+)|last pass)"),
)

# As `%p` prints one. LLVM and MLIR print the bits of a float in capitals, or with more digits.
_ADDRESS = re.compile(rb"\b0x[0-9a-f]{9,12}\b")
_UNIT = re.compile(rb"\d ?[a-z\xc2\xb5]*s")

_PYTHON = re.compile(r"python[\d.]*|pytest|.*\.py")

# Programs that run the rest of their command line.
_WRAPPER = re.compile(r"env|nice|timeout|python[\d.]*|-.*|\w+=.*|[\d.]+[smh]?")

# What a pass or the crash handler says between two dumps belongs to neither.
_MESSAGE = re.compile(
    rb"(\S+:\d+:\d+: |<unknown>:0: )?(error|warning|remark): |PLEASE submit|Stack dump"
)


@dataclass(frozen=True)
class _Dump:
    syntax: int
    is_before: bool
    name: str
    digest: bytes


@dataclass(frozen=True)
class Divergence:
    """`pass_name` is None if the results differed although no dump did."""

    pass_name: str | None
    is_first_dump: bool = False


def first_diverging_pass(
    runner: Runner, held: CompletedRun, suspects: list[Variation]
) -> Divergence | None:
    """Dumps allocate, and so may hide a difference or make one. Hence several suspects, and a
    second run of the baseline."""
    request = _dump_request(runner.command.words, held.programs)
    if request is None:
        return None

    steady = _without_noise(held.result)

    def dumps_of(variation: Variation) -> list[_Dump]:
        runner.run(variation, request)
        return _read_dumps(runner.slot.streams[STDERR], steady)

    expected, result = dumps_of(held.variation), runner.history[-1].result
    if not expected:
        return None
    for suspect in suspects:
        if (dumps := dumps_of(suspect)) != expected:
            if suspect != held.variation and dumps_of(held.variation) != expected:
                return None
            is_first = not expected[0].is_before and expected[:1] != dumps[:1]
            return Divergence(_guilty_pass(expected, dumps), is_first)
        if runner.history[-1].result != result:
            return Divergence(None)
    return None


def runs_python(words: list[str], programs: list[str]) -> bool:
    """`programs` are those that the command was seen to start."""
    names, wrappers = _names(words)
    return any(map(_PYTHON.fullmatch, [*names[: wrappers + 1], *programs]))


def _names(words: list[str]) -> tuple[list[str], int]:
    """Without their folders, and how many of them only run the rest."""
    names = [os.path.basename(word) if "=" not in word else word for word in words]
    return names, len(list(takewhile(_WRAPPER.fullmatch, names)))


def _dump_request(words: list[str], programs: list[str]) -> DumpRequest | None:
    """The command is a compiler itself, or else `programs` are those that it starts."""
    names, wrappers = _names(words)
    for count in (1, 2):
        if flags := _flags_for(" ".join(names[wrappers : wrappers + count])):
            return DumpRequest(flags)
    by_program = {name: flags for name in programs if (flags := _flags_for(name))}
    if runs_python(words, programs):
        return DumpRequest((), by_program, _TRITON_VARIABLES, hook="tvm_dumps")
    return DumpRequest((), by_program) if by_program else None


def _flags_for(program: str) -> tuple[str, ...]:
    return next((flags for names, flags in _FLAGS.items() if re.fullmatch(names, program)), ())


def _guilty_pass(expected: list[_Dump], dumps: list[_Dump]) -> str:
    pairs = list(zip_longest(expected, dumps))
    index = next(index for index, (old, new) in enumerate(pairs) if old != new)
    old, new = pairs[index]
    if old and new and old.is_before and old.digest == new.digest:  # The pipelines part here.
        return f"{old.name} or {new.name}"
    dump: _Dump = old or new
    previous = expected[index - 1] if index else None
    if previous and previous.is_before:  # Some compilers dump only before each pass.
        return previous.name
    if not dump.is_before:
        return dump.name
    # What a pass prints as it runs seems a part of the dump before it.
    is_alike_after = any(a == b and not a.is_before for a, b in pairs[index + 1 : index + 2])
    opening = next(each for each in [*expected, dump] if each.syntax == dump.syntax)
    starts_a_program = previous is None or not previous.name or opening.name == dump.name
    return FRONT_END if starts_a_program and not is_alike_after else dump.name


def _without_noise(result: Result) -> Callable[[bytes], bytes]:
    """Addresses and durations count only if the command prints such without dumps too."""
    printed = [each.read_bytes() for each in result.parts.values()]
    hides_addresses = not any(map(_ADDRESS.search, printed))
    hides_durations = all(without_durations(each) == each for each in printed)

    def steady(line: bytes) -> bytes:
        line = _ADDRESS.sub(b"0x", line) if hides_addresses and b"0x" in line else line
        return without_durations(line) if hides_durations and _UNIT.search(line) else line

    return steady


def _read_dumps(log: Path, steady: Callable[[bytes], bytes]) -> list[_Dump]:
    headers, digests = [], []
    in_dump = False
    with log.open("rb") as lines:
        for line in lines:
            if b" IR " in line and (header := _header(line)):
                headers.append(header)
                digests.append(hashlib.sha256())
                in_dump = True
            elif _MESSAGE.match(line):
                in_dump = False
            elif in_dump:
                digests[-1].update(steady(line))
    return [_Dump(*header, each.digest()) for header, each in zip(headers, digests, strict=True)]


def _header(line: bytes) -> tuple[int, bool, str] | None:
    for syntax, pattern in enumerate(_HEADERS):
        if match := pattern.match(line):
            return syntax, match[1].lower() == b"before", (match[2] or b"").decode(errors="replace")
    return None
