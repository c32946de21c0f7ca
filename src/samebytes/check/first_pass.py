"""Naming the first pass after which two runs differ, from the compiler's own dumps."""

import hashlib
import os
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from samebytes.check.runner import Runner
from samebytes.check.variation import Variation


@dataclass(frozen=True)
class Family:
    """Compilers whose `program` takes `flags`, and then starts each dump with a `header` line
    whose first group is a pass. The dump shows the IR after that pass, unless `dumps_before`.
    Where there is no flag, the folder `hook` goes on PYTHONPATH."""

    program: str
    flags: tuple[str, ...]
    header: bytes
    dumps_before: bool = False
    hook: str = ""


_MLIR_HEADER = rb"// -----// IR Dump After (.+?)(?::? .*)? //----- //"
_LLVM_HEADER = rb"[;#]? ?\*\*\* IR Dump After (.+?)(?: on .*| \(.*)? \*\*\*"
_VERSION = r"(-[\d.]+)?"

FAMILIES = (
    Family(r"samebytes opt", ("--print-ir-after-all",), _MLIR_HEADER),
    Family(
        rf"spirv-opt{_VERSION}",
        ("--print-all",),
        rb"; IR (?:before pass (\S+)|after last pass)",
        dumps_before=True,
    ),
    # With threads, the dumps of different functions come in any order.
    Family(
        rf"[\w.-]+-opt{_VERSION}",
        ("--mlir-print-ir-after-all", "--mlir-disable-threading"),
        _MLIR_HEADER,
    ),
    Family(rf"(opt|llc){_VERSION}", ("-print-after-all",), _LLVM_HEADER),
    Family(rf"clang(\+\+)?{_VERSION}", ("-mllvm", "-print-after-all"), _LLVM_HEADER),
)

_PYTHON = re.compile(r"python[\d.]*|pytest|.*\.py")
_TVM = Family("", (), _MLIR_HEADER, hook="tvm_hook")

# Programs that run the rest of their command line.
_WRAPPER = re.compile(r"env|nice|timeout|python[\d.]*|-.*|\w+=.*|[\d.]+[smh]?")

# What a pass or the crash handler says between two dumps belongs to neither.
_MESSAGE = re.compile(
    rb"(\S+:\d+:\d+: |<unknown>:0: )?(error|warning|remark): |PLEASE submit|Stack dump"
)


@dataclass(frozen=True)
class _Dump:
    name: str
    digest: bytes


@dataclass(frozen=True)
class Divergence:
    pass_name: str
    is_first_dump: bool


def family_of(words: list[str]) -> Family | None:
    names = [os.path.basename(word) if "=" not in word else word for word in words]
    is_python = False
    while names and _WRAPPER.fullmatch(names[0]):
        is_python |= bool(_PYTHON.fullmatch(names.pop(0)))
    for family in FAMILIES:
        if any(re.fullmatch(family.program, " ".join(names[:count])) for count in (1, 2)):
            return family
    return _TVM if is_python or any(map(_PYTHON.fullmatch, names[:1])) else None


def first_diverging_pass(
    runner: Runner, baseline: Variation, suspects: list[Variation]
) -> Divergence | None:
    """Dumps allocate, and so may hide a difference or make one. Hence several suspects, and a
    second run of the baseline."""
    family = family_of(runner.command.words)
    if family is None:
        return None

    def dumps_of(variation: Variation) -> list[_Dump]:
        runner.run(variation, family.flags, family.hook)
        return _read_dumps(runner.stderr, family)

    expected = dumps_of(baseline)
    for suspect in suspects if expected or not family.hook else []:
        if (dumps := dumps_of(suspect)) != expected:
            if suspect != baseline and dumps_of(baseline) != expected:
                return None
            old, new = next(pair for pair in zip_longest(expected, dumps) if pair[0] != pair[1])
            name = (old or new).name
            return Divergence(name, expected[:1] != dumps[:1]) if name else None
    return None


def _read_dumps(log: Path, family: Family) -> list[_Dump]:
    header = re.compile(family.header)
    names, digests = [], []
    in_dump = False
    with log.open("rb") as lines:
        for line in lines:
            if match := header.match(line):
                names.append((match[1] or b"").decode(errors="replace"))
                digests.append(hashlib.sha256())
                in_dump = True
            elif _MESSAGE.match(line):
                in_dump = False
            elif in_dump:
                digests[-1].update(line)
    if family.dumps_before:
        names = ["", *names]
    return [_Dump(name, each.digest()) for name, each in zip(names, digests, strict=False)]
