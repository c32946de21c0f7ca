"""A kernel's ops as the steps of a `TileKernel`."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from samebytes.ir.attributes import integer
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.races.kernels import Barrier, BlindSpot, Branch, Commit, Drain, Origin, Step
from samebytes.races.terms import UNKNOWN, apply, constant
from samebytes.races.tiles.description import (
    AddedWait,
    CommonDrain,
    Scope,
    TileAccess,
    TileKernel,
    TileLoop,
)
from samebytes.triton.ttgir.accesses import Accesses
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.inputs import Inputs
from samebytes.triton.ttgir.launches import Launch
from samebytes.triton.ttgir.lowering import AddedWaits, Scopes
from samebytes.triton.ttgir.ops import (
    BULK_LOADS,
    BULK_STORES,
    CONTROL,
    COPIES,
    MEMORY_OPS,
    is_within_a_thread,
    name_of,
)
from samebytes.triton.ttgir.uses import Uses

_GLOBAL_READS_AND_WRITES = 0b110  # Among a barrier's address spaces.


class Description:
    """Its `kernel` is for `launch`."""

    def __init__(self, ttgir: Ttgir, waits: AddedWaits, launch: Launch) -> None:
        self.kernel = kernel = TileKernel(ttgir.warps * ttgir.warp_size, [])
        self.inputs = Inputs(ttgir, launch, kernel)
        self.uses = Uses(ttgir, waits)
        self.accesses = Accesses(ttgir, launch, self.inputs, self.uses)
        self._ttgir = ttgir
        self._waits = waits
        self._at = self.accesses.elements.at
        # For each array of mbarriers, how many copies each phase under way has.
        self._phases: dict[str, list[int]] = defaultdict(list)
        self._is_staggered = False  # Whether half of the warps are a barrier behind.
        kernel.warp_size = ttgir.warp_size
        kernel.follows, kernel.comes_first = self.accesses.is_update, self.accesses.comes_first
        kernel.body = self._region(ttgir.entry.regions[0])
        if self.accesses.may_hide_moved_loads():
            kernel.gaps.append("it has no lines, by which we would tell the loads that are moved")

    def _region(self, region: Region) -> list[Step]:
        steps: list[Step] = []
        for block, condition in self.accesses.elements.reaches(region).items():
            own = self._block(block)
            steps += (
                own
                if condition.number
                else [Branch(self._origin(block.operations[0]), condition, own, [])]
            )
        return steps

    def _block(self, block: Block) -> list[Step]:
        steps: list[Step] = []
        for op in block.operations:
            if name_of(op) == "llvm.intr.assume":
                self._assume(op, block)
            elif not is_within_a_thread(op):
                steps += self._op(op)
        return steps

    def _op(self, op: Operation) -> list[Step]:
        name, origin = name_of(op), self._origin(op)
        if name in CONTROL:
            somewhere = self._wait(op, self._waits.somewhere)
            return [somewhere, *self._control(op, origin, somewhere), somewhere]
        if name == "ttg.warp_specialize":
            return self._apart(op)
        if name == "amdg.cond_barrier":
            self._is_staggered = not self._is_staggered
            return [BlindSpot(origin)]
        if _is_authors_barrier(op):
            is_partial = self._is_staggered or self._ttgir.blocks > 1
            return [BlindSpot(origin) if is_partial else Barrier(origin)]
        own = [*self.accesses.of(op, self._queue(op)), *self._queueing(op, origin)]
        if name in MEMORY_OPS or any(isinstance(each, TileAccess | Drain) for each in own):
            before = self._wait(op, partial(self._waits.beside, is_after=False))
            return [before, *own, self._wait(op, partial(self._waits.beside, is_after=True))]
        return [*own, self._wait(op, self._waits.within)]

    def _control(self, op: Operation, origin: Origin, somewhere: Step) -> list[Step]:
        name, regions = name_of(op), [self._region(each) for each in op.regions]
        if name == "scf.if":
            return [Branch(origin, self._at(op.operands[0]), *regions)] if any(regions) else []
        if name not in ("scf.for", "scf.while"):
            return regions[0] if regions else []
        trip = self.inputs.trip(op)
        if name == "scf.for":
            number, end, step = map(
                self._at, [op.regions[0].blocks[0].arguments[0], *op.operands[1:3]]
            )
            goes_on = apply("and", apply("lt", number, end), apply("gt", step, 0))
            count, body = self.accesses.elements.count(op), regions[0]
        else:
            holds = self._at(op.regions[0].blocks[0].operations[-1].operands[0])
            held = holds.replacing({trip.datum: apply("sub", trip, 1)})
            goes_on, count = apply("or", apply("eq", trip, 0), held), UNKNOWN
            body = [*regions[0], Branch(origin, holds, regions[1], [])]
        title = self._ttgir.place(op).source.removesuffix(":") or name.removeprefix("scf.")
        return [
            TileLoop(origin, title, trip.datum, goes_on, count.number, [*body, somewhere], count)
        ]

    def _apart(self, op: Operation) -> list[Step]:
        if any(self.accesses.of(each) for each in self._ttgir.within(op)):
            self.kernel.gaps.append("its warps are specialised, and we follow only one way through")
        return [BlindSpot(self._origin(op))]

    def _queue(self, op: Operation) -> str:
        """Bulk loads have one for each array of mbarriers."""
        memory = MEMORY_OPS.get(name_of(op))
        if memory is None or memory.queue != BULK_LOADS:
            return ""
        return self._array(next(each for each in op.operands if "memdesc" in each.type))

    def _array(self, mbarrier: Value) -> str:
        while mbarrier.definer and name_of(mbarrier.definer).startswith("ttg.memdesc_"):
            mbarrier = mbarrier.definer.operands[0]
        return f"mbarriers {self.inputs.key(mbarrier)}"

    def _queueing(self, op: Operation, origin: Origin) -> list[Step]:
        name = name_of(op)
        if name == "ttg.async_commit_group":
            return [Commit(origin, COPIES)]
        if name == "ttg.async_wait":
            return [Drain(origin, COPIES, constant(integer(op.signature, "num")))]
        if name == "ttng.async_tma_store_wait" and op.signature.attribute("read_only") is None:
            return [Drain(origin, BULK_STORES, constant(integer(op.signature, "pendings")))]
        if name in MEMORY_OPS and MEMORY_OPS[name].queue == BULK_STORES:
            return [Commit(origin, BULK_STORES)]
        if queue := self._queue(op):
            self._phases[queue][-1:] = [self._phases[queue][-1] + 1 if self._phases[queue] else 1]
            return [Commit(origin, queue)]
        if name in ("ttng.barrier_expect", "ttng.wait_barrier", "ttng.inval_barrier"):
            return self._on_mbarrier(name, self._array(op.operands[0]), origin)
        return []

    def _on_mbarrier(self, name: str, queue: str, origin: Origin) -> list[Step]:
        """A pipeline awaits the phases of an array in the order in which it began them."""
        phases = self._phases[queue]
        if name == "ttng.barrier_expect":
            phases.append(0)
            return []
        del phases[: 1 if name == "ttng.wait_barrier" else None]
        return [CommonDrain(origin, queue, constant(sum(phases)))]

    def _assume(self, op: Operation, block: Block) -> None:
        if block is self._ttgir.entry.regions[0].blocks[0]:
            self.kernel.assumptions.append(self._at(op.operands[0]))

    def _wait(self, op: Operation, scopes: Callable[[Operation], Scopes]) -> AddedWait:
        if self._is_staggered:
            return AddedWait(self._origin(op), lambda: (Scope.NOBODY, scopes(op)[1]))
        return AddedWait(self._origin(op), partial(scopes, op))

    def _origin(self, op: Operation) -> Origin:
        return Origin(partial(self._ttgir.place, op))


def _is_authors_barrier(op: Operation) -> bool:
    if name_of(op) != "ttg.barrier":
        return name_of(op) == "gpu.barrier"
    return integer(op.signature, "addrSpace") & _GLOBAL_READS_AND_WRITES == _GLOBAL_READS_AND_WRITES
