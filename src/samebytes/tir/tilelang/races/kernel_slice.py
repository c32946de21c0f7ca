"""The part of a kernel that bears on its races, and what is kept of it from run to run."""

from functools import cache
from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.shadow_memory import Meetings
from samebytes.tir.tilelang.races.synchronization import SyncCall
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import Access
from samebytes.tir.tilelang.read.expressions import THREAD, Term, constant, term_of
from samebytes.tir.tilelang.read.footprints import Footprint
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import constant_of, key_of, nodes_in
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir

_MOST_POINTS = 1 << 18
_LARGEST_LOCAL = 64


class KernelSlice:
    """`locals` are the sizes of the buffers of a thread whose values steer it or its addresses."""

    def __init__(self, kernel: TirKernel, indices: dict[int, Any]) -> None:
        self.kernel = kernel
        self.indices = indices
        self.threads = len(indices[THREAD])
        self.sharing = [
            a for a in kernel.buffers if any(a is not b and a.overlaps(b) for b in kernel.buffers)
        ]
        self.locals: dict[int, int] = {}
        self.needed: set[int] = set()
        self.meetings: Meetings = {}
        self.together: set[tuple[Access, Access]] = set()
        self.footprints: dict[Access, dict[object, Footprint]] = {}
        self.header = cache(self._header)
        self.calls = cache(_calls)
        self.assignment = cache(_assignment)
        self.distinctions = cache(_distinctions)
        self.condition = cache(self._condition)
        self.is_among_convergence = cache(self._is_among_convergence)
        self.axes = cache(self._axes)
        self.terms = cache(self._terms)
        self.kept: dict[Statement, None] = {}
        self._setters: set[Statement] = set()
        self._slice()
        self.body = cache(self._body)

    def _slice(self) -> None:
        kernel = self.kernel
        pending = [
            s
            for s in nested(kernel.body)
            if s.has_accesses or s.orders or s.converges or self.calls(s)
        ]
        for statement in pending:  # Grows as it is read.
            if statement in self.kept:
                continue
            self.kept[statement] = None
            pending += [statement.parent] if statement.parent else []
            terms = [term for each in statement.accesses for term in (each.start, each.guard)]
            for key in sorted({k for t in [*terms, *self.header(statement)] for k in t.variables}):
                pending += self._need(key)

    def _need(self, key: int) -> list[Statement]:
        """The statements that give it its value."""
        kernel = self.kernel
        if key in self.needed:
            return []
        self.needed.add(key)
        setters = [kernel.definitions[key]] if key in kernel.definitions else []
        if (buffer := kernel.tensors.get(key)) is not None and kernel.divergence.is_own(buffer):
            size = constant_of(buffer.shape[0]) or _LARGEST_LOCAL + 1
            if size <= (1 if "float" in str(buffer.dtype) else _LARGEST_LOCAL):
                self.locals[key], setters = size, kernel.stores.get(key, [])
        self._setters.update(setters)
        found = list(setters)
        for each in setters:
            found += [
                s for t in self.assignment(each) for k in sorted(t.variables) for s in self._need(k)
            ]
        return found

    def sets(self, statement: Statement) -> bool:
        return statement in self._setters

    def _body(self, parent: Statement | None, arm: int) -> list[Statement]:
        return [s for s in (parent.bodies[arm] if parent else self.kernel.body) if s in self.kept]

    def _axes(self, statement: Statement) -> dict[int, Any]:
        """The values of the threads' indices, and of the loops that run all their trips at once,
        for the bodies of `statement`."""
        outer = self._axes_around(statement)
        node = statement.node
        if not (statement.is_loop and statement.runs_its_body and not statement.orders):
            return outer
        first, extent, step = (
            constant_of(each) for each in (node.min, node.extent, _step_of(node))
        )
        points = (
            np.prod([np.size(each) for each in outer.values()][len(self.indices) :]) * self.threads
        )
        if (
            first is None
            or not step
            or points * (extent or 0) > _MOST_POINTS
            or self._has_order(statement)
        ):
            return outer
        rank = len(outer) - len(self.indices) + 1
        values = np.arange(first, first + (extent or 0), step).reshape(-1, *[1] * rank)
        return outer | {key_of(node.loop_var): values}

    def _has_order(self, loop: Statement) -> bool:
        """Whether it matters which trip comes first."""
        inside = nested([loop])
        buffers = {access.buffer for each in inside for access in each.accesses}
        return any(a is not b and a.overlaps(b) for a in buffers for b in buffers) or any(
            (self.sets(each) and isinstance(each.node, tir.BufferStore))
            or (each.is_loop and not each.runs_its_body)
            or self.calls(each)
            for each in inside
        )

    def _terms(self, access: Access, statement: Statement) -> tuple[Term, Term]:
        """Its start and its guard, with all computed that is the same each time."""
        values = {key: constant(value) for key, value in self._axes_around(statement).items()}
        return access.start.replacing(values), access.guard.replacing(values)

    def _condition(self, branch: Statement) -> Term:
        return branch.condition.replacing({k: constant(v) for k, v in self.axes(branch).items()})

    def _header(self, statement: Statement) -> list[Term]:
        """What steers a loop or a branch, and the numbers that a barrier is given."""
        node = statement.node
        if isinstance(node, tir.For):
            return [term_of(each) for each in (node.min, node.extent, _step_of(node))]
        if statement.bodies:
            return [statement.condition]
        calls = self.calls(statement)
        return [t for c in calls for t in c.numbers] + [c.mbarrier[1] for c in calls if c.mbarrier]

    def _is_among_convergence(self, statement: Statement) -> bool:
        """Whether a warp comes together in a loop around it whose trips we do not tell apart."""
        loops = [each for each in statement.ancestry()[:-1] if each.is_loop and each.converges]
        return any(self.axes(each) is not self._axes_around(each) for each in loops)

    def _axes_around(self, statement: Statement) -> dict[int, Any]:
        return self.axes(statement.parent) if statement.parent else self.indices

    def can_skip(self, loop: Statement) -> bool:
        """Whether its later trips go the same way without the earlier ones."""
        stores = (s for s in nested([loop]) if self.sets(s) and isinstance(s.node, tir.BufferStore))
        has_handshakes = any(each.has_handshake for each in self.kernel.body)
        return not (has_handshakes or loop.has_jump or loop.has_return or any(stores))


def _step_of(loop: Any) -> Any:
    return 1 if loop.step is None else loop.step


def _calls(statement: Statement) -> list[SyncCall]:
    return [SyncCall.of(name, node) for name, node, _ in statement.calls if _signals(name)]


def _signals(name: str) -> bool:
    is_queueing = name in intrinsics.COMMITS or name in intrinsics.WAITS or name == "sync_warp"
    is_barrier = intrinsics.is_barrier(name) and not name.startswith(intrinsics.ALL_REDUCE)
    return (
        is_queueing
        or is_barrier
        or name == intrinsics.MBARRIER_SETUP
        or intrinsics.is_handshake(name)
    )


def _assignment(statement: Statement) -> list[Term]:
    """The value, and for a store then its index, for each lane in turn."""
    node = statement.node
    if not isinstance(node, tir.BufferStore):
        return [term_of(node.value)]
    lanes = range(node.indices[0].dtype.lanes)
    return [term_of(each, lane) for lane in lanes for each in (node.value, node.indices[0])]


def _distinctions(statement: Statement) -> list[Term]:
    """If one differs between two threads, so may what they store. Fragments that several threads
    hold are alike in all of them."""
    loads = nodes_in(tir.Evaluate(statement.node.value), "BufferLoad")
    indices = [each.indices[0] for each in loads if not each.buffer.scope().startswith("local")]
    return [term_of(each) for each in [statement.node.value, *indices]]
