"""Finding the lines of Python that must be mended: the fewest whose fixing makes two runs agree.

At a line that is *fixed*, the hook gives a set one order, and an id one value, in every run.
"""

import os
from dataclasses import replace
from functools import cache

from samebytes.check.blame.baseline import Finding
from samebytes.check.causes.variation import FixedLines, Variation
from samebytes.check.locate.symbolizer import Place
from samebytes.check.runs.result import Result
from samebytes.check.runs.runner import Runner

_MOST_TRIALS = 24
_WITNESSES = 3  # Further runs that must agree, lest two have done so by chance.

_Sites = tuple[int, ...]


def guilty_lines(runner: Runner, held: Variation, findings: list[Finding]) -> list[Place]:
    seeds = [[each.seed_of(f.factor) for each in f.suspects()] for f in findings]
    rows = zip(*[[seed for seed in each if seed] for each in seeds], strict=False)
    suspects = [
        held.varying(dict(zip([f.factor for f in findings], row, strict=True))) for row in rows
    ]
    search = _Search(runner, held)
    varied = next((each for each in suspects if not search.agrees(each, ())), None)
    if varied is None or not search.agrees(varied, None):
        return []
    sites = search.fewest(varied, (), search.candidates(varied))
    witnesses = [varied, *[each for each in suspects if each != varied][:_WITNESSES]]
    if not sites or not all(search.agrees(each, sites) for each in witnesses):
        return []
    lines = sorted((path, int(line), what) for path, line, what in map(search.describe, sites))
    return [Place(what, (f"{_lasting(path, runner)}:{line}",)) for path, line, what in lines]


class _Search:
    def __init__(self, runner: Runner, held: Variation) -> None:
        self._runner = runner
        self._held = held
        self._trials = 0
        self._run = cache(self._run_once)
        self._run_once(held, ())  # It compiles the code, which the rest only load.
        self._status = self._run(held, ())[0].status

    def agrees(self, varied: Variation, sites: _Sites | None) -> bool:
        """Two runs that the fixing has broken do not count."""
        old, new = self._run(self._held, sites)[0], self._run(varied, sites)[0]
        return old == new and old.status in (0, self._status)

    def candidates(self, varied: Variation) -> _Sites:
        """The sites that were handed other orders or values, with all before them fixed."""
        old, new = self._run(self._held, None)[1], self._run(varied, None)[1]
        return tuple(site for site in old if old[site] != new.get(site))

    def fewest(self, varied: Variation, given: _Sites, sites: _Sites) -> _Sites:
        """Those of `sites` that it takes besides `given`. This is Junker's QuickXplain."""
        if len(sites) < 2:
            return sites
        early, late = sites[: len(sites) // 2], sites[len(sites) // 2 :]
        needed = self._needed(varied, given + early, late)
        return self._needed(varied, given + needed, early) + needed

    def describe(self, site: int) -> list[str]:
        return self._run(self._held, None)[1][site][0][:3]

    def _needed(self, varied: Variation, given: _Sites, sites: _Sites) -> _Sites:
        """Once the trials are used up none is, and so the search finds nothing."""
        self._trials += 1
        if self._trials > _MOST_TRIALS or self.agrees(varied, tuple(sorted(given))):
            return ()
        return self.fewest(varied, given, sites)

    def _run_once(
        self, variation: Variation, sites: _Sites | None
    ) -> tuple[Result, dict[int, list[list[str]]]]:
        run = self._runner.run(replace(variation, focus=FixedLines(sites)))
        return run.result, self._runner.slot.shim.sites()


def _lasting(path: str, runner: Runner) -> str:
    """A run reaches the user's files through links that will soon be gone."""
    return os.path.realpath(path) if path.startswith(str(runner.folder)) else path
