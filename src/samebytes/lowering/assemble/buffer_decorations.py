"""What may be said of each storage buffer, from when a kernel reads and writes it.

Arguments that make no promise may all be one buffer. They form one *alias set*, and any other
buffer is a set of its own.
"""

from bisect import bisect_left
from collections.abc import Container
from typing import Final, final

from samebytes.dataflow import members
from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.lowering.emit.buffers import argument_of, buffer_of, identity, is_the_log, storage_of
from samebytes.lowering.emit.requests import BARRIER
from samebytes.spirv import spv_ops
from samebytes.spirv.spv_ops import MATRIX_LOAD, MATRIX_STORE
from samebytes.spirv.spv_types import STORAGE_BUFFER

LOADS: Final = ("spv.Load", MATRIX_LOAD)
STORES: Final = ("spv.Store", MATRIX_STORE)

_NEVER: Final = 1 << 60
_ARGUMENTS: Final = "the arguments"


def is_access(name: str) -> bool:
    return name in LOADS or name in STORES or spv_ops.is_atomic(name)


@final
class _Times:
    """`last_use` is that of anything computed from what was loaded."""

    def __init__(self) -> None:
        self.first_store = _NEVER
        self.first_write = _NEVER  # An atomic writes and reads too.
        self.last_load = -1
        self.last_read = -1
        self.last_use = -1
        self.members = 0

    def include(self, other: "_Times") -> None:
        self.first_write = min(self.first_write, other.first_write)
        self.last_read = max(self.last_read, other.last_read)
        self.members += 1


@final
class BufferUse:
    """`apart` are the arguments that no other is. All that is in one loop has one time."""

    def __init__(self, function: Operation, apart: Container[int]) -> None:
        self._time = 0
        self._barriers: list[int] = []
        self._atomics: list[int] = []
        self._numbers: dict[object, int] = {}
        self._times: list[_Times] = []
        self._buffers: list[Operation] = []
        self._sources: dict[Value, int] = {}  # The buffers that each was computed from.
        self._kept = 0  # The same for all that is in other memory.
        self._seen = [0]  # The same for all within each op that we are in.
        walk.run(self._visit(function, in_loop=False))
        sets: dict[object, _Times] = {}
        self._sets: list[_Times] = []
        for buffer, times in zip(self._buffers, self._times, strict=True):
            argument = argument_of(buffer)
            key = buffer if argument is None or argument in apart else _ARGUMENTS
            self._sets.append(sets.setdefault(key, _Times()))
            self._sets[-1].include(times)

    def is_written(self, buffer: Operation) -> bool:
        return self._times[self._numbers[identity(buffer)]].first_write < _NEVER

    def decorations(self, buffer: Operation) -> list[str]:
        """Mesa moves a load from a `NonWritable` buffer past any store, even if it is `Aliased`. So
        where another name may write it, all that was loaded must be used by then."""
        number = self._numbers[identity(buffer)]
        own, all = self._times[number], self._sets[number]
        publishes = self._seen_from(own.first_store) <= all.last_read
        holds = {
            "Aliased": all.members > 1 and all.first_write < _NEVER,
            "Coherent": publishes or self._seen_from(all.first_write) <= own.last_load,
            "NonWritable": own.first_write == _NEVER and own.last_use <= all.first_write,
        }
        return [name for name, is_so in holds.items() if is_so]

    def _seen_from(self, write: int) -> int:
        """When another thread may first rely on it. Threads pass the same barriers in the same
        order, but one thread's last atomic may be seen by another's first."""
        barriers = self._barriers[bisect_left(self._barriers, write) :][:1]
        atomics = self._atomics[:1] if self._atomics and self._atomics[-1] >= write else []
        return min([*barriers, *atomics, _NEVER])

    def _visit(self, region_op: Operation, in_loop: bool) -> walk.Task:
        for op in walk.ops_of(region_op):
            name, sources = op.signature.name, 0
            if not in_loop:
                self._time += 1
            for operand in op.operands:
                sources |= self._sources.get(operand, 0)
            if op.regions or name in STORES or spv_ops.is_atomic(name):
                self._use(sources, in_loop)
            if op.regions:
                self._seen.append(0)
                yield self._visit(op, in_loop or name == "spv.loop")
                sources |= self._seen.pop() | self._kept
                self._use(sources if name == "spv.loop" else 0, in_loop=True)
            elif name == BARRIER:
                self._barriers.append(self._time)
            elif is_access(name):
                sources |= self._access(name, buffer_of(op.operands[0].definer), sources)
            if sources:
                self._seen[-1] |= sources
                self._sources.update(dict.fromkeys(op.results, sources))

    def _use(self, sources: int, in_loop: bool) -> None:
        """In a loop, a use may come after any write there."""
        for number in members(sources):
            self._times[number].last_use = self._time + 1 if in_loop else self._time

    def _access(self, name: str, buffer: Operation | None, sources: int) -> int:
        """The buffers that its result comes from."""
        is_atomic = name not in LOADS and name not in STORES
        if is_atomic and not (buffer and is_the_log(buffer)):
            self._atomics.append(self._time)
        if buffer is None or storage_of(buffer.results[0]) != STORAGE_BUFFER:
            self._kept |= sources
            return self._kept
        number = self._numbers.setdefault(identity(buffer), len(self._times))
        if number == len(self._times):
            self._times.append(_Times())
            self._buffers.append(buffer)
        times, time = self._times[number], self._time
        if name in STORES:
            times.first_store = min(time, times.first_store)
        elif not is_the_log(buffer):  # Only the host reads that.
            times.last_read = time
        if name in LOADS:
            times.last_load = time
        else:
            times.first_write = min(time, times.first_write)
        return 1 << number if name in LOADS else 0
