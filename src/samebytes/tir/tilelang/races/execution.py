"""Running one block for one choice of arguments, with NumPy standing in for the threads.

Only what steers the threads and their addresses is computed. Threads go in step, with a mask for
those that are active, until some must wait for others. Then the run begins again with those in a
group of their own, and the groups take turns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.findings import UNORDERED
from samebytes.tir.tilelang.races.kernel_slice import KernelSlice
from samebytes.tir.tilelang.races.shadow_memory import Collision, Memory, Record
from samebytes.tir.tilelang.races.synchronization import Signals, SplitError
from samebytes.tir.tilelang.races.vector_clocks import Ordering, StuckError, ThreadGroup
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import Access, Extent
from samebytes.tir.tilelang.read.expressions import CONSTANT, WARP, Term, UnknownError, Values
from samebytes.tir.tilelang.read.footprints import Footprint
from samebytes.tir.tilelang.read.nodes import key_of
from samebytes.tir.tilelang.read.statements import Statement
from samebytes.tir.tilelang.read.versions import tir

_MOST_GROUPS = 24
_FIRST_TRIPS, _LAST_TRIPS = 8, 5  # Of a loop that is too long to run whole.
_GUESSED_TRIPS = 2


@dataclass
class BlockRun:
    """`doubt` is why nothing from now on is sure. `blind_spots` are the times of calls that may
    order accesses, each with its description. `gaps` say what was not run."""

    ordering: Ordering
    memory: Memory
    steps_left: int
    doubt: str = ""
    blind_spots: list[tuple[int, str]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def run_block(program: KernelSlice, arguments: Values, steps: int, groups: list[Any]) -> BlockRun:
    """`groups` are the members of each, and stay split for the next run."""
    while True:
        ordering = Ordering(program.threads)
        memory = Memory(ordering, program.sharing, program.meetings, program.together)
        memory.splits_warps = any(
            np.any(np.diff(each)[np.arange(1, len(each)) % WARP > 0]) for each in groups
        )
        run = BlockRun(ordering, memory, steps)
        try:
            _take_turns([_Walker(program, run, arguments, each).all() for each in groups], ordering)
        except SplitError as split:
            parts = [each & side for each in groups for side in (split.active, ~split.active)]
            if len(parts := [each for each in parts if each.any()]) <= _MOST_GROUPS:
                groups[:] = parts
                continue
            run.gaps.append("its threads wait in too many different places")
        except StuckError as obstacle:
            run.gaps.append(str(obstacle))
        return run


def _take_turns(walks: list[Iterator[None]], ordering: Ordering) -> None:
    while walks:
        moves = ordering.moves
        walks = [each for each in walks if next(each, True) is None]
        if walks and moves == ordering.moves:
            raise StuckError("as we understand its barriers, all threads come to wait for ever")


class _Walker:
    """One group's way through the kernel. In its methods, `doubt` is why the threads that are
    `active` may not really come there."""

    def __init__(
        self, program: KernelSlice, run: BlockRun, arguments: Values, members: Any
    ) -> None:
        self._program = program
        self._run = run
        self._group = ThreadGroup(members, run.ordering.new_clock())
        self._signals = Signals(self._group, run.ordering, run.memory, self._number)
        self._values = {**arguments, **program.indices}
        self._cells = {
            key: np.zeros((size, program.threads)) for key, size in program.locals.items()
        }
        self._values |= {key: partial(self._load, key) for key in self._cells}
        for cells in self._cells.values():
            cells[:] = np.nan
        # Threads that have jumped to the end of a trip, of a loop, or of the kernel.
        self._continued = self._broken = self._returned = np.zeros(program.threads, bool)
        self._has_jumped = False

    def all(self) -> Iterator[None]:
        yield from self._body(None, 0, self._group.members, "")
        self._run.ordering.alive &= ~self._group.members
        self._run.ordering.moves += 1

    def _body(self, parent: Statement | None, arm: int, active: Any, doubt: str) -> Iterator[None]:
        run = self._run
        for statement in self._program.body(parent, arm):
            if self._has_jumped:
                active = active & ~(self._continued | self._broken | self._returned)
                if not active.any():
                    return
            run.ordering.time += 1
            run.steps_left -= 1
            if run.steps_left < 0:
                raise StuckError("it runs too long to follow to the end")
            if not statement.bodies:
                yield from self._leaf(statement, active, doubt)
                continue
            for access in statement.accesses:
                self._access(access, statement, active, doubt)
            yield from (self._loop if statement.is_loop else self._branch)(statement, active, doubt)

    def _leaf(self, statement: Statement, active: Any, doubt: str) -> Iterator[None]:
        run, records = self._run, []
        reduces = statement.has_barrier and statement.calls[-1][0].startswith(intrinsics.ALL_REDUCE)
        for phase, access in enumerate(statement.accesses, 1):
            if reduces and phase <= 2:
                count = intrinsics.reduction_threads(statement.calls[-1][0])
                yield from self._signals.barrier(phase if count else 0, count, active)
            records += self._access(access, statement, active, doubt)
        if self._program.sets(statement):
            self._assign(statement, active, doubt)
        for call in self._program.calls(statement):
            try:
                yield from self._signals.run(call, records, active)
            except NotImplementedError:
                run.blind_spots.append((run.ordering.time, f"`{call.name}`"))
        if statement.calls_foreign:
            run.blind_spots.append((run.ordering.time, f"`{statement.text}`"))
        if statement.has_jump or statement.has_return:
            self._jump(statement, active)
        if statement.converges:
            run.ordering.converged[_any_trip(active)] = run.ordering.time

    def _jump(self, statement: Statement, active: Any) -> None:
        self._has_jumped = True
        if statement.has_return:
            self._returned = self._returned | active
        elif any(name == "continue_loop" for name, _, _ in statement.calls):
            self._continued = self._continued | active
        else:
            self._broken = self._broken | active

    def _branch(self, branch: Statement, active: Any, doubt: str) -> Iterator[None]:
        sure, possible = self._program.condition(branch).bounds(self._values)
        takers = [possible, np.logical_not(sure)]
        if sure is not possible and np.any((sure != possible) & active):
            doubt = doubt or f"it depends on `{branch.text}`, which we cannot compute"
            if branch.orders:  # Both arms cannot run, so we guess that the first does.
                self._run.doubt, takers[1] = self._run.doubt or doubt, np.logical_not(possible)
        for arm, takes in enumerate(takers):
            if self._program.body(branch, arm) and (inner := _among(active, takes)) is not None:
                yield from self._body(branch, arm, inner, doubt)

    def _loop(self, loop: Statement, active: Any, doubt: str) -> Iterator[None]:
        program, node = self._program, loop.node
        is_for = isinstance(node, tir.For)
        if is_for and (key := key_of(node.loop_var)) in (axes := program.axes(loop)):
            self._values[key] = axes[key]
            yield from self._body(loop, 0, active, doubt)
            return
        outer, nobody = (self._continued, self._broken), np.zeros(program.threads, bool)
        self._broken = nobody
        for takes, reason in (self._counted if is_for else self._tested)(loop, active):
            if self._has_jumped:
                takes = takes & ~(self._broken | self._returned)
            if (active := _among(active, takes)) is None:
                break
            if reason and loop.orders:
                self._run.doubt = self._run.doubt or reason
            self._continued = nobody
            yield from self._body(loop, 0, active, doubt or reason)
        self._continued, self._broken = outer

    def _counted(self, loop: Statement, active: Any) -> Iterator[tuple[Any, str]]:
        """For each trip, who makes it, and why they may not."""
        key, run = key_of(loop.node.loop_var), self._run
        first, extent, step = [self._maybe(each) for each in self._program.header(loop)]
        if first is None or extent is None or step is None:
            for trip in range(_GUESSED_TRIPS):
                self._values[key] = None if first is None else first + trip
                yield (
                    True,
                    f"it depends on the trips of `for {loop.node.loop_var}`, which we cannot count",
                )
            return
        trip, trips, steps = 0, -(-int(np.max(extent)) // max(1, int(np.min(step)))), run.steps_left
        while trip < trips:
            self._values[key] = first + trip * step
            yield trip * step < extent, ""
            trip += 1
            if trip == _FIRST_TRIPS and trips > 2 * _FIRST_TRIPS:
                needed = (steps - run.steps_left) * (trips - trip) // trip
                if 4 * needed > run.steps_left and self._program.can_skip(loop):
                    trip = trips - _LAST_TRIPS
                    run.memory.forget()
                    run.gaps.append(
                        f"only the first and last trips of `for {loop.node.loop_var}` were run"
                    )

    def _tested(self, loop: Statement, active: Any) -> Iterator[tuple[Any, str]]:
        guesses = 0
        if loop.may_spin and not loop.has_barrier:
            self._run.blind_spots.append((self._run.ordering.time, f"the loop on `{loop.text}`"))
        while guesses < _GUESSED_TRIPS:
            self._run.steps_left -= 1
            sure, possible = loop.condition.bounds(self._values)
            is_guess = np.any((sure != possible) & active) or self._run.steps_left < 0
            if is_guess:
                guesses += 1
                yield possible, f"it depends on `{loop.text}`, which we cannot compute"
            else:
                yield possible, ""

    def _access(
        self, access: Access, statement: Statement, active: Any, doubt: str
    ) -> list[Record]:
        run, program = self._run, self._program
        start, guard = program.terms(access, statement)
        sure, possible = guard.bounds(self._values)
        if (happens := _among(active, possible)) is None:
            return []
        if sure is not possible and np.any((sure != possible) & active):
            doubt = doubt or "it depends on a condition within the statement"
        starts = None if access.extent is Extent.UNKNOWN else self._maybe(start)
        footprint = None
        if starts is not None:
            known = program.footprints.setdefault(access, {})
            key = (
                b"" if start.op == CONSTANT else np.asarray(starts).tobytes(),
                happens.shape,
                happens.tobytes(),
            )
            if (footprint := known.get(key)) is None:
                shape = access.length, program.threads, access.buffer.size
                footprint = known[key] = Footprint(starts, happens, *shape)
        time = run.ordering.time
        team = max(access.team, WARP) if program.is_among_convergence(statement) else access.team
        done = None if access.queue else time
        record = Record(
            access, statement, footprint, _any_trip(happens), done, team, run.doubt or doubt, time
        )
        run.memory.add(record, self._group)
        if access.is_write and not access.is_atomic and not statement.calls:
            self._check_among_writers(record)
        return [record]

    def _check_among_writers(self, record: Record) -> None:
        """Threads that store one value to one place do no harm."""
        footprint, memory = record.footprint, self._run.memory
        if footprint is None:
            if np.count_nonzero(record.active) > 1:
                memory.note(Collision(UNORDERED, record, record))
            return
        ones, others = footprint.twins
        for term in self._program.distinctions(record.statement) if len(ones) else []:
            if (values := self._maybe(term)) is not None:
                shape = np.broadcast_shapes(np.shape(values), footprint.taken.shape)
                if shape != footprint.taken.shape:
                    continue
                values = np.broadcast_to(values, shape)[footprint.taken]
                if (differ := values[ones] != values[others]).any():
                    one, other = ones[differ.argmax()], others[differ.argmax()]
                    threads = int(footprint.threads[one]), int(footprint.threads[other])
                    memory.note(
                        Collision(UNORDERED, record, record, threads, int(footprint.starts[one]))
                    )

    def _assign(self, statement: Statement, active: Any, doubt: str) -> None:
        node, terms = statement.node, self._program.assignment(statement)
        values = [self._maybe(each) for each in terms]
        if not isinstance(node, tir.BufferStore):
            self._values[key_of(node.var)] = values[0]
            return
        cells, threads = self._cells[key_of(node.buffer.data)], np.flatnonzero(active)
        for value, index in zip(values[::2], values[1::2], strict=True):
            if index is None or np.min(index) < 0 or np.max(index) >= len(cells):
                cells[:, threads] = np.nan
            else:
                cells[index[threads] if np.ndim(index) else index, threads] = (
                    np.nan
                    if value is None or doubt
                    else np.broadcast_to(value, active.shape)[threads]
                )

    def _load(self, key: int, index: Any) -> Any:
        """A local holds NaN where we do not know it. Other groups' threads do not count."""
        cells = self._cells[key]
        if np.min(index) < 0 or np.max(index) >= len(cells):
            raise UnknownError
        values = cells[index, np.arange(self._program.threads)] if np.ndim(index) else cells[index]
        own = values[..., self._group.members]
        lowest, highest = own.min(), own.max()
        if not highest < 1 << 53 or np.any(own % 1):
            raise UnknownError
        return (
            int(lowest)
            if lowest == highest
            else np.where(self._group.members, values, lowest).astype(np.int64)
        )

    def _maybe(self, term: Term) -> Any:
        try:
            return term.value(self._values)
        except UnknownError:
            return None

    def _number(self, term: Term, active: Any) -> int:
        if (value := self._maybe(term)) is None:
            raise StuckError("a barrier's number or phase depends on what we cannot compute")
        if np.ndim(value) == 0:
            return int(value)
        first = value[active.argmax()]
        if np.any(value[active] != first):
            raise SplitError(active & (value == first))
        return int(first)


def _among(active: Any, holds: Any) -> Any:
    """None if it holds for no active thread."""
    if np.ndim(holds) == 0:
        return active if holds else None
    return both if (both := active & holds).any() else None


def _any_trip(active: Any) -> Any:
    return active if active.ndim == 1 else active.reshape(-1, active.shape[-1]).any(0)
