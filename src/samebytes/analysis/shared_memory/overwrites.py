"""Proving that a stretch of ops writes every element of a buffer, by running its stores."""

from math import prod

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.simt.evaluation import Evaluator
from samebytes.analysis.simt.kernels import Kernel
from samebytes.analysis.simt.loop_bounds import COUNTED_LOOPS, bounds
from samebytes.analysis.simt.threads import Threads, ThreadTracker
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import parse_memref, parse_vector
from samebytes.patterns import lazy_pattern

_MOST_ELEMENTS: Final = 1 << 20
_FILLS: Final = ("linalg.fill", "memref.copy")
_RETURNING: Final = ("cf.assert", "memref.", "nvgpu.", "spv.")  # Or they end the whole kernel.
_PACKED_AS_STORED: Final = lazy_pattern(r"index|(?:[su]?i|b?f)(?:8|16|32|64)(?:E\w+)?")
_STORES: Final = (*_FILLS, "affine.store", "memref.store", "vector.store")


def overwrites(
    stretch: list[Operation], buffer: Value, evaluator: Evaluator, control: ControlFlow
) -> bool:
    """A store counts if it names `buffer` itself, and we know that it runs and where it goes."""
    memref = parse_memref(buffer.type)
    if memref is None or memref.shape is None or prod(memref.shape) > _MOST_ELEMENTS:
        return False
    tracker = ThreadTracker(evaluator, control)
    run = _Run(memref.shape, memref.element, tracker, _leading_to_stores(stretch, buffer))
    walk.run(run.execute(stretch, list(range(evaluator.count))))
    tracker.forget()
    return all(run.written)


def may_lose_threads(kernel: Kernel) -> bool:
    """A thread that ends in a call, or in an op like `nvvm.exit`, leaves its stores undone."""
    return any(
        (facts := op.signature.facts).effects.effect == "unknown"
        and not (facts.memory.barrier or facts.control.terminator or facts.memory.accesses)
        and not op.signature.name.startswith(_RETURNING)
        for op in kernel.unit.ops()
    )


def _leading_to_stores(stretch: list[Operation], buffer: Value) -> set[Operation]:
    ops = list(stretch)
    for op in ops:  # Grows as it is read.
        ops += walk.ops_of(op)
    found: set[Operation] = set()
    for op in reversed(ops):
        is_store = op.signature.name in _STORES and op.operands[1:2] == [buffer]
        if is_store or any(each in found for each in walk.ops_of(op)):
            found.add(op)
    return found


@final
class _Run:
    def __init__(
        self, shape: tuple[int, ...], element: str, tracker: ThreadTracker, relevant: set[Operation]
    ) -> None:
        self.shape = shape
        self.element = element
        self.tracker = tracker
        self.evaluator = tracker.evaluator
        self.relevant = relevant
        self.written = [False] * prod(shape)

    def execute(self, ops: list[Operation], active: Threads) -> walk.Task:
        """`active` are the threads that run `ops`. Those that exit are taken out of it."""
        for op in ops:
            if not active or self.evaluator.budget <= 0:
                break
            name, facts = op.signature.name, op.signature.facts.control
            if facts.exits:
                self.tracker.exit(op, active)
            elif facts.construct and (op in self.relevant or op in self.tracker.control.exits):
                yield self.construct(op, active)
            elif op not in self.relevant:
                continue
            elif name in _FILLS:
                self.written = [True] * len(self.written)
            elif name in _STORES:
                self.store(op, active)
            elif name in COUNTED_LOOPS:
                yield self.loop(op, active)
            elif facts.conditional and op.operands:
                for region, taking in zip(op.regions, self.tracker.split(op, active), strict=False):
                    yield self.execute(region.blocks[0].operations if region.blocks else [], taking)

    def construct(self, op: Operation, active: Threads) -> walk.Task:
        tracker, blocks = self.tracker, walk.blocks_of(op)
        successors = tracker.enter(op, active)
        while tracker.is_awaited(successors[:-1]) and self.evaluator.budget > 0:
            for successor, block in zip(successors, blocks, strict=False):
                yield self.execute(block.operations, tracker.take(successor))
        tracker.leave(op, active)

    def loop(self, op: Operation, active: Threads) -> walk.Task:
        evaluator, body = self.evaluator, op.regions[0].blocks[0]
        counter, upper, step = bounds(op, evaluator) or [[], [], []]
        while counter and min(step) > 0 and evaluator.budget > 0:
            active = [thread for thread in active if counter[thread] < upper[thread]]
            if not active or min(counter) < 0:
                break
            evaluator.bind({body.arguments[0]: counter})
            yield self.execute(body.operations, active)
            counter = [value + stride for value, stride in zip(counter, step, strict=True)]
        evaluator.bind({body.arguments[0]: None})

    def store(self, op: Operation, active: Threads) -> None:
        evaluator, operands = self.evaluator, op.operands[2:]
        if op.signature.name == "affine.store":
            indices = evaluator.apply_map(op.signature.attribute("map"), operands)
        else:
            indices = evaluator.evaluate_all(operands)
        width = self.elements_stored(op.operands[0].type)
        if indices is None or len(indices) != len(self.shape) or not width:
            return
        evaluator.budget -= len(active) * width
        for thread in active:
            place, fits = 0, True
            for axis, extent in enumerate(self.shape):
                index = indices[axis][thread]
                fits = fits and 0 <= index <= extent - (width if axis == len(self.shape) - 1 else 1)
                place = place * extent + index
            for each in range(place, place + width if fits else place):
                self.written[each] = True

    def elements_stored(self, value_type: str) -> int:
        if value_type == self.element:
            return 1
        vector = parse_vector(value_type)
        if vector is None or len(vector.shape) != 1 or not self.shape:
            return 0
        is_alike = vector.element == self.element and _PACKED_AS_STORED.fullmatch(self.element)
        return vector.shape[0] if is_alike else 0
