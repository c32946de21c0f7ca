"""The user's files during a check: who watches each run, and what is rolled back after it.

Before every run, the log is rolled back. What it holds depends on the command:

- what runs make at the outputs, always (`Outputs`);
- what they make in the working folder, once one has saved the next some work (`Leftovers`);
- all that they write, once one has used up an input (`Inputs`), or on request (`SideEffects`).

All else stays, as it would after a plain run.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from samebytes.check.command import Command
from samebytes.check.files.inputs import Inputs
from samebytes.check.files.leftovers import Leftovers
from samebytes.check.files.other_writers import OtherWriters
from samebytes.check.files.outputs import Outputs, guarded_paths
from samebytes.check.files.shared_folders import SharedFolders
from samebytes.check.files.side_effects import SideEffects
from samebytes.check.files.undo.registry import open_undo_log
from samebytes.check.files.undo.undo_log import UndoLog
from samebytes.check.files.unrepeated import FirstFiles, UnseenWrites
from samebytes.check.files.unwatched_inputs import UnwatchedInputs
from samebytes.check.files.watch import seccomp
from samebytes.check.files.watch.observer import Observer
from samebytes.check.system.interrupts import uninterrupted


class Workspace:
    """For each run, call `begin_run`, `files`, `end_run` however it ended, and `take_back`."""

    def __init__(self, command: Command, log: UndoLog) -> None:
        self.scratch = log.scratch
        self._command = command
        self._log = log
        self._is_watched = seccomp.is_available()
        self._outputs = Outputs(command, log, self._is_watched)
        self._leftovers = Leftovers(log, command)
        self._inputs = Inputs(log, command)
        self._unwatched = None if self._is_watched else UnwatchedInputs(log, command)
        self._side_effects: SideEffects | None = None
        self._unseen = UnseenWrites(log)
        self._first_files = FirstFiles(log)
        self._other_writers = OtherWriters(log, self._unseen)
        self._observers: list[Observer] = []  # Of the current run,
        self._seen_made: set[Path] = set()  # and what they saw it make.

    @property
    def undoes_every_write(self) -> bool:
        return self._side_effects is not None or bool(self._inputs.used_up)

    @property
    def can_be_shared(self) -> bool:
        """Whether the command was seen to write only its streams and its own temporary files."""
        if self._command.outputs or self.undoes_every_write:
            return False
        return self._leftovers.are_ruled_out

    @property
    def has_leftovers(self) -> bool:
        return self._leftovers.exist

    @property
    def up_to_date(self) -> str:
        return self._leftovers.up_to_date

    @property
    def uncompared_products(self) -> str:
        return self._leftovers.products

    @property
    def named_product(self) -> str:
        return self._leftovers.named_product

    def is_output(self, name: str) -> bool:
        return self._outputs.holds(Path(os.path.realpath(Path(self._command.cwd, name))))

    def undo_side_effects(self, shared: SharedFolders | None = None) -> None:
        """From now on, whatever a run writes is compared, and then taken back."""
        if self._is_watched:
            self._side_effects = SideEffects(self._log, self._command, shared)

    def begin_run(self, has_users_folders: bool) -> list[Observer]:
        """Leave no file that the run could pass off as its own. Returns who is to watch it."""
        self._log.roll_back(is_spared=self._outputs.is_expected_folder)
        self._outputs.begin_run()
        self._unseen.begin_run()
        self._other_writers.begin_run()
        self._observers = self._observers_for(has_users_folders)
        return self._observers

    def files(self, succeeded: bool) -> dict[str, Path]:
        """Those of the run that are to be compared, by the user's names."""
        files = self._outputs.files(succeeded)
        return files | self._side_effects.files() if self._side_effects else files

    def end_run(self) -> None:
        """Rescue whatever the log would delete, and the run was not seen to write."""
        with uninterrupted():
            if self._inputs in self._observers:
                self._inputs.end_run()
            self._seen_made = set(self._log.made)
            self._other_writers.end_run()
            self._outputs.settle_unseen(self._unseen)

    def take_back(self, succeeded: bool) -> bool:
        """True if another's write, or an earlier run's, spoiled this one: it must be made again.

        Raises `InconclusiveError` if it did what cannot be taken back.
        """
        if self._unwatched:
            self._unwatched.require_intact()
        is_stale = False
        if self._leftovers in self._observers and not self.undoes_every_write:
            is_stale = self._leftovers.spoiled_the_run(self._other_writers.is_anothers)
        made = self._log.made if is_stale else self._seen_made
        self._first_files.add(made, succeeded, are_first=is_stale)
        if self._side_effects:
            self._side_effects.finish_run()
        if self.undoes_every_write:  # At once, since we and others may read those files.
            self._log.roll_back(is_spared=self._outputs.holds)
        return is_stale or self._unseen.have_spoiled_the_run

    def discard_repeated_files(self) -> None:
        self._unseen.settle()

    def notes(self) -> list[str]:
        return self._outputs.notes() + self._leftovers.notes() + self._inputs.notes()

    def _observers_for(self, has_users_folders: bool) -> list[Observer]:
        if not self._is_watched:
            return []
        observers: list[Observer] = [self._other_writers]
        if self._command.outputs:
            observers.append(self._outputs)
        if self._leftovers.are_of_interest and not (self.undoes_every_write or has_users_folders):
            observers.append(self._leftovers)
        # What one run did to its inputs says nothing of the next.
        return [*observers, self._side_effects or self._inputs]


@contextmanager
def open_workspace(
    command: Command, notes: list[str], on_wait: Callable[[], None], will_run_again: bool
) -> Iterator[Workspace]:
    """Adds to `notes` what became of other processes' files, and of what runs left."""
    with open_undo_log(lambda: guarded_paths(command), notes, on_wait, will_run_again) as log:
        workspace = Workspace(command, log)
        try:
            yield workspace
        finally:
            workspace.discard_repeated_files()
        notes += workspace.notes()
