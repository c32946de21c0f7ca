"""In which phases each shared buffer needs its bytes.

A phase begins at the kernel's entry or at a barrier, and holds all that can run before the next
barrier. Within a phase, threads are in no order at all.
"""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.shared_memory.buffer_uses import ASYNC_COPY, ASYNC_WAIT, Uses
from samebytes.analysis.shared_memory.overwrites import may_lose_threads, overwrites
from samebytes.analysis.shared_memory.timeline import Timeline
from samebytes.analysis.simt.evaluation import Evaluator
from samebytes.analysis.simt.kernels import Kernel
from samebytes.dataflow import members
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Operation
from samebytes.ir.launch import orders_workgroup_memory


@final
class Liveness:
    """Phase `p` begins at `starts[p]`. For each buffer, `used` has a bit for each phase that may
    access it, and `kept` for each that its contents must survive into. `reallocated` are the
    buffers of which two allocations may be in use at once."""

    def __init__(self, kernel: Kernel) -> None:
        control = self._control = ControlFlow(kernel.unit)
        uses = self.uses = Uses(kernel, control)
        timeline = self._timeline = Timeline(kernel, uses, control)
        self.kernel = kernel
        self.starts: list[Operation] = list(timeline.barriers.values())

        self._barriers = dict.fromkeys(timeline.barriers, -1)
        openers = {node: 1 << phase for phase, node in enumerate(timeline.barriers)}
        self._phases = timeline.flow.spread(openers, self._barriers, forwards=True)
        self._allocations = {
            timeline.node_of[op]: 1 << number
            for number, buffer in enumerate(kernel.buffers)
            if (op := buffer.value.definer) is not None and op in timeline.node_of
        }
        reads, accesses = self._by_node(uses.reads), self._by_node(uses.accesses)
        self._prolong_copies(reads, accesses)
        self.used = self._phases_by_buffer(accesses)

        written = timeline.flow.spread(accesses, self._allocations, forwards=True)
        dead = self._allocations | self._overwritten(reads, written)
        needed = timeline.flow.spread(reads, dead, forwards=False)
        self.kept = self._phases_by_buffer({n: written[n] & needed[n] for n in timeline.barriers})
        self.reallocated = self._reallocated(accesses)

    def phases(self, buffer: int) -> int:
        if buffer in self.uses.escapes:
            return (1 << len(self.starts)) - 1
        return self.used[buffer] | self.kept[buffer]

    def ignored_barriers(self) -> list[Operation]:
        """Those that begin no phase, since threads may not all reach them together."""
        counted = set(self.starts)
        ops = walk.in_order(self.kernel.op)
        return [op for op in ops if orders_workgroup_memory(op.signature) and op not in counted]

    def _by_node(self, by_op: dict[Operation, int]) -> dict[int, int]:
        nodes = self._timeline.node_of
        return {nodes[op]: buffers for op, buffers in by_op.items() if op in nodes}

    def _phases_by_buffer(self, by_node: dict[int, int]) -> list[int]:
        phases = [0] * len(self.kernel.buffers)
        for node, buffers in by_node.items():
            for buffer in members(buffers):
                phases[buffer] |= self._phases[node]
        return phases

    def _prolong_copies(self, reads: dict[int, int], accesses: dict[int, int]) -> None:
        """An asynchronous copy accesses its buffers at every point up to a wait that ends it."""
        timeline = self._timeline
        copies = [op for op in timeline.node_of if op.signature.name == ASYNC_COPY]
        bits = {copy: 1 << number for number, copy in enumerate(copies)}
        begun = {timeline.node_of[copy]: bit for copy, bit in bits.items()}
        ended = {node: _copies_ended_by(op, bits) for op, node in timeline.node_of.items()}
        for node, running in enumerate(timeline.flow.spread(begun, ended, forwards=True)):
            for number in members(running):
                accesses[node] = accesses.get(node, 0) | self.uses.accesses[copies[number]]
                reads[node] = reads.get(node, 0) | self.uses.reads.get(copies[number], 0)

    def _overwritten(self, reads: dict[int, int], written: list[int]) -> dict[int, int]:
        """The buffers that each stretch wholly rewrites, in a phase in which nothing reads them."""
        if may_lose_threads(self.kernel):
            return {}
        read_in, evaluator = self._phases_by_buffer(reads), Evaluator(self.kernel)
        found: dict[int, int] = {}
        for node, stretch in self._timeline.stretches.items():
            for number in members(written[node]):
                buffer, phases = self.kernel.buffers[number].value, self._phases[node]
                is_only_written = self.used[number] & phases and not read_in[number] & phases
                if is_only_written and overwrites(stretch, buffer, evaluator, self._control):
                    found[node] = found.get(node, 0) | 1 << number
        return found

    def _reallocated(self, accesses: dict[int, int]) -> int:
        """A buffer allocated in a loop is a new one on each trip, yet would get the same bytes."""
        timeline = self._timeline
        just_before = timeline.flow.spread(accesses, self._barriers, forwards=True)
        just_after = timeline.flow.spread(accesses, self._barriers, forwards=False)
        earlier = timeline.flow.spread(self._allocations, {}, forwards=True)
        found = 0
        for node, buffer in self._allocations.items():
            repeats = earlier[timeline.flow.predecessors[node][0]]
            found |= buffer & repeats & (just_before[node] & just_after[node] | self.uses.carried)
        return found


def _copies_ended_by(wait: Operation, bits: dict[Operation, int]) -> int:
    """Only a wait for all groups, on the very group that holds a copy, is sure to end it."""
    signature = wait.signature
    if signature.name != ASYNC_WAIT or number_in(signature.attribute("numGroups") or "0") != 0:
        return 0
    group = wait.operands[0].definer
    if group is None or group.signature.name != "nvgpu.device_async_create_group":
        return 0
    copies = dict.fromkeys([token.definer for token in group.operands])
    return sum([bits.get(copy, 0) for copy in copies if copy is not None])
