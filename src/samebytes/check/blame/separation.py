"""Which factors change the result: vary many at once, and separate them once a run differs."""

import re
from collections.abc import Iterator, Sequence

from samebytes.check.blame import schedule
from samebytes.check.blame.baseline import Baseline, Finding
from samebytes.check.causes.catalogue import (
    ADDRESS_REUSE,
    CAUSE_OF,
    HEAP,
    PATH,
    PROVOKING,
    THREADS,
    UNINITIALISED,
    UNKNOWN,
)
from samebytes.check.causes.records import COVERING_RUNS, MIXED_RUNS, Trial
from samebytes.check.causes.variation import Variation
from samebytes.check.runs.result import STDERR, Result, differing_parts
from samebytes.check.runs.runner import CompletedRun, Runner

_OTHER_HEAP = 201
# A pointer to the stack, with address randomisation off.
_STACK_POINTER = re.compile(rb"[\0-\xff]{2}[\x80-\xff]\xff\xff[\x7f\xff]\0\0")


class Separation:
    """`masked` are factors that changed the result, each with a cause through which it may have.
    `provoked` are runs that only complained of a factor, or failed because of it."""

    def __init__(self, runner: Runner, baseline: Baseline, held: Sequence[str]) -> None:
        self.findings: list[Finding] = []
        self.masked: dict[str, str] = {}
        self.provoked: list[CompletedRun] = []
        self.unexplained: Finding | None = None
        self.has_suspicion = False
        self._runner = runner
        self._baseline = baseline
        self._held = baseline.run
        self._mixed = 0
        self._settled = set(held)

    def vary_together(self, runs: int | None) -> None:
        """Until there have been `runs` in all, or else the usual number of mixed ones."""
        runner = self._runner
        while left := self._runs_left(done := self._mixed, runs):
            numbers = range(done + 1, done + 1 + min(left, runner.width))
            mixed = [schedule.mixed(self._held.variation, n, self._held.tally) for n in numbers]
            for run in runner.run_together([*map(self._unsettled, mixed)], self._held.patience):
                self._examine(run, was_alone=len(numbers) == 1)
            self._mixed = numbers[-1]

    def vary_singly(self) -> None:
        """For a difference that is rare, or that takes several factors at once."""
        for variation in map(self._unsettled, schedule.single(self._held.variation)):
            if self._suspects(variation, self._held) and not self.findings:
                run = self._runner.run(variation)
                if self._baseline.differs(run):
                    self.unexplained = self.unexplained or Finding(UNKNOWN, self._held, run)
                    self._try(run)
        if self.unexplained and not self.findings:
            self._blame_accomplices(self.unexplained.second.variation)

    def conclusions(self) -> list[Finding]:
        for finding in list(self.findings):
            is_masking = CAUSE_OF[finding.factor].name in self._masking_causes(finding.second)
            if not is_masking and self._mask(finding.second):
                self.findings.remove(finding)
        return sorted(self.findings, key=lambda each: list(CAUSE_OF).index(each.factor))

    def _runs_left(self, done: int, runs: int | None) -> int:
        if self.findings:
            return max(0, COVERING_RUNS - done)
        if runs is None:
            return max(0, MIXED_RUNS - done)
        return max(0, runs - len(self._runner.history), 1 - done)

    def _unsettled(self, variation: Variation) -> Variation:
        if UNINITIALISED in self._settled and variation.uses_system_heap:
            variation = variation.without([HEAP])  # Its stale bytes hold addresses.
        return variation.without(self._settled)

    def _suspects(self, variation: Variation, run: CompletedRun) -> list[str]:
        return [
            factor
            for factor in self._unsettled(variation).factors
            if any(schedule.can_matter(variation, factor, each.tally) for each in (run, self._held))
        ]

    def _examine(self, run: CompletedRun, was_alone: bool) -> None:
        if not self._is_news(run):
            return
        if not was_alone and not (self._is_provoked(run) and self._is_no_collision(run)):
            sighting = run
            run = self._runner.run_together([run.variation], self._held.patience)[0]
            if not self._is_news(run):  # Each slot has other folders, and runs may want one port.
                self._runner.narrow()
                if not sighting.result.failed and PATH not in self._settled:
                    self.has_suspicion = True
                return
        variation, is_provoked = self._unsettled(run.variation), self._is_provoked(run)
        if is_provoked:
            variation = variation.without(PROVOKING)
        if variation != run.variation or run.result.status is None:
            sighting, run = run, self._runner.run(variation)
            if not self._is_news(run):
                if is_provoked:
                    self.provoked.append(sighting)
                return
        self.unexplained = self.unexplained or Finding(UNKNOWN, self._held, run)
        for culprit in self._culprits(run):
            self._try(culprit)

    def _is_news(self, run: CompletedRun) -> bool:
        return self._baseline.differs(run) and not (
            UNINITIALISED in self._settled and _stale_pointers_differ(self._held.result, run.result)
        )

    def _is_no_collision(self, run: CompletedRun) -> bool:
        """Whether a run beside others need not be made again to tell that it was provoked."""
        return not run.result.failed or any(each.result.failed for each in self.provoked)

    def _is_provoked(self, run: CompletedRun) -> bool:
        old, new = self._held.result, run.result
        is_complaint = differing_parts(old, new) == [STDERR] or (
            new.failed and new.status != old.status
        )
        return is_complaint and any(factor in PROVOKING for factor in run.variation.factors)

    def _culprits(self, run: CompletedRun) -> Iterator[CompletedRun]:
        """Runs that vary one factor of `run` and differ, by halving. The heap goes first."""
        suspects = self._suspects(run.variation, run)
        if len(run.variation.factors) == 1:
            if suspects:
                yield run
            return
        middle = 1 if suspects[:1] == [HEAP] else len(suspects) // 2
        for half in (suspects[:middle], suspects[middle:]):
            if (variation := self._unsettled(run.variation.only(half))).factors:
                part = self._runner.run_together([variation], self._held.patience)[0]
                if self._is_news(part):
                    yield from self._culprits(part)

    def _try(self, run: CompletedRun) -> None:
        """Judge the one factor of `run`, which differs. If that settles it, it is held from now."""
        (factor,) = run.variation.factors
        if self._is_provoked(run):
            self.provoked.append(run)
        elif not self._mask(run):
            if not (evidence := self._baseline.evidence_against(run.variation)):
                return
            factor = self._true_factor(run, evidence)
            self.findings.append(Finding(factor, self._held, evidence[0]))
        if CAUSE_OF[factor].has_parts or factor in PROVOKING:
            self._settled.add(factor)
        else:
            self._settled.update(CAUSE_OF[factor].factor_names)

    def _true_factor(self, run: CompletedRun, evidence: list[CompletedRun]) -> str:
        """The one that `run` varies, unless that only moved the stack or the heap."""
        if self._trial(run).moved_addresses and _stale_pointers_differ(
            self._held.result, run.result
        ):
            return UNINITIALISED
        is_repeatable = all(each.result == run.result for each in evidence)
        if is_repeatable and self._acts_through_addresses(run):
            return HEAP
        return run.variation.factors[0]

    def _trial(self, run: CompletedRun) -> Trial:
        return Trial(
            run.variation.factors, run.variation.modes, self._held.tally, run.tally, run.programs
        )

    def _masking_causes(self, run: CompletedRun) -> list[str]:
        """Once addresses matter, so does whatever changes the order of allocations, and so on."""
        found = [CAUSE_OF[finding.factor] for finding in self.findings]
        return [cause.name for cause in found if cause.is_disturbed_by(self._trial(run))]

    def _mask(self, run: CompletedRun) -> bool:
        factor = run.variation.factors[0]
        for cause in self._masking_causes(run):
            self.masked.setdefault(factor, cause)
        return factor in self.masked

    def _acts_through_addresses(self, run: CompletedRun) -> bool:
        """If few heaps change the result, a factor may just have moved objects into one of them.
        Then it does nothing on another heap. A stale key does the very same there."""
        is_open = HEAP not in self._settled and run.variation.factors[0] not in (HEAP, THREADS)
        if not (is_open and run.tally.allocations and self._trial(run).moved_addresses):
            return False
        held, varied = (
            self._runner.run(each.variation.varying({HEAP: _OTHER_HEAP}))
            for each in (self._held, run)
        )
        if run.variation.factors == [ADDRESS_REUSE]:
            return (held.result, varied.result) != (self._held.result, run.result)
        return held.result == varied.result

    def _blame_accomplices(self, variation: Variation) -> None:
        """No factor does it alone. Beside the heap, the others most likely just move objects."""
        if len(variation.factors) < 2:
            return
        for factor in reversed(variation.factors):
            if self._baseline.differs(self._runner.run(rest := variation.without([factor]))):
                variation = rest
        if variation.factors and (evidence := self._baseline.evidence_against(variation)):
            self.findings += [Finding(each, self._held, evidence[0]) for each in variation.factors]


def _stale_pointers_differ(old: Result, new: Result) -> bool:
    """We cannot fill the stack. But the pointers left in it move with address randomisation or the
    size of the environment, and a program hardly writes a raw pointer on purpose."""
    for name in differing_parts(old, new):
        if name in old.parts and name in new.parts:
            held, moved = (each.parts[name].read_bytes() for each in (old, new))
            spans = (slice(*match.span()) for match in _STACK_POINTER.finditer(held))
            if len(held) == len(moved) and any(held[span] != moved[span] for span in spans):
                return True
    return False
