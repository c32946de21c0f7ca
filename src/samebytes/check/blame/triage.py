"""Finding a baseline that works and repeats itself, from which the factors are then varied."""

from dataclasses import dataclass, field, replace

from samebytes.check.blame.baseline import Baseline, DurationError, Finding, UnsteadyError
from samebytes.check.blame.separation import Separation
from samebytes.check.causes.catalogue import HEAP, PROVOKING, STRICT_HOLDS, THREADS, TIME, UNKNOWN
from samebytes.check.causes.modes import ITS_FOLDERS, ITS_HEAP, NO_SHIM
from samebytes.check.causes.variation import Variation
from samebytes.check.command import InconclusiveError, Options
from samebytes.check.runs.process import Capabilities
from samebytes.check.runs.result import only_durations_differ
from samebytes.check.runs.runner import CompletedRun, Runner

_MOST_CLEAN_RUNS = 24
_FEW_ALLOCATIONS = 250_000
_PLAIN_RERUNS = 4
_STRICT_REPEATS = 3  # Of a baseline with a new hold, before anything is varied from it.
_LOOSE_REPEATS = 6


@dataclass
class Triage:
    """`masked` and `provoked` are as in `Separation`. `duration` is the finding, if any, in which
    only a printed duration differs."""

    baseline: Variation = field(default_factory=Variation)
    findings: list[Finding] = field(default_factory=list)
    duration: Finding | None = None
    masked: dict[str, str] = field(default_factory=dict)
    provoked: list[CompletedRun] = field(default_factory=list)
    obstacle: str = ""  # What cut the triage short.

    def held_run(self, history: list[CompletedRun]) -> CompletedRun:
        return next(run for run in reversed(history) if run.variation == self.baseline)


def run_triage(runner: Runner, options: Options, capabilities: Capabilities) -> Triage:
    return _Search(runner, options, capabilities).triage()


class _Search:
    """`_unexplained` are two runs that differ for no cause that has been found so far."""

    def __init__(self, runner: Runner, options: Options, capabilities: Capabilities) -> None:
        self._runner = runner
        self._options = options
        self._capabilities = capabilities
        modes = tuple(hold.mode for cause, hold in STRICT_HOLDS if cause in options.held)
        self._triage = Triage(Variation(modes=modes))
        self._unexplained: Finding | None = None

    def triage(self) -> Triage:
        triage = self._triage
        try:
            try:
                self._search()
            except DurationError as noise:
                triage.duration = None if TIME in self._options.held else noise.finding
                self._unexplained = None
                self._runner.ignore_durations()
                self._search()
        except InconclusiveError as obstacle:
            triage.obstacle = str(obstacle)
        if self._unexplained and not triage.findings:
            triage.findings.append(self._unexplained)
        if triage.duration:
            triage.findings.append(triage.duration)
        return triage

    def _search(self) -> None:
        plain = self._run_plainly()
        held = self._hold_what_it_bears(plain)
        while True:
            try:
                return self._vary_from(held, plain)
            except UnsteadyError as unsteady:
                self._unexplained = unsteady.finding
                self._triage.findings = []
            if (stricter := self._hold_more(held)) is None:
                return self._blame_loosely_held_threads(self._unexplained)
            held = stricter

    def _run_plainly(self) -> CompletedRun:
        """An input or an output may be in a folder that each run gets afresh."""
        runner, triage = self._runner, self._triage

        def works(run: CompletedRun) -> bool:
            return not run.result.failed and not runner.unwritten_outputs(run.result)

        plain = runner.run(triage.baseline.plain())
        if not works(plain) and works(run := runner.run(plain.variation.with_mode(ITS_FOLDERS))):
            if works(again := runner.run(plain.variation)):
                self._unexplained = Finding(UNKNOWN, plain, again)
                return again
            triage.baseline = triage.baseline.with_mode(ITS_FOLDERS)
            return run
        return plain

    def _hold_what_it_bears(self, plain: CompletedRun) -> CompletedRun:
        """A command that always works plainly, and under the shim never, is not at fault."""
        runner, triage = self._runner, self._triage
        held = runner.run(triage.baseline)
        if plain.result.failed or not held.result.failed:
            return held
        others = [triage.baseline.varying({HEAP: seed}) for seed in (1, 2)]
        if all(runner.run(each).result.failed for each in others) and not any(
            runner.run(plain.variation).result.failed for _ in range(2)
        ):
            for mode in (ITS_HEAP, NO_SHIM):
                triage.baseline = held.variation.with_mode(mode)
                if not (lighter := runner.run(triage.baseline)).result.failed:
                    return lighter
            triage.baseline = held.variation
        return held

    def _vary_from(self, held: CompletedRun, plain: CompletedRun) -> None:
        triage, baseline = self._triage, Baseline(self._runner, held)
        baseline.repeat(_STRICT_REPEATS if self._unexplained else 1)
        separation = Separation(self._runner, baseline, self._options.held)
        try:
            separation.vary_together(self._options.runs)
            if not (separation.findings or separation.unexplained or self._unexplained):
                self._rerun_plainly(plain, held)
                if self._options.runs is None and self._is_cheap(held):
                    separation.vary_together(_MOST_CLEAN_RUNS)
            is_open = separation.has_suspicion or separation.unexplained or self._unexplained
            if is_open and not separation.findings:
                baseline.repeat(_LOOSE_REPEATS)
                separation.vary_singly()
        finally:
            triage.findings = separation.conclusions()
            triage.masked, triage.provoked = separation.masked, separation.provoked
            self._unexplained = self._unexplained or separation.unexplained

    def _is_cheap(self, held: CompletedRun) -> bool:
        """Some bugs show on few heaps, so a small command gets as many as a clean verdict may."""
        return self._runner.width > 1 and held.tally.allocations < _FEW_ALLOCATIONS

    def _rerun_plainly(self, plain: CompletedRun, held: CompletedRun) -> None:
        """If holding changed the result, then it may have held what no factor varies."""
        runner = self._runner
        if plain.result == held.result or any(f not in PROVOKING for f in self._options.held):
            return
        room = max(_MOST_CLEAN_RUNS, self._options.runs or 0) - len(runner.history)
        for _ in range(min(_PLAIN_RERUNS, room)):
            if (again := runner.run(plain.variation)).result != plain.result:
                if only_durations_differ(plain.result, again.result):
                    raise DurationError(plain, again)
                if again.result == held.result and (files := runner.workspace.up_to_date):
                    raise InconclusiveError(
                        f"only the first run differs, and the others found {files} up to date; "
                        "clean first, or name that with --output"
                    )
                self._unexplained = Finding(UNKNOWN, plain, again)
                return

    def _hold_more(self, held: CompletedRun) -> CompletedRun | None:
        """The first run under the next hold that could help, and that the command bears."""
        triage = self._triage
        for _, hold in STRICT_HOLDS:
            if hold.could_help(held.tally) and hold.mode not in triage.baseline.modes:
                run = self._runner.run(triage.baseline.with_mode(hold.mode))
                if not run.result.failed or self._has_failed_before(run):
                    triage.baseline = run.variation
                    return run
        return None

    def _has_failed_before(self, run: CompletedRun) -> bool:
        unsteady = [self._unexplained.first, self._unexplained.second] if self._unexplained else []
        return any(each.result.status == run.result.status for each in unsteady)

    def _blame_loosely_held_threads(self, finding: Finding) -> None:
        """Without the privilege to make threads take turns, they only mostly do. Results then
        mostly repeat, which those that depend on something unknown need not."""
        if not self._capabilities.turns and finding.first.tally.threads:
            runs = [self._runner.run(self._triage.baseline) for _ in range(_LOOSE_REPEATS)]
            results = [run.result for run in runs]
            if any(results.count(each) > 1 for each in results):
                self._unexplained = None
                if THREADS not in self._options.held:
                    self._triage.findings.append(replace(finding, factor=THREADS))
