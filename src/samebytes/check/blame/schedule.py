"""Which factors each run varies. Most runs vary many, since most commands depend on none."""

from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import (
    CLOCK_SPEED,
    DIRECTORY_ORDER,
    ENVIRONMENT,
    FACTORS_OF,
    FIXED_RANDOMNESS,
    HASH_SEED,
    HEAP,
    PATH,
    PROCESSORS,
    RANDOMNESS,
    SORT_TIES,
    SYSTEM_HEAP,
    THREADS,
    TIME,
    UNINITIALISED,
    Variation,
)

MIXED_RUNS = 16
COVERING_RUNS = 7  # By then, every factor has had two seeds.

# A result that depends on one of these does so every time, and so two seeds will do. Each such
# run may provoke a complaint, which costs another.
_OCCASIONAL = {
    2: {PATH: 1, **dict.fromkeys(FACTORS_OF[ENVIRONMENT], 1)},
    3: {PROCESSORS: 1, CLOCK_SPEED: 1},
    5: {PROCESSORS: 2, **dict.fromkeys(FACTORS_OF[ENVIRONMENT], 2)},
    6: {CLOCK_SPEED: 2},
    7: {PATH: 2},
}


def mixed(baseline: Variation, number: int, tally: Tally) -> Variation:
    """Run `number`, from 1. `tally` is the baseline's."""
    seeds = dict.fromkeys([HEAP, SORT_TIES, HASH_SEED, DIRECTORY_ORDER], number)
    # Only address randomisation moves code, stacks, and the blocks of a private allocator.
    if number % (1 if not tally.allocations else 2 if tally.private_allocators else 4) == 0:
        seeds[HEAP] = SYSTEM_HEAP
    if number % 4 == 2:
        seeds[UNINITIALISED] = 1 + number // 4
    if number % 4 == 3 or number % 8 == 0:
        seeds[THREADS] = 1 + number // 4
    if number % 2:
        seeds[TIME] = 1 + number // 2 % 2
    if FIXED_RANDOMNESS in baseline.modes:
        seeds[RANDOMNESS] = number
    return baseline.varying(seeds | _OCCASIONAL.get(number, {}))


def single(baseline: Variation) -> list[Variation]:
    """For when runs are known to differ, and the mixed ones did not show why."""
    further = range(101, 149)
    seeds = [
        *[(HEAP, seed) for seed in further],
        *[(HASH_SEED, seed) for seed in further[:10]],
        *[(THREADS, seed) for seed in further[:10]],
        *[(HEAP, SYSTEM_HEAP)] * 12,
    ]
    return [baseline.varying({factor: seed}) for factor, seed in seeds]


def can_matter(variation: Variation, factor: str, tally: Tally) -> bool:
    """False for what a run shows that the command never does, or that the shim cannot reach."""
    uses = {
        HEAP: tally.allocations or variation.uses_system_heap,
        UNINITIALISED: tally.allocations,
        SORT_TIES: tally.sorts_with_ties,
        DIRECTORY_ORDER: tally.listings,
        TIME: tally.clock_reads,
        CLOCK_SPEED: tally.clock_reads,
    }
    return bool(uses.get(factor, True))
