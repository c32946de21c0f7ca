"""Running a kernel in several scenarios, and sorting what happened into races and doubts."""

from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.execution import BlockRun, run_block
from samebytes.tir.tilelang.races.findings import Doubt, Findings, Race
from samebytes.tir.tilelang.races.kernel_slice import KernelSlice
from samebytes.tir.tilelang.races.scenarios import Scenario, scenarios
from samebytes.tir.tilelang.races.shadow_memory import Collision
from samebytes.tir.tilelang.races.untaken_paths import Pair, doubt_of, untried_ways
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.statements import nested

STEPS = 60  # For each statement of a kernel, as lowering too takes longer for more of them.


def find_races(kernel: TirKernel, steps: int = STEPS) -> Findings:
    """The buffers of `kernel` have their offsets."""
    if not any(each.has_accesses for each in kernel.body):
        return Findings()
    if (indices := kernel.thread_indices()) is None:
        return Findings(open=[Doubt("the number of threads is not constant")])
    search = _Search(KernelSlice(kernel, indices), steps * len(nested(kernel.body)))
    chosen, spares = scenarios(search.program)
    for scenario in chosen:
        gaps = search.run(scenario, is_last=scenario is chosen[-1])
        search.doubts |= {gap: Doubt(gap) for gap in gaps}
    doubts = []
    if not chosen:
        doubts.append(Doubt("we found no arguments that it may be launched with"))
    elif chosen[0].values:
        while (ways := dict(untried_ways(search.program))) and spares and search.steps_left:
            search.run(spares.pop(0), is_last=True)
        search.doubts = ways | search.doubts
        if any(each.has_handshake for each in kernel.body):
            doubts.append(Doubt("its handshakes were run for some arguments only"))
    if kernel.reaches_other_blocks:
        doubts.append(Doubt("other blocks of its cluster were not run"))
    settled = {*search.shown, *[pair[::-1] for pair in search.shown]}
    doubts[:0] = [doubt for key, doubt in search.doubts.items() if key not in settled]
    return Findings(list(search.shown.values()), list(dict.fromkeys(doubts)))


class _Search:
    def __init__(self, program: KernelSlice, steps: int) -> None:
        self.program = program
        self.steps_left = steps
        self.shown: dict[Pair, Race] = {}
        self.doubts: dict[Any, Doubt] = {}
        self._groups = [np.ones(program.threads, bool)]

    def run(self, scenario: Scenario, is_last: bool) -> list[str]:
        """Returns what was not run."""
        steps = self.steps_left if is_last else self.steps_left * 2 // 3
        run = run_block(self.program, scenario.bound(), steps, self._groups)
        self.steps_left -= steps - max(0, run.steps_left)
        for (first, second, _), collision in run.memory.collisions.items():
            if reason := _doubt_about(collision, run):
                accesses = collision.first.access, collision.second.access
                self.doubts.setdefault((first, second), doubt_of(reason, accesses, (first, second)))
            elif (second, first) not in self.shown:
                self.shown.setdefault((first, second), _race(collision, scenario))
        return run.gaps


def _doubt_about(collision: Collision, run: BlockRun) -> str:
    first, second = collision.first, collision.second
    if collision.address is None:
        return "we cannot compute the addresses"
    # Where threads have parted, ours is but one order in which they may come to such a call.
    have_parted = any(each.diverges for r in (first, second) for each in r.statement.ancestry())
    for time, what in run.blind_spots if first is not second else []:
        if have_parted or first.began <= time <= second.began:
            return f"{what} may order them"
    return first.doubt or second.doubt


def _race(collision: Collision, scenario: Scenario) -> Race:
    first, second, address = collision.first, collision.second, collision.address or 0
    offset = first.access.buffer.offset
    return Race(
        collision.kind,
        first.access.buffer.variable.name,
        second.access.buffer.variable.name,
        address,
        None if offset is None else offset + address,
        collision.threads,
        (first.statement.text, second.statement.text),
        (first.access.is_write, second.access.is_write),
        scenario.shown(),
    )
