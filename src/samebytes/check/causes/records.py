"""The form of an entry of the `catalogue`. A field has a default only if a cause is still found
and rightly reported without it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from samebytes.check.causes.tally import Tally

# The runs that vary many factors at once, and those of them that follow even a finding.
MIXED_RUNS = 16
COVERING_RUNS = 7

# From a mixed run's number, which counts from 1, and the held run's tally: the factor's seed in
# that run, or None to hold it.
Seeds = Callable[[int, Tally], int | None]

# From a seed, which is 0 where the factor is held, and the user's environment: what to set in it.
Variables = Callable[[int, Mapping[str, str]], Mapping[str, str]]


class Code(Enum):
    """Varies a factor that variables cannot, and asks for its seed by name."""

    SHIM = "native/"
    LAUNCHER = "runs/"


class WithoutShim(Enum):
    """What a report says of a cause where the shim did not load, in the order in which it does."""

    NOT_VARIED = "were not varied"
    ONLY_VARIABLES = "only through variables"
    ONLY_ADDRESS_RANDOMISATION = "only by address randomisation"
    VARIED = ""


@dataclass(frozen=True, kw_only=True)
class Factor:
    """One thing that a seed varies."""

    name: str
    seeds: Seeds
    varied_by: Sequence[Variables | Code]
    # Whether a sound program may complain of it, or refuse to work with it.
    provokes: bool
    # To try by themselves, once runs are known to differ and the mixed ones did not show why.
    further_seeds: Sequence[int] = ()
    # Zero for a run which shows that the command never does what this changes.
    uses: Callable[[Tally], int] = lambda _: 1

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z-]+", self.name):
            raise ValueError(f"'{self.name}' cannot be in a run's name: use a to z, and hyphens")
        if not self.varied_by:
            raise ValueError(f"nothing varies {self.name}")
        seeds = {self.seeds(run, Tally(allocations=1)) for run in range(1, COVERING_RUNS + 1)}
        if len(seeds - {None, 0}) < 2:
            raise ValueError(f"{self.name} needs two seeds above 0 by run {COVERING_RUNS}")

    def reaches(self, tally: Tally) -> bool:
        """Whether anything varied it in a run."""
        return tally.processes > 0 or any(each is not Code.SHIM for each in self.varied_by)


@dataclass(frozen=True)
class StrictHold:
    """A mode that holds a cause which varies even in the held run. Lower ranks are tried first."""

    mode: str
    rank: int
    could_help: Callable[[Tally], bool]


@dataclass(frozen=True)
class Trial:
    """A run with `factors` varied under `modes`, beside the held run."""

    factors: list[str]
    modes: tuple[str, ...]
    held: Tally
    varied: Tally
    programs: list[str]

    @property
    def moved_addresses(self) -> bool:
        return not self.varied.allocations or self.varied.address_trace != self.held.address_trace


@dataclass(frozen=True, kw_only=True)
class Cause:
    """What a report blames, and `--hold` accepts."""

    name: str
    # None if the cause has parts: each factor is then blamed by itself, and the report names it.
    meaning: str | None
    cure: str
    factors: Sequence[Factor]
    without_shim: WithoutShim
    # What was perturbed, as a noun and its count, if a clean verdict is to say so.
    counted: tuple[str, Callable[[Tally], int]] | None = None
    strict_hold: StrictHold | None = None
    # Whether every run varies it anyway. Seeds then vary it only under its strict hold.
    varies_by_itself: bool = False
    # Once this cause is blamed: whether another factor may have acted through it.
    is_disturbed_by: Callable[[Trial], bool] = lambda _: False

    def __post_init__(self) -> None:
        if not self.factors:
            raise ValueError(f"{self.name} has no factor, so nothing would vary it")

    @property
    def has_parts(self) -> bool:
        return self.meaning is None

    @property
    def factor_names(self) -> list[str]:
        return [factor.name for factor in self.factors]


def every_run(run: int, _: Tally) -> int:
    return run


def in_runs(seed_by_run: Mapping[int, int]) -> Seeds:
    """For a factor on which a result depends every time or never, so that two seeds will do. Each
    run with one that `provokes` may cost another."""
    return lambda run, _: seed_by_run.get(run)
