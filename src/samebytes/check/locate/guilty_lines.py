"""Finding the lines of Python that must be mended: the fewest whose fixing makes two runs agree.

At a line that is *fixed*, the hook gives a set one order, and an id one value, in every run.
"""

import linecache
import os
from dataclasses import replace
from functools import cache
from itertools import islice

from samebytes.check.blame.baseline import Finding
from samebytes.check.causes.variation import FixedLines, Variation
from samebytes.check.locate.earlier_places import Located
from samebytes.check.locate.symbolizer import Place
from samebytes.check.runs.result import Result
from samebytes.check.runs.runner import Runner

_SEEDS = range(1, 13)
_MOST_TRIALS = 40
_WITNESSES = 3  # Further runs that must agree, lest two have done so by chance.

_Sites = tuple[int, ...]


class LineSearch:
    """`_suspects` vary all factors of the findings at once. Only those count that differ while
    no line is fixed."""

    def __init__(self, runner: Runner, held: Variation, findings: list[Finding]) -> None:
        self._runner = runner
        self._held = held
        self._trials = 0
        self._run = cache(self._run_once)
        self._run_once(held, ())  # It compiles the code, which the rest only load.
        self._status = self._run(held, ())[0].status
        factors = [each.factor for each in findings]
        first = {each.factor: each.second.variation.seed_of(each.factor) or 1 for each in findings}
        seeds = [first, *[dict.fromkeys(factors, each) for each in _SEEDS]]
        self._suspects = list(dict.fromkeys(map(held.varying, seeds)))

    def located(self) -> Located | None:
        """A line may give two runs one order by chance, so a later suspect may add to them."""
        sites: _Sites = ()
        witnesses = 0
        for suspect in self._suspects:
            if self._agrees(suspect, ()):
                continue
            if self._agrees(suspect, sites):
                witnesses += 1
            elif more := self._fewest(suspect, sites, self._candidates(suspect, sites)):
                sites, witnesses = tuple(sorted(sites + more)), 0
            else:
                return None
            if witnesses == _WITNESSES:
                return Located(sites, self._places(sites)) if self._are_no_fluke(sites) else None
        return None

    def _candidates(self, varied: Variation, given: _Sites) -> _Sites:
        """Those that were handed other orders or values, with all before them fixed."""
        if not self._agrees(varied, None):
            return ()
        old, new = [self._run(each, None)[1] for each in (self._held, varied)]
        return tuple(each for each in old if old[each] != new.get(each) and each not in given)

    def _places(self, sites: _Sites) -> list[Place]:
        logged = self._run(self._held, None)[1]
        lines = sorted((path, int(n), what) for path, n, what, _ in [logged[e][0] for e in sites])
        return [
            Place(what, (f"{_lasting(path, self._runner)}:{n}",), source=self._source(path, n))
            for path, n, what in lines
        ]

    def _source(self, path: str, line: int) -> str:
        return linecache.getline(os.path.join(self._runner.command.cwd, path), line).strip()

    def are_guilty(self, sites: _Sites) -> bool:
        differing = (each for each in self._suspects if not self._agrees(each, ()))
        agreements = [self._agrees(each, sites) for each in islice(differing, 1 + _WITNESSES)]
        return len(agreements) > _WITNESSES and all(agreements)

    def _are_no_fluke(self, sites: _Sites) -> bool:
        """Fixing a line moves objects, and so might by luck hide an order in native code. To fix
        all lines moves them in another way."""
        differing = (each for each in self._suspects if not self._agrees(each, ()))
        return self.are_guilty(sites) and all(
            self._agrees(each, None) for each in islice(differing, 1 + _WITNESSES)
        )

    def _agrees(self, varied: Variation, sites: _Sites | None) -> bool:
        """Two runs that the fixing has broken do not count."""
        old, new = self._run(self._held, sites)[0], self._run(varied, sites)[0]
        return old == new and old.status in (0, self._status)

    def _fewest(self, varied: Variation, given: _Sites, sites: _Sites) -> _Sites:
        """Those of `sites` that it takes besides `given`. This is Junker's QuickXplain."""
        if len(sites) < 2:
            return sites
        early, late = sites[: len(sites) // 2], sites[len(sites) // 2 :]
        needed = self._needed(varied, given + early, late)
        return self._needed(varied, given + needed, early) + needed

    def _needed(self, varied: Variation, given: _Sites, sites: _Sites) -> _Sites:
        """Once the trials are used up none is, and so the search finds nothing."""
        self._trials += 1
        if self._trials > _MOST_TRIALS or self._agrees(varied, tuple(sorted(given))):
            return ()
        return self._fewest(varied, given, sites)

    def _run_once(
        self, variation: Variation, sites: _Sites | None
    ) -> tuple[Result, dict[int, list[list[str]]]]:
        run = self._runner.run(replace(variation, focus=FixedLines(sites)))
        return run.result, self._runner.slot.shim.sites()


def _lasting(path: str, runner: Runner) -> str:
    """A run reaches the user's files through links that will soon be gone."""
    return os.path.realpath(path) if path.startswith(str(runner.folder)) else path
