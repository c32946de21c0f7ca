"""The places to mend, each from the search that suits its cause."""

import re
from collections.abc import Callable

from samebytes.check.blame.baseline import Finding
from samebytes.check.blame.triage import Triage
from samebytes.check.causes.catalogue import ADDRESS_REUSE, HASH_SEED, HEAP, SORT_TIES
from samebytes.check.locate import guilty_sites
from samebytes.check.locate.earlier_places import EarlierPlaces, Located
from samebytes.check.locate.first_pass import runs_python
from samebytes.check.locate.guilty_lines import LineSearch
from samebytes.check.locate.guilty_loop import guilty_loop
from samebytes.check.locate.symbolizer import Place, place_of
from samebytes.check.runs.runner import Runner

_INTERPRETER = re.compile(r"_?Py[A-Z_]")
_WHAT = {
    HEAP: "the address of an object allocated in",
    ADDRESS_REUSE: "the object is freed in",
    SORT_TIES: "the qsort call in",
}
_LOOP = "the loop in"


def lacks_loop(places: list[Place]) -> bool:
    kinds = [each.what for each in places]
    return _WHAT[HEAP] in kinds and _LOOP not in kinds


def guilty_places(
    runner: Runner, triage: Triage, earlier: EarlierPlaces, is_in_native_pass: bool
) -> list[Place]:
    """Once a pass of native code depends on the heap, any line of Python before it could seem
    guilty."""
    findings = {finding.factor: finding for finding in triage.findings}
    of_objects = [findings[e] for e in (HASH_SEED, HEAP, ADDRESS_REUSE) if e in findings]
    places = []
    is_python = of_objects and runs_python(runner.command.words, of_objects[0].first.programs)
    if is_python and not (is_in_native_pass and HEAP in findings):
        lines = LineSearch(runner, triage.baseline, of_objects)
        places = _once(earlier, "lines", lines.are_guilty, lines.located)
    # Where a line of Python is guilty, the stack of an allocation shows only the interpreter.
    for factor in [SORT_TIES] if places else _WHAT:
        if factor in findings and findings[factor].first.tally.processes:
            places += _in_native_code(runner, findings[factor], earlier)
    return places


def _in_native_code(runner: Runner, finding: Finding, earlier: EarlierPlaces) -> list[Place]:
    factor = finding.factor
    suspects = [each.only([factor]) for each in finding.suspects() if each.seed_of(factor)]
    suspects = suspects if factor == HEAP else suspects[:1]

    def search() -> Located | None:
        site = guilty_sites.guilty_site(runner, suspects)
        if site is None or any(_INTERPRETER.match(each.symbol) for each in site.frames[:2]):
            return None
        places = [place_of(_WHAT[factor], site.frames)]
        if factor == HEAP:
            runner.activity = "looking for the loop"
            if frames := guilty_loop(runner, finding.first, site.family):
                places.insert(0, place_of(_LOOP, frames))
        return Located((site.number,), places)

    return _once(earlier, factor, lambda e: guilty_sites.is_guilty(runner, suspects, e[0]), search)


def _once(
    earlier: EarlierPlaces,
    name: str,
    are_guilty: Callable[[tuple[int, ...]], bool],
    search: Callable[[], Located | None],
) -> list[Place]:
    found = next((each for each in earlier.of(name) if are_guilty(each.sites)), None)
    if found is None and (found := search()):
        earlier.add(name, found)
    return found.places if found else []
