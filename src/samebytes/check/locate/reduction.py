"""Shrinking an input with its format's own reducer, whose test is two runs of the command."""

import os
import select
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from samebytes.check.blame.baseline import Finding
from samebytes.check.causes.variation import Variation
from samebytes.check.command import WORD_IN_SCRIPT, Command
from samebytes.check.runs.result import differing_parts
from samebytes.check.runs.runner import Runner
from samebytes.check.system.external_tools import companion
from samebytes.check.system.interrupts import uninterrupted
from samebytes.check.system.trees import link_entries
from samebytes.errors import InputError

_POLL_SECONDS = 0.05
_STALL_TESTS, _STALL_SHARE = 300, 0.95

# A reducer starts this for each candidate. It asks us, since a new check would take far longer.
_TEST = """#!/bin/sh
reply={folder}/reply-$$
mkfifo "$reply" && exec 3<>"$reply" || exit 2
file=${{1:-{name}}}
case $file in /*) ;; *) file=$PWD/$file ;; esac
printf '%s %s\\0' $$ "$file" > {folder}/requests
read -r status <&3
exit "$status"
"""


@dataclass(frozen=True)
class _Reducer:
    """In `arguments`, `{test}` and `{input}` stand for files."""

    name: str
    arguments: tuple[str, ...]
    interesting: int = 0  # The exit status by which a test says that the difference stays.
    is_thorough: bool = True
    may_stall: bool = False


_LLVM = _Reducer("llvm-reduce", ("--test={test}", "{input}", "-o", "result"))
_MLIR = _Reducer(
    "mlir-reduce",
    ("{input}", "--reduction-tree=traversal-mode=0 test={test}", "-o", "result"),
    interesting=1,
    is_thorough=False,
)
_SPIRV = _Reducer("spirv-reduce", ("{input}", "-o", "result", "--", "{test}"))
_C = _Reducer("cvise", ("--n", "1", "--tidy", "{test}", "{input}"), may_stall=True)
_TEXT = replace(_C, arguments=("--not-c", *_C.arguments))

# By a file's suffix. The next is tried unless a thorough one has cut something.
_REDUCERS = {
    ".ll": (_LLVM, _TEXT),
    ".mir": (_LLVM, _TEXT),
    ".bc": (_LLVM,),
    ".mlir": (_MLIR, _TEXT),
    ".spv": (_SPIRV,),
    **dict.fromkeys(".c .cc .cpp .cxx .cu .hip .cl .h .hpp .i .ii".split(), (_C,)),
}


def require_reducible(command: Command, file: Path) -> None:
    if not file.is_file():
        raise InputError("no such file to reduce", str(file))
    if _naming(command, file, "") == command.words:
        raise InputError("the command must name the file to reduce among its words", str(file))
    if not _installed_reducers(command, file):
        raise InputError(f"to reduce it, install {missing_reducers(command, file)}", str(file))


def missing_reducers(command: Command, file: Path) -> str:
    """Their names, if there are any that could cut `file`."""
    installed = [reducer for reducer, _ in _installed_reducers(command, file)]
    return " or ".join(e.name for e in _REDUCERS.get(file.suffix, [_TEXT]) if e not in installed)


def reduce(
    runner: Runner, file: Path, finding: Finding, suspects: list[Variation], result: Path
) -> bool:
    """Write to `result` ever less of `file` that shows `finding`, under one of `suspects`.

    False if none of them differs on a copy of the file.
    """
    folder = runner.folder / "reduction"
    folder.mkdir()
    copy = folder / "inputs" / file.name
    link_entries(file.parent, copy.parent, lambda name: name != file.name)  # For what it includes.
    content, command = file.read_bytes(), runner.command
    copy.write_bytes(content)
    copy.chmod(file.stat().st_mode | 0o600)
    runner.command = replace(command, arguments=_naming(command, file, str(copy)))
    runner.workspace.undo_side_effects()
    try:
        tests = (_Test(runner, copy, finding, suspect, result) for suspect in suspects)
        if (test := next((each for each in tests if each.passes(content)), None)) is None:
            return False
        for number, (reducer, program) in enumerate(_installed_reducers(command, file)):
            _reduce_with(reducer, program, test, runner, folder / str(number))
            if reducer.is_thorough and test.least != content:
                break
        return True
    finally:
        runner.command = command


def _installed_reducers(command: Command, file: Path) -> list[tuple[_Reducer, str]]:
    found = [(r, companion(r.name, command.words[0])) for r in _REDUCERS.get(file.suffix, [_TEXT])]
    return [(reducer, program) for reducer, program in found if program]


def _naming(command: Command, file: Path, other: str) -> list[str]:
    """The command's words, with `other` wherever they name `file`."""

    def renamed(name: str) -> str:
        with suppress(OSError, ValueError):
            return other if file.samefile(Path(command.cwd, name)) else name
        return name

    return [WORD_IN_SCRIPT.sub(lambda m: renamed(m[0]), renamed(word)) for word in command.words]


class _Test:
    """`least` is the smallest content that has passed. The two runs must end as they first did,
    or a reducer would drift to any input on which the compiler crashes."""

    def __init__(
        self, runner: Runner, copy: Path, finding: Finding, suspect: Variation, result: Path
    ) -> None:
        self.name = copy.name
        self.least = copy.read_bytes()
        self.sizes: list[int] = []  # Of `least`, after each test.
        self._runner = runner
        self._copy = copy
        self._result = result
        self._patience = finding.first.patience
        self._variations = (finding.first.variation, suspect)
        self._parts = finding.parts
        self._statuses: list[int | None] = []

    def passes(self, content: bytes) -> bool:
        self._runner.activity = f"reducing: {len(self.least):,} bytes"
        self.sizes.append(len(self.least))
        results = []
        for index, variation in enumerate(self._variations):
            self._copy.write_bytes(content)
            results.append(self._runner.run_together([variation], self._patience)[0].result)
            if self._statuses and results[-1].status != self._statuses[index]:
                return False
        if not any(part in self._parts for part in differing_parts(*results)):
            return False
        self._statuses = [each.status for each in results]
        self.least = min(content, self.least, key=len)
        with uninterrupted():  # So that Ctrl-C leaves the best so far.
            self._result.write_bytes(self.least)
        return True

    def has_stalled(self) -> bool:
        """C-Vise would go on for hours, a token at a time."""
        window = _STALL_TESTS + len(self.least) // 16
        return len(self.sizes) > window and len(self.least) > _STALL_SHARE * self.sizes[-window]


def _reduce_with(reducer: _Reducer, program: str, test: _Test, runner: Runner, work: Path) -> None:
    """However it ends, `test` has seen the best that it found."""
    work.mkdir()
    test.sizes.clear()
    name = "input" + Path(test.name).suffix
    (work / name).write_bytes(test.least)
    script = work / "test"
    script.write_text(_TEST.format(folder=shlex.quote(str(work)), name=shlex.quote(name)))
    script.chmod(0o700)
    os.mkfifo(work / "requests")
    words = [program, *(each.format(test=script, input=name) for each in reducer.arguments)]
    with open(work / "requests", "r+b", buffering=0) as requests, _started(words, work) as process:
        runner.spared = process.pid
        while process.poll() is None and not (reducer.may_stall and test.has_stalled()):
            if select.select([requests], [], [], _POLL_SECONDS)[0]:
                for request in requests.read(1 << 16).split(b"\0")[:-1]:
                    asker, _, candidate = os.fsdecode(request).partition(" ")
                    _answer(work / f"reply-{asker}", Path(candidate), test, reducer.interesting)


def _answer(reply: Path, candidate: Path, test: _Test, interesting: int) -> None:
    content = None
    with suppress(FileNotFoundError):  # The reducer has given this candidate up.
        content = candidate.read_bytes()
    status = interesting if content is not None and test.passes(content) else 1 - interesting
    with suppress(OSError), open(os.open(reply, os.O_WRONLY | os.O_NONBLOCK), "w") as line:
        reply.unlink()
        line.write(f"{status}\n")


@contextmanager
def _started(words: list[str], work: Path) -> Iterator[subprocess.Popen[bytes]]:
    nowhere = subprocess.DEVNULL
    process = subprocess.Popen(
        words,
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        cwd=work,
        env=os.environ | {"TMPDIR": str(work)},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
