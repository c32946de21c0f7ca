"""Who has waited for whom: vector clocks, through barriers and mbarriers.

A clock has, for each thread, the time up to which all that it did is known to be done. Each gate
has a column too, which stands for its phases and for the asynchronous work that signals it. No
array here is ever changed in place, so a copy of a state shares them.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from samebytes.races.block.suspicions import Event, Reason, StuckError
from samebytes.races.findings import WARP

_MOST_GATES = 256


@dataclass
class Gate:
    """A barrier or an mbarrier. A phase ends with `count` arrivals, once no bytes are due.

    A run has only one order of the threads. In every other order, each arrival and each wait comes
    in the same phase as here, if these hold:
    - whoever signals knows that the last phase has `ended`
    - whoever waits for that one knows of the one that `ended_before`
    - the phase cannot end before each thread has come to its time in `due`
    """

    column: int
    count: int
    gathered: Any
    released: Any
    due: Any
    arrivals: int = 0
    arrived: Any = np.False_  # For each thread, at a barrier.
    bytes_due: int = 0
    parity: int = 0
    ended: int = 0
    ended_before: int = 0
    first: Event | None = None  # Of the arrivals of this phase.

    def key(self) -> object:
        """But for its clocks."""
        counts = self.count, self.arrivals, self.bytes_due, self.parity
        return counts, self.ended, self.ended_before, self.due.tobytes(), self.arrived.tobytes()


class Ordering:
    """`time` advances whenever a thread lets others know how far it has come."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.time = 1
        self.gates: dict[object, Gate] = {}
        self.converged = np.zeros(threads, np.int32)  # When each last met its warp.
        self.blank = np.zeros(threads + _MOST_GATES, np.int32)

    def copy(self) -> "Ordering":
        other = copy(self)
        other.gates = {name: copy(gate) for name, gate in self.gates.items()}
        return other

    def set_up(self, name: object, count: int) -> Gate:
        if name not in self.gates and len(self.gates) == _MOST_GATES:
            raise StuckError(Reason(f"it has over {_MOST_GATES} barriers"))
        old = self.gates.get(name)
        column = old.column if old else self.threads + len(self.gates)
        self.gates[name] = Gate(column, count, self.blank, self.blank, self.blank[: self.threads])
        return self.gates[name]

    def converge(self, active: Any) -> None:
        self.converged = np.where(active, self.time, self.converged)
        self.time += 1

    def arrive(self, gate: Gate, clock: Any, active: Any) -> None:
        gate.gathered = np.maximum(gate.gathered, clock)
        own, count = gate.gathered[: self.threads], int(np.count_nonzero(active))
        if count < self.threads:  # Each speaks for its warp, up to when they last met.
            warps = by_team(np.where(active, self.converged, 0), WARP)
            np.maximum(own, np.minimum(warps, self.converged), out=own)
        own[active] = self.time
        gate.arrivals += count

    def must_precede_its_end(self, gate: Gate, active: Any) -> None:
        gate.due = np.where(active, self.time, gate.due)

    def end_phase(self, gate: Gate) -> Any:
        """Returns the threads that might, in another order, come too late for it."""
        late = gate.gathered[: self.threads] < gate.due
        gate.released = np.maximum(gate.released, gate.gathered)
        gate.released[gate.column] = self.time
        gate.gathered, gate.due = self.blank, self.blank[: self.threads]
        gate.ended_before, gate.ended = gate.ended, self.time
        gate.arrivals, gate.arrived, gate.first = 0, np.False_, None
        gate.parity = 1 - gate.parity
        return late

    def clocks(self) -> list[Any]:
        gates = self.gates.values()
        return [self.converged, *[clock for g in gates for clock in (g.gathered, g.released)]]

    def marks(self) -> list[Any]:
        """The times that a clock may yet be compared with."""
        gates = self.gates.values()
        return [*[g.due for g in gates], *[(g.ended, g.ended_before) for g in gates]]

    def renumber(self, of_clock: Callable[[Any], Any], of_mark: Callable[[Any], Any]) -> None:
        self.converged, self.time = of_clock(self.converged), int(of_mark(self.time))
        for gate in self.gates.values():
            gate.gathered, gate.released = of_clock(gate.gathered), of_clock(gate.released)
            gate.ended, gate.ended_before = of_mark([gate.ended, gate.ended_before]).tolist()
            gate.due = of_mark(gate.due)

    def key(self) -> object:
        gates = [(name, gate.key()) for name, gate in self.gates.items()]
        return tuple(gates), np.concatenate(self.clocks()).tobytes()


def by_team(times: Any, team: int) -> Any:
    """For each thread, the latest of its team."""
    latest = np.maximum.reduceat(times, np.arange(0, len(times), team))
    return np.repeat(latest, team)[: len(times)]
