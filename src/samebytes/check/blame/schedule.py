"""Which factors each run varies. Most runs vary many, since most commands depend on none."""

from samebytes.check.causes.catalogue import CAUSES, FACTOR_NAMED, HEAP, SYSTEM_HEAP
from samebytes.check.causes.records import Cause
from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import Variation

_FURTHER_SYSTEM_HEAPS = 12


def mixed(baseline: Variation, number: int, tally: Tally) -> Variation:
    """Run `number`, from 1. `tally` is the baseline's."""
    seeds = {
        factor.name: seed
        for cause in CAUSES
        if _obeys_seeds(cause, baseline)
        for factor in cause.factors
        if (seed := factor.seeds(number, tally)) is not None
    }
    return baseline.varying(seeds)


def single(baseline: Variation) -> list[Variation]:
    """For when runs are known to differ, and the mixed ones did not show why."""
    seeds = [{name: seed} for name, factor in FACTOR_NAMED.items() for seed in factor.further_seeds]
    seeds += [{HEAP: SYSTEM_HEAP}] * _FURTHER_SYSTEM_HEAPS
    return [baseline.varying(each) for each in seeds]


def can_matter(variation: Variation, factor: str, tally: Tally) -> bool:
    """False for what a run shows that the command never does, or that the shim cannot reach."""
    if factor == HEAP and variation.uses_system_heap:
        return True
    return FACTOR_NAMED[factor].reaches(tally) and FACTOR_NAMED[factor].uses(tally) > 0


def _obeys_seeds(cause: Cause, baseline: Variation) -> bool:
    if cause.varies_by_itself and cause.strict_hold:
        return cause.strict_hold.mode in baseline.modes
    return True
