"""Runs of the command, each under one variation."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from samebytes.check.causes.modes import ITS_FOLDERS
from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import Variation
from samebytes.check.command import Command, InconclusiveError, Options
from samebytes.check.files.shared_folders import SharedFolders
from samebytes.check.files.watch.observer import Observer
from samebytes.check.files.workspace import Workspace, open_workspace
from samebytes.check.runs.process import Process
from samebytes.check.runs.result import STDERR, STDOUT, Result, ResultStore
from samebytes.check.runs.run_slot import DumpRequest, RunSlot
from samebytes.check.runs.standard_input import StandardInput
from samebytes.check.system import machine
from samebytes.check.system.descendants import orphans_killed
from samebytes.errors import InputError

Progress = Callable[[str], None]

_MOST_SLOTS = 4


@dataclass(frozen=True)
class CompletedRun:
    """`programs` are the names of those that loaded the shim."""

    variation: Variation
    result: Result
    tally: Tally
    programs: list[str]
    seconds: float
    visit_log: bytes = field(default=b"", repr=False)

    @property
    def patience(self) -> float:
        """How long a run like this one may take before it is thought to hang."""
        return 10 + 20 * self.seconds


class Runner:
    """`slot` describes the latest run that went on alone. `folder` is for scratch files."""

    def __init__(
        self, command: Command, workspace: Workspace, jobs: int | None, progress: Progress
    ) -> None:
        self.command = command
        self.workspace = workspace
        self.folder = workspace.scratch
        self.history: list[CompletedRun] = []
        self.activity = ""
        self.spared: int | None = None  # A process of ours that is no part of any run.
        self.stdin = StandardInput(command.stdin, self.folder / "stdin")
        self._jobs = jobs or min(_MOST_SLOTS, machine.processors())
        self._progress = progress
        self._store = ResultStore(self.folder, command.masks, command.ignore_stderr)
        self._slots: list[RunSlot] = []
        self.slot = self._slot(0)

    @property
    def width(self) -> int:
        """How many runs may go on side by side."""
        if not self.workspace.can_be_shared:
            return 1
        return max(1, min(self._jobs, machine.children_that_fit()))

    def narrow(self) -> None:
        self._jobs = 1

    def ignore_durations(self) -> None:
        self._store.hides_durations = True

    def run(self, variation: Variation, dumps: DumpRequest | None = None) -> CompletedRun:
        """Raises `InconclusiveError` if the command cannot start or does not end."""
        (run,) = self.run_together([variation], self.command.timeout, dumps)
        if run.result.status is None:
            limit = f"{self.command.timeout:g} s, the limit that --timeout sets"
            raise InconclusiveError(f"run '{variation}' took over {limit}")
        return run

    def run_together(
        self, variations: Sequence[Variation], patience: float, dumps: DumpRequest | None = None
    ) -> list[CompletedRun]:
        """At most `width` runs. One that outlasts `patience` has no status."""
        if len(variations) > 1 and not self.workspace.undoes_every_write:
            try:
                return self._run_at_once(variations, patience, dumps)
            except (InputError, OSError, RuntimeError):  # The machine may have room for one.
                self.narrow()
        return [self._run_at_once([each], patience, dumps)[0] for each in variations]

    def _run_at_once(
        self, variations: Sequence[Variation], patience: float, dumps: DumpRequest | None
    ) -> list[CompletedRun]:
        self._progress(f"run {len(self.history) + 1}: {self.activity or _title(variations[0])}")
        has_users_folders = ITS_FOLDERS in variations[0].modes
        if has_users_folders:
            self.narrow()
        observers = self.workspace.begin_run(has_users_folders)
        slots = [*map(self._slot, range(len(variations)))]
        memory_kills, began = machine.memory_kills(), time.monotonic()
        try:
            with orphans_killed(self.spared), ExitStack() as stack:
                processes = [
                    self._start(stack, slot, variation, dumps or DumpRequest(), observers)
                    for slot, variation in zip(slots, variations, strict=True)
                ]
                deadline = time.monotonic() + min(patience, self.command.timeout)
                statuses = [process.wait(deadline, processes) for process in processes]
            seconds = time.monotonic() - began
            self.stdin.require_whole()
            for slot, variation, status in zip(slots, variations, statuses, strict=True):
                result = self._result(slot, status, memory_kills, has_dumps=dumps is not None)
                seen = slot.shim.tally(), slot.shim.programs()
                run = CompletedRun(variation, result, *seen, seconds, slot.shim.visit_log())
                self.history.append(run)
        finally:
            self.workspace.end_run()
        is_spoiled = self.workspace.take_back(succeeded=statuses[0] == 0)
        shared_an_input = len(variations) > 1 and self.workspace.undoes_every_write
        if is_spoiled or shared_an_input:
            return self.run_together(variations, patience, dumps)
        return self.history[-len(variations) :]

    def unwritten_outputs(self, result: Result) -> list[str]:
        names = [os.fspath(each) for each in self.command.outputs]
        return [
            name
            for name in names
            if not any(p == name or p.startswith(os.path.join(name, "")) for p in result.parts)
        ]

    def _slot(self, number: int) -> RunSlot:
        if number == len(self._slots):
            folder = self.folder / f"{number:03}"
            self._slots.append(RunSlot(folder, self.command, self.workspace.is_output))
        return self._slots[number]

    def _start(
        self,
        stack: ExitStack,
        slot: RunSlot,
        variation: Variation,
        dumps: DumpRequest,
        observers: list[Observer],
    ) -> Process:
        process = stack.enter_context(closing(Process(observers)))
        slot.streams[STDERR].write_bytes(b"")
        with (
            open(self.stdin.open(), "rb") as stdin,
            slot.streams[STDOUT].open("wb") as stdout,
            slot.streams[STDERR].open("ab") as stderr,  # Dumps come through other descriptors too.
        ):
            machine.reserve_room(stderr.fileno())
            files = [each.fileno() for each in (stdin, stdout, stderr)]
            launch = slot.launcher(self.command, variation, dumps, files)
            process.start(launch, variation, self._slots.index(slot))
        return process

    def _result(
        self, slot: RunSlot, status: int | None, memory_kills: int, has_dumps: bool
    ) -> Result:
        for stream in slot.streams.values():
            machine.require_room(stream)
        if status != 0:
            machine.require_sound_failure(slot.streams[STDERR], memory_kills)
        files = slot.streams | self.workspace.files(succeeded=status == 0)
        if has_dumps:
            del files[STDERR]
        return self._store.result(status, files)


def _title(variation: Variation) -> str:
    return "many causes at once" if len(variation.factors) > 1 else str(variation)


@contextmanager
def runner_for(
    command: Command, options: Options, progress: Progress, notes: list[str]
) -> Iterator[Runner]:
    """`notes` are as for `open_workspace`."""
    on_wait = partial(progress, "waiting: another check has the same output")
    shared = SharedFolders(Path(options.shared_folders)) if options.shared_folders else None
    with open_workspace(command, notes, on_wait, will_run_again=options.is_in_suite) as workspace:
        if options.is_in_suite:
            workspace.undo_side_effects(shared)
        yield Runner(command, workspace, options.jobs, progress)
