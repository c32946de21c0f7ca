"""The places to mend, each from the search that suits its cause."""

from samebytes.check.blame.triage import Triage
from samebytes.check.causes.catalogue import ADDRESS_REUSE, HASH_SEED, HEAP, SORT_TIES
from samebytes.check.locate.guilty_lines import guilty_lines
from samebytes.check.locate.guilty_loop import guilty_loop
from samebytes.check.locate.guilty_sites import guilty_site
from samebytes.check.locate.symbolizer import Place, place_of
from samebytes.check.runs.runner import Runner

_SITES = {ADDRESS_REUSE: "the object is freed in", SORT_TIES: "the qsort call in"}


def guilty_places(runner: Runner, triage: Triage, is_python: bool) -> list[Place]:
    findings = {finding.factor: finding for finding in triage.findings}
    unordered = [findings[each] for each in (HASH_SEED, HEAP) if each in findings]
    places = guilty_lines(runner, triage.baseline, unordered) if unordered and is_python else []
    if HEAP in findings and not places and findings[HEAP].first.tally.allocations:
        heaps = [each.only([HEAP]) for each in findings[HEAP].suspects()]
        if site := guilty_site(runner, [each for each in heaps if each.seed_of(HEAP)]):
            runner.activity = "looking for the loop"
            if frames := guilty_loop(runner, findings[HEAP].first, site.family):
                places.append(place_of("the loop in", frames))
            places.append(place_of("the address of an object allocated in", site.frames))
    for factor, what in _SITES.items():
        if factor in findings:
            suspect = findings[factor].second.variation.only([factor])
            if site := guilty_site(runner, [suspect]):
                places.append(place_of(what, site.frames))
    return places
