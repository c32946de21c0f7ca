"""What barriers and mbarriers do in a run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samebytes.races.block.groups import Group
from samebytes.races.block.ordering import Gate, by_team
from samebytes.races.block.state import State
from samebytes.races.block.suspicions import (
    UNCERTAIN_PHASE,
    Event,
    Reason,
    StuckError,
    Suspicion,
)
from samebytes.races.findings import DEADLOCK, DIVERGENT_BARRIER, WARP
from samebytes.races.kernels import Await, Barrier, Converge, Signal

_EARLY = Reason("a thread may come to this barrier a phase early, and no run showed it")
_LATE = Reason("a phase of this barrier may end before a thread is ready, and no run showed it")
_LANES = Reason("some lanes that its mask names may not come")
_BARRIERS = 16
_WHOLE_BLOCK = "barrier", 0


class Synchronization:
    def __init__(self, state: State, suspect: Callable[[Suspicion], None]) -> None:
        self._state = state
        self._ordering = state.ordering
        self._suspect = suspect

    def barrier(self, step: Barrier, group: Group, number: int, count: int) -> None:
        name, event = ("barrier", number), group.event(step.origin)
        gate = self._ordering.gates.get(name) or self._ordering.set_up(name, count)
        self._check_warps_are_whole(step, group, event)
        if count % WARP or not 0 <= number < _BARRIERS:
            raise StuckError(
                Reason("the GPU has no barrier of the number or count in `{}`", step.origin)
            )
        if gate.first and gate.count != count:
            raise StuckError(Reason("threads disagree on how many `{}` is for", step.origin))
        gate.count, gate.arrived = count, gate.arrived | group.frames[-1].active
        self._check_not_early(gate, group, event)
        self._arrive(gate, group, event)
        group.waiting = name if step.waits else None
        self.open_if_complete(name)

    def _check_warps_are_whole(self, step: Barrier, group: Group, event: Event) -> None:
        """Two warps may meet at different statements, but the lanes of one may not."""
        for other in self._state.groups:
            if other.waiting and other.waiting[0] == "barrier":
                lanes = other.members & by_team(group.frames[-1].active, WARP)
                if lanes.any() and (origin := other.last_step().origin) is not step.origin:
                    earlier = Event(origin, int(lanes.argmax()), other.trips())
                    detail = "They are lanes of one warp, which must come to the same barrier."
                    self._suspect(Suspicion(DIVERGENT_BARRIER, (earlier, event), detail=detail))
                    raise StuckError(None)

    def open_if_complete(self, name: tuple[object, int] = _WHOLE_BLOCK) -> None:
        state, gate = self._state, self._ordering.gates.get(name)
        if gate is None or gate.first is None:
            return
        living = sum(int(np.count_nonzero(each.members)) for each in state.groups)
        if gate.arrivals < (gate.count or living):
            return
        missing = self._ordering.threads - living - int(np.count_nonzero(state.returned))
        if not gate.count and missing > 0:
            detail = f"{missing} threads of the block end without coming to it."
            self._suspect(Suspicion(DIVERGENT_BARRIER, (gate.first,), detail=detail))
        if (
            name[0] == "barrier"
            and gate.count
            and (by_team(gate.arrived, WARP) != gate.arrived).any()
        ):
            detail = "Only some lanes of its warp come, and the GPU counts whole warps."
            self._suspect(Suspicion(DIVERGENT_BARRIER, (gate.first,), detail=detail))
        self._end_phase(gate, gate.first)
        gate.parity = gate.ended_before = 0  # Nobody asks.
        for each in state.groups:
            if each.waiting == name:
                each.waiting, each.clock = None, np.maximum(each.clock, gate.released)
        if not gate.count:
            state.forget_what_all_know()

    def converge(self, step: Converge, group: Group) -> bool:
        """False if the group had to be split first. Lanes of one warp that are in different groups
        meet as at a barrier."""
        state, active = self._state, group.frames[-1].threads
        if len(state.groups) > 1:
            warps = by_team(active, WARP)
            others = [g.members & warps for g in state.groups if g is not group]
            if (strangers := np.logical_or.reduce(others)).any():
                return self._meet_warp(step, group, int(strangers.argmax()) // WARP)
        self._ordering.converge(active)
        return True

    def _meet_warp(self, step: Converge, group: Group, warp: int) -> bool:
        lanes = np.arange(self._ordering.threads) // WARP == warp
        if not group.is_all(own := group.frames[-1].threads & lanes):
            self._state.split(group, own)
            return False
        name = "warp", warp
        gate = self._ordering.gates.get(name) or self._ordering.set_up(name, 0)
        gate.count = sum(int(np.count_nonzero(g.members & lanes)) for g in self._state.groups)
        self._arrive(gate, group, group.event(step.origin))
        group.waiting = name
        self.open_if_complete(name)
        return True

    def release_a_warp(self) -> bool:
        """Where nothing else can happen, lanes stop waiting for others that do not come."""
        for name, gate in self._ordering.gates.items():
            if isinstance(name, tuple) and name[0] == "warp" and gate.arrivals:
                for each in self._state.groups:
                    if each.waiting == name and getattr(step := each.last_step(), "mask", None):
                        self._suspect(
                            Suspicion(DIVERGENT_BARRIER, (each.event(step.origin),), doubt=_LANES)
                        )
                gate.count = gate.arrivals
                self.open_if_complete(name)
                return True
        return False

    def signal(self, step: Signal, group: Group, index: int, bytes_due: int) -> None:
        ordering, active = self._ordering, group.frames[-1].active
        if (gate := ordering.gates.get((step.array, index))) is None:
            raise StuckError(
                Reason("`{}` uses an mbarrier that we did not see set up", step.origin)
            )
        self._check_not_early(gate, group, event := group.event(step.origin))
        gate.bytes_due += bytes_due * int(np.count_nonzero(active))
        if step.queue:
            self._state.records.end(step.queue, active, ordering.time, column=gate.column)
        if step.arrives:
            self._arrive(gate, group, event)
        elif bytes_due >= 0:
            ordering.must_precede_its_end(gate, active)
        if gate.arrivals >= gate.count and not gate.bytes_due:
            self._end_phase(gate, event)

    def has_passed(self, step: Await, group: Group, index: int, parity: int) -> bool:
        gate = self._ordering.gates.get((step.array, index))
        if gate is None or gate.parity == parity % 2:
            return False
        if group.clock[gate.column] < gate.ended_before:
            self._suspect(Suspicion(UNCERTAIN_PHASE, (group.event(step.origin),), doubt=_EARLY))
        watchers = group.members
        if step.first_warp_leads:
            watchers = watchers & (np.arange(len(watchers)) // WARP == watchers.argmax() // WARP)
        self._ordering.must_precede_its_end(gate, watchers)
        group.clock = np.maximum(group.clock, gate.released)
        return True

    def deadlock(self, waits: list[tuple[Event, Any]]) -> Suspicion:
        """`waits` have the name of the gate that each group is at."""
        by_origin = {event.origin: (event, name) for event, name in reversed(waits)}
        events, names = zip(*reversed(by_origin.values()), strict=True)
        details = dict.fromkeys(self._lack(name) for name in names)
        return Suspicion(DEADLOCK, events, detail=" ".join([*details, "No thread can go on."]))

    def _lack(self, name: tuple[object, int]) -> str:
        title = f"Barrier {name[1]}" if name[0] == "barrier" else f"The mbarrier at index {name[1]}"
        if (gate := self._ordering.gates.get(name)) is None:
            return f"{title} is never set up."
        if gate.arrivals >= gate.count > 0:
            amount = "fewer" if gate.bytes_due > 0 else "more"
            return f"{title} has got {abs(gate.bytes_due):,} bytes {amount} than it expects."
        return (
            f"{title} has {gate.arrivals} of its {gate.count or self._ordering.threads} arrivals."
        )

    def _check_not_early(self, gate: Gate, group: Group, event: Event) -> None:
        if group.clock[gate.column] < gate.ended:
            self._suspect(Suspicion(UNCERTAIN_PHASE, (event,), doubt=_EARLY))

    def _arrive(self, gate: Gate, group: Group, event: Event) -> None:
        self._ordering.arrive(gate, group.clock, group.frames[-1].threads)
        self._ordering.time += 1
        gate.first = gate.first or event

    def _end_phase(self, gate: Gate, event: Event) -> None:
        if gate.arrivals > gate.count > 0:
            raise StuckError(Reason("more threads arrive at `{}` than it counts", event.origin))
        if self._ordering.end_phase(gate).any():
            self._suspect(Suspicion(UNCERTAIN_PHASE, (event,), doubt=_LATE))
        self._ordering.time += 1
