"""All that a block remembers, and when two such memories are the same."""

from copy import copy
from typing import Any

import numpy as np

from samebytes.races.block.groups import Frame, Group
from samebytes.races.block.memory import Contents, Records
from samebytes.races.block.ordering import Ordering
from samebytes.races.block.program import Program
from samebytes.races.block.suspicions import Reason, StuckError

_MOST_GROUPS = 48


class State:
    """Threads that have ended are in no group, and have `returned` if they did so early. From when
    there is a `doubt`, nothing is sure."""

    def __init__(self, program: Program) -> None:
        everyone = np.ones(program.threads, bool)
        self.ordering = Ordering(program.threads)
        frame = Frame(program.body, everyone, program.axes)
        self.groups = [Group(everyone, self.ordering.blank, [frame])]
        self.records = Records(program.rivals)
        self.contents = Contents(program.rivals)
        self.returned = ~everyone
        self.blind_spots: tuple[Reason, ...] = ()
        self.doubt: Reason | None = None

    def copy(self) -> "State":
        other = copy(self)
        other.ordering, other.groups = self.ordering.copy(), [each.copy() for each in self.groups]
        other.records, other.contents = self.records.copy(), self.contents.copy()
        return other

    def split(self, group: Group, some: Any) -> None:
        """Two groups take its place."""
        if len(self.groups) == _MOST_GROUPS:
            raise StuckError(Reason("its threads wait in too many different places"))
        at = self.groups.index(group)
        parts = [group.part(group.members & each) for each in (some, ~some)]
        self.groups[at : at + 1] = parts
        self.groups.sort(key=lambda each: int(each.members.argmax()))
        group.frames = []

    def forget_what_all_know(self) -> None:
        self.records.forget_known_to(np.minimum.reduce([each.clock for each in self.groups]))

    def normalize(self) -> None:
        """Number the times afresh, as far apart as any comparison can tell and no further."""
        self.forget_what_all_know()
        ordering, times = self.ordering, [each.time for each in self.records.all()]
        frames = [f for each in self.groups for f in each.frames if f.converged is not None]
        clocks = [
            *ordering.clocks(),
            *[g.clock for g in self.groups],
            *[f.converged for f in frames],
        ]
        is_reading = np.zeros(ordering.time + 1, bool)
        is_reading[np.concatenate([*clocks, [0, ordering.time]])] = True
        readings = np.flatnonzero(is_reading)
        marks = np.concatenate([*ordering.marks(), [0, ordering.time, *times]])
        thresholds = np.unique(readings[np.searchsorted(readings, marks)])
        moments = np.arange(ordering.time + 1)
        of_mark = np.searchsorted(thresholds, moments).astype(np.int32).take
        of_clock = (np.searchsorted(thresholds, moments, "right") - 1).astype(np.int32).take
        ordering.renumber(of_clock, of_mark)
        self.records.renumber(of_mark(np.array(times, int)).tolist())
        for group in self.groups:
            group.clock = of_clock(group.clock)
        for frame in frames:
            frame.converged = of_clock(frame.converged)

    def key(self) -> object:
        """After `normalize`. Two states with one key and the same locals have the same future."""
        groups = tuple(each.key() for each in self.groups)
        saved = [f.converged for g in self.groups for f in g.frames if f.converged is not None]
        memory = self.records.key(), self.contents.key(), tuple(each.tobytes() for each in saved)
        return groups, self.ordering.key(), memory, self.returned.tobytes()
