"""The ways between two accesses that have no barrier, and that no run has taken."""

from collections.abc import Iterator
from itertools import islice

from samebytes.dataflow import members
from samebytes.tir.tilelang.races.findings import Doubt
from samebytes.tir.tilelang.races.kernel_slice import KernelSlice
from samebytes.tir.tilelang.read.accesses import Access
from samebytes.tir.tilelang.read.statements import Statement, nested

_SOME_FOOTPRINTS = 4
_UNTRIED = "a way between them has no barrier, but no arguments that we tried lead there"

Pair = tuple[Statement, Statement]


def doubt_of(reason: str, accesses: tuple[Access, Access], pair: Pair) -> Doubt:
    names = dict.fromkeys(each.buffer.variable.name for each in accesses)
    return Doubt(reason, tuple(names), tuple(dict.fromkeys(each.text for each in pair)))


def untried_ways(program: KernelSlice) -> Iterator[tuple[Pair, Doubt]]:
    sites = [(access, each) for each in nested(program.kernel.body) for access in each.accesses]
    flow = _Flow([access for access, _ in sites])
    flow.after(program.kernel.body, 0)
    for second, later in sites:
        for first, sooner in map(sites.__getitem__, members(flow.before[second])):
            is_tried = not program.together.isdisjoint([(first, second), (second, first)])
            if not is_tried and first.may_clash_with(second) and _may_meet(program, first, second):
                yield (sooner, later), doubt_of(_UNTRIED, (first, second), (sooner, later))


class _Flow:
    """`before` each access are those that may come earlier with no barrier between, as bits."""

    def __init__(self, accesses: list[Access]) -> None:
        self.before = dict.fromkeys(accesses, 0)
        self._bits = {access: 1 << number for number, access in enumerate(accesses)}
        self._jumping = 0

    def after(self, body: list[Statement], pending: int) -> int:
        for statement in body:
            is_leaf = not statement.bodies
            if is_leaf and (statement.has_barrier or statement.has_handshake):
                pending = 0
            for access in statement.accesses[is_leaf and statement.has_barrier :]:
                self.before[access] |= pending
                pending |= self._bits[access]
            if is_leaf or not (statement.has_accesses or statement.orders):
                if statement.has_jump:
                    self._jumping |= pending
            elif statement.is_loop:
                pending = self._after_loop(statement, pending)
            else:
                then, otherwise = (self.after(arm, pending) for arm in statement.bodies)
                pending = then | otherwise
        return pending

    def _after_loop(self, loop: Statement, pending: int) -> int:
        outer, self._jumping = self._jumping, 0
        ended = self.after(loop.bodies[0], pending)
        if loop.orders or not loop.runs_its_body:
            ended |= self.after(loop.bodies[0], ended | self._jumping)
        jumping, self._jumping = self._jumping, outer
        skipping = 0 if loop.runs_its_body else pending
        return ended | jumping | skipping


def _may_meet(program: KernelSlice, first: Access, second: Access) -> bool:
    old, new = (
        list(islice(program.footprints.get(each, {}).values(), _SOME_FOOTPRINTS))
        for each in (first, second)
    )
    distance = (second.buffer.offset or 0) - (first.buffer.offset or 0)
    meetings = (a.meetings(b, distance, but_own=False) for a in old for b in new)
    return not (old and new) or any((ones != others).any() for ones, others, _ in meetings)
