"""The ways in which one run can differ from another."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from samebytes.errors import InputError

HEAP = "heap"
UNINITIALISED = "uninitialised"
SORT_TIES = "sort-ties"
HASH_SEED = "hash-seed"
DIRECTORY_ORDER = "directory-order"
TIME = "time"
THREADS = "threads"
RANDOMNESS = "randomness"
PATH = "path"
ENVIRONMENT = "environment"
UNKNOWN = "unknown"

CLOCK_SPEED = "clock-speed"
PROCESSORS = "processors"
HOST = "host"
USER = "user"
HOME = "home"
LOCALE = "locale"
TIME_ZONE = "time-zone"
UMASK = "umask"
TIMESTAMPS = "timestamps"

# A factor is one thing that a seed varies. Reports list causes in this order.
FACTORS_OF = {
    HEAP: (HEAP,),
    UNINITIALISED: (UNINITIALISED,),
    SORT_TIES: (SORT_TIES,),
    HASH_SEED: (HASH_SEED,),
    DIRECTORY_ORDER: (DIRECTORY_ORDER,),
    TIME: (TIME, CLOCK_SPEED),
    THREADS: (THREADS, PROCESSORS),
    RANDOMNESS: (RANDOMNESS,),
    PATH: (PATH,),
    ENVIRONMENT: (HOST, USER, HOME, LOCALE, TIME_ZONE, UMASK, TIMESTAMPS),
}
CAUSE_OF = {factor: cause for cause, factors in FACTORS_OF.items() for factor in factors}

# A sound program may complain of these, or refuse to work with them.
PROVOKING = (CLOCK_SPEED, PROCESSORS, PATH, *FACTORS_OF[ENVIRONMENT])

HELD = "held"  # Every cause is held still.
PLAIN = "plain"  # Nothing is held: the command as the user runs it.

# Holds that could disturb a command, and so are added only if it varies without them.
IN_TURN = "in-turn"
FROZEN_CLOCKS = "frozen-clocks"
FIXED_RANDOMNESS = "fixed-randomness"
STRICT_HOLD_OF = {THREADS: IN_TURN, TIME: FROZEN_CLOCKS, RANDOMNESS: FIXED_RANDOMNESS}
# For a command that does not work with new home and temporary folders, our allocator, or the shim.
ITS_FOLDERS = "its-folders"
ITS_HEAP = "its-heap"
NO_SHIM = "no-shim"
_MODES = (*STRICT_HOLD_OF.values(), ITS_FOLDERS, ITS_HEAP, NO_SHIM)

# Under `heap`, this seed means the command's own allocator, with address randomisation.
SYSTEM_HEAP = 0


@dataclass(frozen=True)
class Focus:
    """Perturb only the sites numbered `first` to `last`, and log the stack of site `described`.

    A site is a line that iterates over a set if `sets`, and else whatever the shim perturbs.
    """

    first: int = 1
    last: int = 0
    described: int = 0
    sets: bool = False


@dataclass(frozen=True)
class Variation:
    """The factors in `seeds` are varied, and all else is held. Seed 1 reverses an order, and
    others shuffle it."""

    seeds: tuple[tuple[str, int], ...] = ()
    modes: tuple[str, ...] = ()
    focus: Focus | None = None
    is_plain: bool = False

    @property
    def factors(self) -> list[str]:
        return [factor for factor, _ in self.seeds]

    def varying(self, seeds: Mapping[str, int]) -> "Variation":
        merged = {**dict(self.seeds), **seeds}
        return replace(self, seeds=tuple((f, merged[f]) for f in CAUSE_OF if f in merged))

    def only(self, factors: Collection[str]) -> "Variation":
        return replace(self, seeds=tuple(each for each in self.seeds if each[0] in factors))

    def without(self, factors: Collection[str]) -> "Variation":
        return replace(self, seeds=tuple(each for each in self.seeds if each[0] not in factors))

    def with_mode(self, mode: str) -> "Variation":
        return self if mode in self.modes else replace(self, modes=(*self.modes, mode))

    def plain(self) -> "Variation":
        return Variation(modes=(ITS_FOLDERS,) * (ITS_FOLDERS in self.modes), is_plain=True)

    def seed_of(self, factor: str) -> int:
        return dict(self.seeds).get(factor, 0)

    @property
    def uses_system_heap(self) -> bool:
        return (HEAP, SYSTEM_HEAP) in self.seeds

    def __str__(self) -> str:
        varied = [f"{factor}:{seed}" for factor, seed in self.seeds]
        return "+".join([*(varied or [PLAIN if self.is_plain else HELD]), *self.modes])


def factors_named(names: Iterable[str]) -> list[str]:
    """Each name is a cause, or one factor of a cause."""
    factors: list[str] = []
    for name in names:
        if name not in FACTORS_OF and name not in CAUSE_OF:
            raise InputError(f"'{name}' is no cause; expected one of {', '.join(FACTORS_OF)}")
        factors += FACTORS_OF.get(name, [name])
    return factors


def parse_variation(name: str) -> Variation:
    """The inverse of `str`."""
    parts = name.split("+")
    variation = Variation(is_plain=parts[0] == PLAIN)
    for part in parts[parts[0] in (PLAIN, HELD) :]:
        match = re.fullmatch(r"([a-z-]+):(\d{1,6})", part)
        if part in _MODES:
            variation = variation.with_mode(part)
        elif match and match[1] in CAUSE_OF and not variation.is_plain:
            variation = variation.varying({match[1]: int(match[2])})
        else:
            expected = f"{PLAIN}, {HELD}, or one like {HEAP}:1"
            raise InputError(f"'{name}' names no run; expected {expected}")
    return variation
