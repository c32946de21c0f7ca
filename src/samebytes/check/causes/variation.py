"""How one run differs from the held one, and its name in a replay command."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from samebytes.check.causes.catalogue import FACTOR_NAMED, HEAP, STRICT_HOLDS, SYSTEM_HEAP
from samebytes.check.causes.modes import ITS_FOLDERS, ITS_HEAP, NO_SHIM
from samebytes.check.causes.records import Code
from samebytes.errors import InputError

_HELD = "held"  # Every cause is held still.
_PLAIN = "plain"  # Nothing is held: the command as the user runs it.
_MODES = (*(hold.mode for _, hold in STRICT_HOLDS), ITS_FOLDERS, ITS_HEAP, NO_SHIM)


@dataclass(frozen=True)
class Focus:
    """The shim perturbs only the sites numbered `first` to `last`, and logs the stack of site
    `described`."""

    first: int = 1
    last: int = 0
    described: int = 0


@dataclass(frozen=True)
class Watch:
    """The objects of `family` get pages of their own. The heap's seed places only the first `moved`
    of them, and `last_seed` the next. If each visit to them `is_logged`, which is slow, so are the
    frames that last from the first of two `visits` to the second, which count from 1. See
    native/watch.c for `followers`."""

    family: int = 0
    moved: int = 0
    last_seed: int = 0
    is_logged: bool = False
    followers: bool = False
    visits: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class FixedLines:
    """Python's hook gives sets one order and ids one value at these `sites`. None means all."""

    sites: tuple[int, ...] | None


@dataclass(frozen=True)
class Variation:
    """The factors in `seeds` are varied, and all else is held. Seed 1 reverses an order, and
    others shuffle it."""

    seeds: tuple[tuple[str, int], ...] = ()
    modes: tuple[str, ...] = ()
    focus: Focus | Watch | FixedLines | None = None
    is_plain: bool = False

    @property
    def factors(self) -> list[str]:
        return [factor for factor, _ in self.seeds]

    def varying(self, seeds: Mapping[str, int]) -> "Variation":
        merged = {**dict(self.seeds), **seeds}
        return replace(self, seeds=tuple((f, merged[f]) for f in FACTOR_NAMED if f in merged))

    def only(self, factors: Collection[str]) -> "Variation":
        return replace(self, seeds=tuple(each for each in self.seeds if each[0] in factors))

    def without(self, factors: Collection[str]) -> "Variation":
        return replace(self, seeds=tuple(each for each in self.seeds if each[0] not in factors))

    def with_mode(self, mode: str) -> "Variation":
        return self if mode in self.modes else replace(self, modes=(*self.modes, mode))

    def plain(self) -> "Variation":
        plain = Variation(is_plain=True)
        return plain.with_mode(ITS_FOLDERS) if ITS_FOLDERS in self.modes else plain

    def seed_of(self, factor: str) -> int:
        return dict(self.seeds).get(factor, 0)

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Those by which factors are held or varied, to be set in the user's environment."""
        if self.is_plain:
            return {}
        variables: dict[str, str] = {}
        for name, factor in FACTOR_NAMED.items():
            for means in factor.varied_by:
                if not isinstance(means, Code):
                    variables |= means(self.seed_of(name), inherited)
        return variables

    @property
    def uses_system_heap(self) -> bool:
        return (HEAP, SYSTEM_HEAP) in self.seeds

    def __str__(self) -> str:
        varied = [f"{factor}:{seed}" for factor, seed in self.seeds]
        return "+".join([*(varied or [_PLAIN if self.is_plain else _HELD]), *self.modes])


def parse_variation(name: str) -> Variation:
    """The inverse of `str`."""
    parts = name.split("+")
    variation = Variation(is_plain=parts[0] == _PLAIN)
    if parts[0] in (_PLAIN, _HELD):
        del parts[0]
    for part in parts:
        match = re.fullmatch(r"([a-z-]+):(\d{1,6})", part)
        if part in _MODES:
            variation = variation.with_mode(part)
        elif match and match[1] in FACTOR_NAMED and not variation.is_plain:
            variation = variation.varying({match[1]: int(match[2])})
        else:
            expected = f"{_PLAIN}, {_HELD}, or one like {HEAP}:1"
            raise InputError(f"'{name}' names no run; expected {expected}")
    return variation
