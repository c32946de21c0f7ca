"""Finding the guilty call, by bisecting over the sites at which the shim can perturb."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from samebytes.check.causes.variation import Focus, Variation
from samebytes.check.locate.symbolizer import Frame, frames_in
from samebytes.check.runs.result import Result
from samebytes.check.runs.runner import Runner


@dataclass(frozen=True)
class Site:
    """A call stack that allocates, frees or sorts. Its `family` has its innermost frames."""

    number: int
    frames: list[Frame]
    family: int


def guilty_site(runner: Runner, suspects: list[Variation]) -> Site | None:
    """From the first suspect that shows one."""
    return next(filter(None, (_search(runner, each) for each in suspects)), None)


def is_guilty(runner: Runner, suspects: list[Variation], site: int) -> bool:
    placebo = runner.run(replace(suspects[0], focus=Focus())).result
    return site in runner.slot.shim.sites() and any(
        runner.run(replace(each, focus=Focus(site, site))).result != placebo for each in suspects
    )


def _search(runner: Runner, suspect: Variation) -> Site | None:
    """Find the shortest prefix of the sites whose perturbation changes the result. Its last site
    is guilty even if it needs accomplices. The placebo has the same machinery, unused."""

    def result(focus: Focus) -> Result:
        return runner.run(replace(suspect, focus=focus)).result

    placebo, sites = result(Focus()), sorted(runner.slot.shim.sites())

    def differs(last: int) -> bool:
        return result(Focus(sites[0], last)) != placebo

    if not sites or not differs(sites[-1]):
        return None
    site = sites[bisect_left(sites, True, hi=len(sites) - 1, key=differs)]
    if result(Focus(described=site)) != placebo:
        return None
    lines = runner.slot.shim.sites().get(site, [])
    family = next((int(each[1]) for each in lines if each[0] == "family"), 0)
    return Site(site, frames, family) if (frames := frames_in(lines)) else None
