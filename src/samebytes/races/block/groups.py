"""Threads that go through the kernel in step: where they are, and what their locals hold."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from samebytes.races.block.program import Axes
from samebytes.races.block.suspicions import Event, Reason, Trips
from samebytes.races.kernels import Loop, Origin, Step, Target
from samebytes.races.terms import CONSTANT, UNKNOWN, Term, constant

AFTER_TRIP, BEFORE_TEST = 0, 1


@dataclass
class Frame:
    """A `body` that the `active` threads are at an `index` of. The frame of a `loop` has no body,
    and is `AFTER_TRIP` or `BEFORE_TEST`.

    `doubt` is why they may not really be here, and `undecided` are the conditions that would hold
    if they were. What they have `converged` at counts only inside such a frame. It
    `may_be_left` if a jump out of it was in doubt.
    """

    body: list[Step]
    active: Any
    axes: Axes
    doubt: Reason | None = None
    undecided: tuple[Term, ...] = ()
    loop: Loop | None = None
    index: int = 0
    may_be_left: bool = False
    converged: Any = None

    def inner(self, body: list[Step], active: Any) -> "Frame":
        return Frame(body, active, self.axes, self.doubt, self.undecided)

    @property
    def threads(self) -> Any:
        return in_any_trip(self.active)


class Local(NamedTuple):
    """Only the `holders` are known to have it."""

    value: Term
    holders: Any


@dataclass(eq=False)
class Group:
    """It has one clock, so a thread that waits without the others needs a group of its own.

    It may be `waiting` at the barrier of that name, or `is_parked` at the head of a loop.
    """

    members: Any
    clock: Any
    frames: list[Frame]
    locals: dict[int, Local] = field(default_factory=dict)
    waiting: tuple[object, int] | None = None
    is_parked: bool = False

    def copy(self) -> "Group":
        return replace(self, frames=[copy(each) for each in self.frames], locals=dict(self.locals))

    def part(self, members: Any) -> "Group":
        other = self.copy()
        other.members = members
        for frame in other.frames:
            frame.active = members if frame.active is self.members else frame.active & members
        for key, (value, holders) in self.locals.items():
            other.locals[key] = Local(_among(value, members), holders & members)
        return other

    def is_all(self, active: Any) -> bool:
        return active is self.members or np.array_equal(active, self.members)

    def get(self, key: int, frame: Frame) -> Term:
        if (found := self.locals.get(key)) is None:
            return UNKNOWN
        if found.holders is not self.members and (frame.threads & ~found.holders).any():
            return UNKNOWN
        return found.value if found.value.is_scalar else _among(found.value, frame.threads)

    def set(self, key: int, value: Term, active: Any) -> None:
        old, value = self.locals.get(key), _among(value, active)
        if self.is_all(active):
            self.locals[key] = Local(value, self.members)
        elif old and old.value.op == value.op == CONSTANT:
            merged = constant(np.where(active, value.datum, old.value.datum))
            holders = old.holders | active
            self.locals[key] = Local(_among(merged, holders), holders)
        else:
            self.locals[key] = Local(value, active)

    def jump(self, target: Target) -> None:
        """The threads of the innermost frame leave. If they may not be there, they only may."""
        leaving, doubt = self.frames[-1].active, self.frames[-1].doubt
        is_sure = not self.frames[-1].may_be_left
        for frame in reversed(self.frames):
            if frame.loop and target is Target.NEXT_TRIP:
                return
            is_sure &= frame.doubt is doubt
            if is_sure:
                frame.active = frame.active & ~leaving
            else:
                frame.doubt, frame.may_be_left = frame.doubt or doubt, True
            if frame.loop and target is Target.END_OF_LOOP:
                return

    def trips(self) -> Trips:
        loops = [each.loop for each in self.frames if each.loop]
        return tuple((each.name, self.locals[each.trip].value.number) for each in loops)

    def last_step(self) -> Step:
        return self.frames[-1].body[self.frames[-1].index - 1]

    def event(self, origin: Origin) -> Event:
        return Event(origin, int(self.frames[-1].threads.argmax()), self.trips())

    def key(self) -> object:
        """But for its locals."""
        frames = [
            (
                f.loop or (f.body and f.body[0]) or None,
                f.index,
                f.active.tobytes(),
                bool(f.doubt),
                f.may_be_left,
            )
            for f in self.frames
        ]
        return self.members.tobytes(), self.clock.tobytes(), tuple(frames), self.waiting


def in_any_trip(active: Any) -> Any:
    return active if active.ndim == 1 else active.reshape(-1, active.shape[-1]).any(0)


def _among(value: Term, threads: Any) -> Term:
    """One number, if all `threads` have the same."""
    if value.is_scalar or value.op != CONSTANT:
        return value
    own = value.datum[threads]
    return constant(own[0]) if len(own) and (own == own[0]).all() else value
