"""Runs of the command, each under one variation."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from samebytes.check.causes.modes import ITS_FOLDERS
from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import Variation
from samebytes.check.command import Command, InconclusiveError, Options
from samebytes.check.files.inputs import Inputs
from samebytes.check.files.leftovers import Leftovers
from samebytes.check.files.other_writers import OtherWriters
from samebytes.check.files.outputs import Outputs, guarded_paths
from samebytes.check.files.shared_folders import SharedFolders
from samebytes.check.files.side_effects import SideEffects
from samebytes.check.files.undo.undo_log import UndoLog, undo_log_for
from samebytes.check.files.unrepeated import FirstFiles, UnseenWrites
from samebytes.check.files.watch.observer import Observer
from samebytes.check.runs.process import Process, can_watch
from samebytes.check.runs.result import STDERR, STDOUT, Result, ResultStore
from samebytes.check.runs.run_slot import DumpRequest, RunSlot
from samebytes.check.runs.standard_input import StandardInput
from samebytes.check.system import machine
from samebytes.check.system.descendants import mark_descendants, orphans_killed
from samebytes.check.system.interrupts import uninterrupted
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

    @property
    def patience(self) -> float:
        """How long a run like this one may take before it is thought to hang."""
        return 10 + 20 * self.seconds


class Runner:
    """`slot` describes the latest run that went on alone. `folder` is for scratch files."""

    def __init__(self, command: Command, log: UndoLog, jobs: int | None, progress: Progress):
        self.command = command
        self.folder = log.scratch
        self.history: list[CompletedRun] = []
        self.activity = ""
        self.spared: int | None = None  # A process of ours that is no part of any run.
        self.stdin = StandardInput(command.stdin, self.folder / "stdin")
        self.is_watched = can_watch()
        self.outputs = Outputs(command, log, self.is_watched)
        self.leftovers = Leftovers(log, command, self.outputs)
        self.inputs = Inputs(log, command, self.outputs)
        self.doubts = UnseenWrites(log.shelves)
        self._first_files = FirstFiles(log.shelves)
        self._other_writers = OtherWriters(log, self.doubts)
        self._side_effects: SideEffects | None = None
        self._log = log
        self._jobs = jobs or min(_MOST_SLOTS, machine.processors())
        self._progress = progress
        self._store = ResultStore(self.folder, command.masks, command.ignore_stderr)
        self._slots: list[RunSlot] = []
        self.slot = self._slot(0)

    @property
    def width(self) -> int:
        """How many runs may go on side by side: one, unless the command was seen to write nothing
        but its streams and its own temporary files."""
        if self.command.outputs or self._undoer or not self.leftovers.are_ruled_out:
            return 1
        return max(1, min(self._jobs, machine.children_that_fit()))

    @property
    def _undoer(self) -> SideEffects | None:
        return self._side_effects or (self.inputs if self.inputs.used_up else None)

    def narrow(self) -> None:
        self._jobs = 1

    def ignore_durations(self) -> None:
        self._store.hides_durations = True

    def undo_side_effects(self, claims: SharedFolders | None = None) -> None:
        """From now on, whatever a run writes is compared, and then taken back."""
        if self.is_watched:
            self._side_effects = SideEffects(self._log, self.command, self.outputs, claims)

    def run(self, variation: Variation, dumping: DumpRequest | None = None) -> CompletedRun:
        """Raises `InconclusiveError` if the command cannot start or does not end."""
        (run,) = self.run_together([variation], self.command.timeout, dumping)
        if run.result.status is None:
            limit = f"{self.command.timeout:g} s, the limit that --timeout sets"
            raise InconclusiveError(f"run '{variation}' took over {limit}")
        return run

    def run_together(
        self, variations: Sequence[Variation], patience: float, dumping: DumpRequest | None = None
    ) -> list[CompletedRun]:
        """At most `width` runs. One that outlasts `patience` has no status."""
        if len(variations) > 1 and not self._undoer:
            try:
                return self._run_at_once(variations, patience, dumping)
            except (InputError, OSError, RuntimeError):  # The machine may have room for one.
                self.narrow()
        return [self._run_at_once([each], patience, dumping)[0] for each in variations]

    def _run_at_once(
        self, variations: Sequence[Variation], patience: float, dumping: DumpRequest | None
    ) -> list[CompletedRun]:
        self._progress(f"run {len(self.history) + 1}: {self.activity or _title(variations[0])}")
        self.outputs.clear()
        self.doubts.begin_run()
        self._other_writers.begin_run()
        slots = [*map(self._slot, range(len(variations)))]
        observers = self._observers(variations[0])
        memory_kills, began = machine.memory_kills(), time.monotonic()
        try:
            with orphans_killed(self.spared), ExitStack() as stack:
                processes = [
                    self._start(stack, slot, variation, dumping or DumpRequest(), observers)
                    for slot, variation in zip(slots, variations, strict=True)
                ]
                deadline = time.monotonic() + min(patience, self.command.timeout)
                statuses = [process.wait(deadline, processes) for process in processes]
            seconds = time.monotonic() - began
            self.stdin.require_whole()
            for slot, variation, status in zip(slots, variations, statuses, strict=True):
                result = self._result(slot, status, memory_kills, has_dumps=dumping is not None)
                run = CompletedRun(
                    variation, result, slot.shim.tally(), slot.shim.programs(), seconds
                )
                self.history.append(run)
        finally:
            with uninterrupted():
                if self.inputs in observers:
                    self.inputs.end_run()
                made = set(self._log.made)
                self._other_writers.end_run()
                self.outputs.settle_unseen(self.doubts)
        shared_an_input = len(variations) > 1 and bool(self.inputs.used_up)
        if self._take_back(observers, made, succeeded=statuses[0] == 0) or shared_an_input:
            return self.run_together(variations, patience, dumping)
        return self.history[-len(variations) :]

    def unwritten_outputs(self, result: Result) -> list[str]:
        names = [os.fspath(each) for each in self.command.outputs]
        return [
            name
            for name in names
            if not any(p == name or p.startswith(os.path.join(name, "")) for p in result.parts)
        ]

    def _take_back(self, observers: list[Observer], made: set[Path], succeeded: bool) -> bool:
        """After a run that was seen to make `made`. True if it must be made again."""
        is_stale = False
        if self.leftovers in observers and not self._undoer:
            is_stale = self.leftovers.spoiled_the_run(self._other_writers.is_anothers)
        if is_stale:
            made = self._log.made
        self._first_files.add(made, succeeded, are_first=is_stale)
        if self._undoer:
            self._undoer.undo()
        return is_stale or self.doubts.have_spoiled_the_run

    def _slot(self, number: int) -> RunSlot:
        if number == len(self._slots):
            self._slots.append(RunSlot(self.folder / f"{number:03}", self.command, self._is_output))
        return self._slots[number]

    def _is_output(self, path: str) -> bool:
        return self.outputs.holds(Path(os.path.realpath(Path(self.command.cwd, path))))

    def _observers(self, variation: Variation) -> list[Observer]:
        observers: list[Observer] = [self.outputs] if self.command.outputs else []
        if self._undoer:
            observers.append(self._undoer)
        elif ITS_FOLDERS in variation.modes:  # Unwatched, a set-user-ID program works too.
            self.narrow()
            if observers:
                observers.append(self.inputs)
        else:
            if self.leftovers.are_of_interest:
                observers.append(self.leftovers)
            observers.append(self.inputs)  # What one run did says nothing of the next.
        return [self._other_writers, *observers] if observers and self.is_watched else []

    def _start(
        self,
        stack: ExitStack,
        slot: RunSlot,
        variation: Variation,
        dumping: DumpRequest,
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
            launch = slot.launcher(self.command, variation, dumping, files)
            process.start(launch, variation, self._slots.index(slot))
        return process

    def _result(
        self, slot: RunSlot, status: int | None, memory_kills: int, has_dumps: bool
    ) -> Result:
        for stream in slot.streams.values():
            machine.require_room(stream)
        if status != 0:
            machine.require_sound_failure(slot.streams[STDERR], memory_kills)
        files = slot.streams | self.outputs.files(status == 0)
        if self._side_effects:
            files |= self._side_effects.files()
        if has_dumps:
            del files[STDERR]
        return self._store.result(status, files)


def _title(variation: Variation) -> str:
    return "many causes at once" if len(variation.factors) > 1 else str(variation)


@contextmanager
def runner_for(
    command: Command, options: Options, progress: Progress, notes: list[str]
) -> Iterator[Runner]:
    """Adds to `notes` what became of other processes' files, and of what runs left."""
    waiting = "waiting: another check has the same output"
    with undo_log_for(lambda: guarded_paths(command), notes, lambda: progress(waiting)) as log:
        mark_descendants(log.mark)
        log.scratch.mkdir(mode=0o700)
        runner = Runner(command, log, options.jobs, progress)
        if options.undoes:
            log.shelves.will_run_again = True
            runner.undo_side_effects(
                SharedFolders(Path(options.claims)) if options.claims else None
            )
        try:
            yield runner
        finally:
            runner.doubts.settle()
        notes += runner.outputs.notes() + runner.leftovers.notes() + runner.inputs.notes()
