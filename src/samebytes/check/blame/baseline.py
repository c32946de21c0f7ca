"""The held run that others are set against, and the evidence that it takes to blame a factor."""

from dataclasses import dataclass
from math import comb

from samebytes.check.causes.catalogue import CAUSE_NAMED, CAUSE_OF, TIME, UNKNOWN
from samebytes.check.causes.modes import FROZEN_CLOCKS
from samebytes.check.causes.variation import Variation
from samebytes.check.runs.result import differing_parts, only_durations_differ
from samebytes.check.runs.runner import CompletedRun, Runner

_RARELY = 0.01
_MOST_TRIALS = 40
_MOST_FRUITLESS_TRIALS = 12
_SEEDS_TO_SEARCH_WITH = (1, 2, 3, 4, 5, 6)


@dataclass(frozen=True)
class Finding:
    """The two runs differ because of `factor`, which may be `UNKNOWN`."""

    factor: str
    first: CompletedRun
    second: CompletedRun

    @property
    def cause(self) -> str:
        return UNKNOWN if self.factor == UNKNOWN else CAUSE_OF[self.factor].name

    @property
    def names_its_factor(self) -> bool:
        return self.factor != UNKNOWN and CAUSE_OF[self.factor].has_parts

    @property
    def parts(self) -> list[str]:
        """The streams and files that differ."""
        return differing_parts(self.first.result, self.second.result)

    def suspects(self) -> list[Variation]:
        """To search with: the variation that differed, then others of its factor."""
        guilty = self.second.variation
        if self.factor == UNKNOWN:
            return [guilty] * len(_SEEDS_TO_SEARCH_WITH)
        others = [guilty.only([]).varying({self.factor: seed}) for seed in _SEEDS_TO_SEARCH_WITH]
        return list(dict.fromkeys([guilty, *others]))


class UnsteadyError(Exception):
    """Two runs of the baseline differ."""

    def __init__(self, first: CompletedRun, second: CompletedRun) -> None:
        self.finding = Finding(UNKNOWN, first, second)


class DurationError(Exception):
    """Two runs differ only in how long they say that something took. That is by chance, but a
    slower heap would do it every time, and get the blame."""

    def __init__(self, first: CompletedRun, second: CompletedRun) -> None:
        self.finding = Finding(TIME, first, second)


class Baseline:
    """Any method may raise `DurationError`, and those that repeat the run `UnsteadyError`."""

    def __init__(self, runner: Runner, run: CompletedRun) -> None:
        self.run = run
        self._runner = runner
        self._repeats = 1
        self._durations_are_data = False

    def differs(self, other: CompletedRun) -> bool:
        if other.result == self.run.result:
            return False
        if not self._durations_are_data and only_durations_differ(self.run.result, other.result):
            if self._durations_are_measured(other):
                raise DurationError(self.run, other)
            self._durations_are_data = True
        return True

    def repeat(self, times: int) -> None:
        """Until it has been run `times` in all."""
        while self._repeats < times:
            if self.differs(again := self._runner.run(self.run.variation)):
                raise UnsteadyError(self.run, again)
            self._repeats += 1

    def evidence_against(self, variation: Variation) -> list[CompletedRun]:
        """New runs of `variation` that differ, if there are too many for chance, and else none.

        This is Fisher's exact test. Were the variation innocent, the runs that differ would be
        any among its runs and the baseline's, and they would rarely all be among its own.
        """
        differing: list[CompletedRun] = []
        for trials in range(1, _MOST_TRIALS + 1):
            if self.differs(run := self._runner.run(variation)):
                differing.append(run)
            if not differing:
                if trials == _MOST_FRUITLESS_TRIALS:
                    break
                continue
            count = len(differing)
            self.repeat(trials + 1 if count == trials else 2 * trials)
            if comb(trials, count) / comb(trials + self._repeats, count) <= _RARELY:
                return differing
        return []

    def _durations_are_measured(self, other: CompletedRun) -> bool:
        """A `10 ns` that a program computes still differs with the clocks frozen, and repeats."""
        first, second = (
            run.variation.without(CAUSE_NAMED[TIME].factor_names).with_mode(FROZEN_CLOCKS)
            for run in (self.run, other)
        )
        result = self._runner.run(second).result
        return result == self._runner.run(first).result or result != self._runner.run(second).result
