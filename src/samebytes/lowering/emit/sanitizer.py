"""What a kernel checks about itself under `run`: its accesses, that each index fits in 32 bits, and
that its loops ran to the end.

Each check has a word in one buffer of zeros. A thread that fails it leaves there the complement of
its number, unless a lower thread has, so the report does not depend on timing.
"""

from collections.abc import Sequence
from typing import Final, final

from samebytes.ir import properties, walk
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.syntax import quoted
from samebytes.ir.types import like
from samebytes.legalize import Builder
from samebytes.lowering.emit.bounds import BOUNDING
from samebytes.lowering.emit.buffers import new_buffer, of_bound_global
from samebytes.lowering.emit.compounds import lanes_of
from samebytes.lowering.emit.element_access import POINTING, pointer
from samebytes.lowering.emit.formulas import Formula, evaluate
from samebytes.lowering.emit.index_overflow import (
    COUNTER_FITS,
    PRODUCT_FITS,
    SUM_FITS,
    TESTING,
    UNSIGNED_COUNTER_FITS,
)
from samebytes.lowering.emit.indices import (
    Index,
    add,
    at_least,
    known,
    multiply,
    subtract,
    value_of,
)
from samebytes.lowering.emit.regions import SELECTING, only_if
from samebytes.lowering.emit.requests import BUILT_IN, built_in
from samebytes.lowering.emit.strided_views import ALLOCATING, View
from samebytes.lowering.target.value_types import BOOL, INT, width
from samebytes.spirv.dialect import DEVICE_SCOPE
from samebytes.spirv.spv_types import STORAGE_BUFFER

FAULTS: Final = "samebytes.faults"  # The name of that buffer among an interface's globals.
CUT_SHORT: Final = 0  # The word for loops. The word before those for ops is always zero.
FIRST_CHECK: Final = 2

# What a check finds.
OUT_OF_BOUNDS: Final = "out of bounds"
OVERFLOW: Final = "overflow"

_ZERO: Final = 1
REPORT: Final = "check.report"  # Of a condition that must hold, and its word.
LAST_LOOP: Final = "check.last_loop"  # It ends each kernel.
CHECKING: Final = [
    REPORT,
    *("spv.ULessThan", "spv.SLessThan", "spv.LogicalAnd", "spv.Select", *BOUNDING),
    *("arith.cmpi", "arith.extsi", "arith.trunci", "spv.CompositeExtract"),
]
REPORTING: Final = [
    *(*SELECTING, *POINTING, *ALLOCATING, BUILT_IN, "spv.LogicalNot", "spv.Not", "spv.AtomicUMax")
]
LOOPING_LAST: Final = [
    *POINTING,
    *ALLOCATING,
    "scf.for",
    "scf.yield",
    REPORT,
    "spv.Load",
    "spv.IEqual",
]
CHECKING_INDICES: Final = [*CHECKING, *TESTING, *SELECTING]


@final
class Sanitizer:
    """Unless it `is_on`, it builds nothing. `checks` has the op that each word from
    `FIRST_CHECK` on is for, and what it finds."""

    def __init__(self, module: Module, is_on: bool) -> None:
        self.is_on = is_on
        self.checks: list[tuple[Operation, str]] = []
        self._words: dict[tuple[int, str, str], int] = {}
        self._length = FIRST_CHECK + 2 * len(walk.all_ops(module.root)) if is_on else 0

    def element(self, builder: Builder, op: Operation, view: View, indices: list[Index]) -> Index:
        """The place of one element. If that is out of bounds, it is reported and is the first."""
        place = view.place(builder, indices)
        bounds = view.bounds
        if bounds is None:
            return place
        limits = [
            (subtract(builder, index, first), count)
            for index, first, count in zip(indices, bounds.firsts, bounds.counts, strict=True)
        ]
        limits.append((place, bounds.end))
        return self._kept_within(builder, op, place, limits)

    def index_cast(self, builder: Builder, op: Operation, given: Value, is_signed: bool) -> None:
        """`given` becomes an index or was one, and must mean in 32 bits what it would in 64."""
        if not self.is_on or (is_signed and width(given.type) <= 32):
            return
        narrow, wide = like(given.type, INT), width(given.type) > 32
        low = builder.value("arith.trunci", [given], narrow) if wide else given
        tests: list[Value] = []
        if wide:
            pair = [given, builder.value("arith.extsi", [low], given.type)]
            is_same = builder.value(
                "arith.cmpi", pair, like(given.type, BOOL), properties.comparison("eq")
            )
            tests += lanes_of(builder, is_same)
        for lane in [] if is_signed else lanes_of(builder, low):
            tests.append(builder.value("spv.SLessThan", [value_of(builder, -1), lane], BOOL))
        for test in tests:
            self._require(builder, op, test, OVERFLOW)

    def arithmetic(
        self, builder: Builder, op: Operation, fits: Formula, operands: Sequence[Index]
    ) -> None:
        """The condition `fits` must hold of `operands`, in each lane."""
        if self.is_on:
            lanes = [lanes_of(builder, value_of(builder, each)) for each in operands]
            for lane in range(len(lanes[0])):
                (holds,) = evaluate(builder, [fits], [each[lane] for each in lanes])
                self._require(builder, op, holds, OVERFLOW)

    def upper_bound(
        self, builder: Builder, op: Operation, bounds: list[Value], is_signed: bool = True
    ) -> Value:
        """For a loop over indices with those bounds and that step. If its counter would wrap, it
        might never end, so that is reported and it takes no trip."""
        lower, upper, step = bounds
        is_settled = known(step) == 1 or (
            isinstance(known(upper), int) and isinstance(known(step), int)
        )
        if not self.is_on or (is_signed and is_settled):
            return upper
        (holds,) = evaluate(builder, [COUNTER_FITS if is_signed else UNSIGNED_COUNTER_FITS], bounds)
        self._require(builder, op, holds, OVERFLOW)
        return builder.value("spv.Select", [holds, upper, lower], INT)

    def layout(self, builder: Builder, op: Operation, view: View) -> None:
        """The place of each element of `view` must fit, where only the run knows its strides."""
        if not self.is_on:
            return
        place = view.offset
        for size, stride in zip(view.sizes, view.strides, strict=True):
            last = at_least(builder, add(builder, size, -1), 0)
            place = self.sum(builder, op, place, self.product(builder, op, last, stride))

    def sum(self, builder: Builder, op: Operation, a: Index, b: Index) -> Index:
        total = add(builder, a, b)
        if isinstance(total, Value) and total is not a and total is not b:
            self.arithmetic(builder, op, SUM_FITS, [a, b])
        return total

    def product(self, builder: Builder, op: Operation, a: Index, b: Index) -> Index:
        total = multiply(builder, a, b)
        if isinstance(total, Value) and total is not a and total is not b:
            self.arithmetic(builder, op, PRODUCT_FITS, [a, b])
        return total

    def run(self, builder: Builder, op: Operation, view: View, first: Index, count: int) -> Index:
        """As `element`, for `count` of them from the place `first`. They may span rows."""
        if view.bounds is None:
            return first
        limits: list[tuple[Index, Index]] = []
        lowest, span = view.extent(builder)
        for place in [first, add(builder, first, count - 1)] if count > 1 else [first]:
            limits.append((subtract(builder, place, lowest), span))
            limits.append((place, view.bounds.end))
        return self._kept_within(builder, op, first, limits)

    def bytes_viewed(
        self, builder: Builder, op: Operation, source: View, view: View, size: int
    ) -> None:
        """`view` sees the row `source` as elements of `size` bytes, and must end within it."""
        if self.is_on:
            lowest, span = view.extent(builder)
            ends = [multiply(builder, each, size) for each in (lowest, add(builder, lowest, span))]
            limit = add(builder, add(builder, source.offset, source.sizes[0]), 1)
            self._kept_within(builder, op, 0, [(each, limit) for each in ends])

    def _kept_within(
        self, builder: Builder, op: Operation, place: Index, limits: list[tuple[Index, Index]]
    ) -> Index:
        """Each of `limits` is a number, and what it must be below without a sign."""
        holds: Value | None = None
        for number, limit in limits:
            if isinstance(number, int) and isinstance(limit, int) and 0 <= number < limit:
                continue
            pair = [value_of(builder, number), value_of(builder, limit)]
            test = builder.value("spv.ULessThan", pair, BOOL)
            holds = test if holds is None else builder.value("spv.LogicalAnd", [holds, test])
        if holds is None:
            return place
        self._require(builder, op, holds, OUT_OF_BOUNDS)
        choices = [value_of(builder, place), value_of(builder, 0)]
        return builder.value("spv.Select", [holds, *choices], INT)

    def _require(self, builder: Builder, op: Operation, holds: Value, finding: str) -> None:
        key = op.position, op.location, finding  # What a rule has built has its op's place.
        if key not in self._words:
            self._words[key] = FIRST_CHECK + len(self.checks)
            self.checks.append((op, finding))
        builder.op(REPORT, [holds, value_of(builder, self._words[key])])

    def _word(self, builder: Builder, word: Index) -> Value:
        type = f"memref<{self._length}xi32>"
        origin = of_bound_global('"faults"', quoted(FAULTS), type, "")
        return pointer(builder, new_buffer(builder, type, STORAGE_BUFFER, origin), word, INT)

    def report(self, builder: Builder, holds: Value, word: Value) -> None:
        """What a `REPORT` becomes."""

        def leave_number(inside: Builder) -> list[Value]:
            complement = inside.value("spv.Not", [_thread_number(inside)])
            settings = [value_of(inside, each) for each in (DEVICE_SCOPE, 0)]
            inside.value("spv.AtomicUMax", [self._word(inside, word), *settings, complement], INT)
            return []

        only_if(builder, builder.value("spv.LogicalNot", [holds]), leave_number, [])

    def last_loop(self, builder: Builder) -> None:
        """Old versions of lavapipe allow a thread 65,535 trips in all, and then leave every loop
        after one. So a last loop of two trips shows whether any was cut short. Its bound comes from
        memory, or the driver would unroll it."""
        zero, one = (
            builder.value("spv.Load", [self._word(builder, _ZERO)], INT),
            value_of(builder, 1),
        )
        bound = value_of(builder, add(builder, zero, 2))
        body, inside, (_, count) = builder.region([INT, INT])
        inside.op("scf.yield", [value_of(inside, add(inside, count, 1))])
        start = value_of(builder, 0)
        (trips,) = builder.op("scf.for", [start, bound, one, start], [INT], regions=[body])
        holds = builder.value("spv.IEqual", [trips, value_of(builder, 2)], BOOL)
        builder.op(REPORT, [holds, value_of(builder, CUT_SHORT)])


def _thread_number(builder: Builder) -> Value:
    """Among all threads of the grid, with x running fastest."""
    number: Index = 0
    for axis in (2, 1, 0):
        id, groups, size = [
            built_in(builder, name, axis)
            for name in ("GlobalInvocationId", "NumWorkgroups", "WorkgroupSize")
        ]
        number = add(builder, multiply(builder, number, multiply(builder, groups, size)), id)
    return value_of(builder, number)
