"""Naming the guilty place, by bisecting over the sites at which an order can be perturbed."""

import os
from bisect import bisect_left
from dataclasses import dataclass, replace

from samebytes.check.blame.triage import Triage
from samebytes.check.causes.catalogue import HASH_SEED, HEAP, SORT_TIES
from samebytes.check.causes.variation import Focus, Variation
from samebytes.check.locate.symbolizer import symbolize
from samebytes.check.runs.result import Result
from samebytes.check.runs.runner import Runner

_RUN_BUDGET = 48


@dataclass(frozen=True)
class Place:
    """`stack` starts with the innermost frame. A line of Python is a stack of one."""

    what: str
    stack: tuple[str, ...]

    def __str__(self) -> str:
        return " <- ".join(self.stack)


def guilty_places(runner: Runner, triage: Triage) -> list[Place]:
    findings = {finding.factor: finding for finding in triage.findings}
    places = []
    if HASH_SEED in findings or HEAP in findings:
        places = _set_iterations(runner, triage.baseline)
    # In a Python program the stack of an allocation shows only the interpreter.
    if HEAP in findings and not places and findings[HEAP].first.tally.allocations:
        heaps = [each.only([HEAP]) for each in findings[HEAP].suspects()]
        suspects = [each for each in heaps if each.seed_of(HEAP)]
        places = _call_stacks(runner, suspects, "the address of an object allocated in")
    if SORT_TIES in findings:
        suspects = [findings[SORT_TIES].second.variation.only([SORT_TIES])]
        places += _call_stacks(runner, suspects, "the qsort call in")
    return places


def _set_iterations(runner: Runner, baseline: Variation) -> list[Place]:
    search = _Search(runner, baseline, sets=True)
    lines = [search.sites[site][0] for site in search.guilty_sites(most=8)]
    lines.sort(key=lambda fields: (fields[0], int(fields[1])))
    return [
        Place("iteration over a set", (f"{_lasting(path, runner)}:{line}",)) for path, line in lines
    ]


def _lasting(path: str, runner: Runner) -> str:
    """A run reaches the user's files through links that will soon be gone."""
    return os.path.realpath(path) if path.startswith(str(runner.folder)) else path


def _call_stacks(runner: Runner, suspects: list[Variation], what: str) -> list[Place]:
    """The call stack of an allocation or a sort, from the first suspect that shows one."""
    for suspect in suspects:
        search = _Search(runner, suspect, sets=False)
        for site in search.guilty_sites(most=1):
            search.result(Focus(described=site))
            frames = [fields[1:] for fields in runner.slot.shim.sites().get(site, [])]
            return [Place(what, symbolize(frames))] if frames else []
    return []


class _Search:
    """Every run here has the same machinery loaded. The placebo perturbs no site with it."""

    def __init__(self, runner: Runner, variation: Variation, sets: bool) -> None:
        self._runner = runner
        self._variation = variation
        self._sets = sets
        self._last_run = len(runner.history) + _RUN_BUDGET
        self._placebo = self.result(Focus())
        if sets and runner.slot.shim.sites():
            # That run compiled the code, which the rest only load.
            self._placebo = self.result(Focus())
        self.sites = runner.slot.shim.sites()

    def result(self, focus: Focus) -> Result:
        variation = replace(self._variation, focus=replace(focus, sets=self._sets))
        return self._runner.run(variation).result

    def guilty_sites(self, most: int) -> list[int]:
        """Find the shortest prefix of the sites whose perturbation changes the result. Its last
        site is guilty even if it needs accomplices. Then do the same with those after it."""
        guilty: list[int] = []
        rest = sorted(self.sites)
        while (
            rest
            and len(guilty) < most
            and self._can_afford(rest)
            and self._differs(rest[0], rest[-1])
        ):
            index = bisect_left(
                rest, True, hi=len(rest) - 1, key=lambda last: self._differs(rest[0], last)
            )
            guilty.append(rest[index])
            del rest[: index + 1]
        return guilty if guilty and self.result(Focus()) == self._placebo else []

    def _can_afford(self, sites: list[int]) -> bool:
        return len(self._runner.history) + len(sites).bit_length() + 2 <= self._last_run

    def _differs(self, first: int, last: int) -> bool:
        return self.result(Focus(first, last)) != self._placebo
