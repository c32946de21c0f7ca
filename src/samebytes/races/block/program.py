"""The part of a kernel that bears on its faults, and what is known of it before it runs."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import prod
from typing import Any

import numpy as np

from samebytes.races.footprints import Footprint, repeated
from samebytes.races.kernels import (
    Access,
    Assign,
    Await,
    Barrier,
    BlindSpot,
    Branch,
    Buffer,
    Converge,
    Fetch,
    Kernel,
    Loop,
    Step,
    nested,
)
from samebytes.races.terms import (
    COMPARISONS,
    CONNECTIVES,
    LOAD,
    THREAD,
    VARIABLE,
    Term,
    constant,
    variable,
)

_MOST_POINTS = 1 << 18
_LARGEST_MODULUS = 256
_SHORT_LOOP = 16


class Axes:
    """The values of `THREAD`, and of the trips of the loops that run all their trips at once."""

    def __init__(self, values: dict[int, Term]) -> None:
        self.values = values
        self.points = prod(each.datum.size for each in values.values())
        self._folded: dict[Term, Term] = {}
        self._inner: dict[Loop, Axes] = {}

    def folded(self, term: Term) -> Term:
        if term not in self._folded:
            self._folded[term] = term.replacing(self.values)
        return self._folded[term]

    def within(self, loop: Loop) -> "Axes":
        if loop not in self._inner:
            trips = np.arange(loop.trips or 0).reshape(-1, *[1] * len(self.values))
            self._inner[loop] = Axes(self.values | {loop.trip: constant(trips)})
        return self._inner[loop]


@dataclass(frozen=True)
class Traits:
    """Of a loop or a branch. It `steers` if what follows depends on who runs it, other than through
    memory, and `blocks` if threads may wait in it. The trips of one that `is_flat` can run at once,
    as soon as the buffers `in_order` have been written."""

    steers: bool
    blocks: bool
    is_flat: bool
    in_order: tuple[Buffer, ...]


class Program:
    """`counters` are the trips and locals that may take ever new values."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.threads = kernel.threads
        self.axes = Axes({THREAD: constant(np.arange(kernel.threads))})
        self.body = _sliced(kernel.body, _needed_locals(kernel))
        self.steps = nested(self.body)
        self.traits = {each: _traits(each) for each in self.steps if each.bodies()}
        buffers = dict.fromkeys(each.buffer for each in self.steps if isinstance(each, Access))
        self.rivals = {a: [b for b in buffers if a.overlaps(b)] for a in buffers}
        self._footprints: dict[object, Footprint] = {}

    @cached_property
    def counters(self) -> set[int]:
        assignments = [each for each in self.steps if isinstance(each, Assign)]
        loops = [each for each in self.steps if isinstance(each, Loop)]
        found = {each.trip for each in loops if self._is_open_ended(each)}
        found |= {each.key for each in assignments}
        while True:
            growing = {s.key for s in assignments if not found.isdisjoint(unbounded_in(s.value))}
            growing |= {each.key for each in assignments if isinstance(each, Fetch)}
            if not (finite := {each.key for each in assignments} & found - growing):
                return found
            found -= finite

    def _is_open_ended(self, loop: Loop) -> bool:
        """Whether its trips are better proved by induction than run one by one."""
        if loop.trips is None:
            return True
        inside = nested(loop.body)
        starts = [each.start for each in inside if isinstance(each, Access)]
        if any(loop.trip in unbounded_in(each) for each in starts):
            return False
        inner = [
            each for each in inside if isinstance(each, Loop) and not self.traits[each].is_flat
        ]
        longest = max([each.trips or _SHORT_LOOP for each in inner], default=1)
        return loop.trips * longest > _SHORT_LOOP

    def can_flatten(self, loop: Loop, axes: Axes) -> bool:
        return self.traits[loop].is_flat and axes.points * (loop.trips or 0) <= _MOST_POINTS

    def footprint(self, access: Access, starts: Any, happens: Any) -> Footprint:
        key = (
            access,
            np.shape(starts),
            np.asarray(starts).tobytes(),
            happens.shape,
            happens.tobytes(),
        )
        if key not in self._footprints:
            starts = repeated(starts, happens, access.repeats)
            shape = access.length, self.threads, access.buffer.size
            self._footprints[key] = Footprint(starts, happens, *shape)
        return self._footprints[key]


def modulus_of(term: Term) -> int | None:
    """If it is a small remainder of its first part, what that is divided by."""
    if term.op not in ("floormod", "mod", "bitwise_and") or not (number := term.parts[1].number):
        return None
    modulus = 1 << number.bit_length() if term.op == "bitwise_and" else number
    return modulus if number > 0 and modulus <= _LARGEST_MODULUS else None


def is_bounded(term: Term) -> bool:
    """Whether it has few values, whatever its parts are."""
    return term.op in COMPARISONS or term.op in CONNECTIVES or modulus_of(term) is not None


def unbounded_in(term: Term) -> set[int]:
    """The variables that can give it ever new values."""
    if is_bounded(term) or not term.variables:
        return set()
    if term.op == VARIABLE:
        return {term.datum}
    return {key for part in term.parts for key in unbounded_in(part)}


def _needed_locals(kernel: Kernel) -> set[int]:
    """One that data decides is followed only if it steers, since that takes many runs."""
    steps, sources = nested(kernel.body), dict[int, list[Assign]]()
    for each in steps:
        if isinstance(each, Assign):
            sources.setdefault(each.key, []).append(each)

    def reached_from(terms: list[Term]) -> set[int]:
        found: set[int] = set()
        for term in terms:  # Grows as it is read.
            for key in sources.keys() & term.variables - found:
                found.add(key)
                terms += [each.value for each in sources[key]]
        return found

    def is_plain(key: int) -> bool:
        setters = [s for k in reached_from([variable(key)]) for s in sources[k]]
        return not any(isinstance(each, Fetch) or _is_of_data(each.value) for each in setters)

    steering = needed = set[int]()
    while sources:
        kept = nested(_sliced(kernel.body, needed))
        deciding = [t for each in kept if _orders(each, steering) for t in each.terms()]
        others = {key for each in kept for t in each.terms() for key in t.variables}
        plain = [variable(key) for key in sources.keys() & others if is_plain(key)]
        before, steering = (needed, steering), reached_from(deciding)
        if ((needed := steering | reached_from(plain)), steering) == before:
            break
    return needed


def _is_of_data(term: Term) -> bool:
    loads = [each for each in term.subterms() if each.op == LOAD]
    return not term.is_known or any(THREAD in each.variables for each in loads)


def _sliced(body: list[Step], needed: set[int]) -> list[Step]:
    kept: list[Step] = []
    for step in body:
        if isinstance(step, Branch):
            step = replace(
                step, then=_sliced(step.then, needed), otherwise=_sliced(step.otherwise, needed)
            )
        elif isinstance(step, Loop):
            step = replace(step, body=_sliced(step.body, needed))
        if isinstance(step, Assign):
            kept += [step] if step.key in needed else []
        elif isinstance(step, Branch) and (writes := _either_write(step)):
            kept += writes
        elif not step.bodies() or any(step.bodies()):
            kept.append(step)
    return kept


def _either_write(branch: Branch) -> list[Step]:
    """What stands for both arms if they write the same bytes, which is sure whichever runs."""
    writes = [[e for e in arm if isinstance(e, Access) and e.is_write] for arm in branch.bodies()]
    if writes != branch.bodies() or [*map(_shape, writes[0])] != [*map(_shape, writes[1])]:
        return []

    def stored(a: Access, b: Access) -> list[Term]:
        return [branch.condition, *a.stored(), *b.stored()]

    return [replace(a, stored=cache(partial(stored, a, b))) for a, b in zip(*writes, strict=True)]


def _shape(access: Access) -> list[object]:
    fields = [
        each for name, each in vars(access).items() if name != "origin" and not callable(each)
    ]
    return [each.spelling() if isinstance(each, Term) else each for each in fields]


_PASSIVE = (Access, Assign, Branch, Loop, Converge, BlindSpot)


def _orders(step: Step, steering: set[int]) -> bool:
    """Itself, or through the locals that are `steering`."""
    return any(
        each.key in steering if isinstance(each, Assign) else not isinstance(each, _PASSIVE)
        for each in nested([step])
    )


def _traits(control: Step) -> Traits:
    inside = nested([control])
    accesses = [each for each in inside if isinstance(each, Access)]
    steers = any(isinstance(each, Assign) or not isinstance(each, _PASSIVE) for each in inside)
    waits_for_lanes = any(isinstance(each, Converge) and each.mask for each in inside)
    buffers = dict.fromkeys(each.buffer for each in accesses)
    converges = any(isinstance(each, Converge | BlindSpot) for each in inside)
    is_flat = (
        not (steers or waits_for_lanes)
        and all(each.trips for each in inside if isinstance(each, Loop))
        and not any(a is not b and a.overlaps(b) for a in buffers for b in buffers)
        and not (converges and any(each.is_write and each.team == 1 for each in accesses))
    )
    in_order = [b for b in buffers if _passes_on([s for s in accesses if s.buffer is b])]
    blocks = any(isinstance(each, Barrier | Await) for each in inside)
    return Traits(steers, blocks, is_flat, tuple(in_order))


def _passes_on(accesses: list[Access]) -> bool:
    """Whether one trip may read what another writes."""
    is_mixed = len({each.is_write for each in accesses}) == 2
    return is_mixed and len({each.start.spelling() for each in accesses}) > 1
