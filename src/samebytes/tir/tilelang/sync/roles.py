"""Which threads run a statement, and what barrier they can all pass before it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samebytes.races.findings import WARP
from samebytes.races.terms import THREAD, UnknownError
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.nodes import constant_of
from samebytes.tir.tilelang.read.statements import Mbarrier, Statement, nested, side_by_side
from samebytes.tir.tilelang.read.versions import NAMESPACE, Allocate, Bind, tir
from samebytes.tir.tilelang.solve.contexts import Contexts

_BARRIER_NUMBERS = range(3, 16)  # The first are those of `__syncthreads` and of reductions.


@dataclass(frozen=True)
class Barrier:
    """The statement `node`, for the threads that run `level`. That is the statement which it goes
    before, or else a branch around that, which must then be cut in two."""

    node: Any
    level: Statement


class Roles:
    """A *role* is an arm of a branch whose condition depends on nothing but the thread."""

    def __init__(self, contexts: Contexts, indices: dict[int, Any]) -> None:
        self.indices = indices
        self._contexts = contexts
        self._threads: dict[tuple[Statement | None, int], Any] = {(None, 0): indices[THREAD] >= 0}
        self._numbers: dict[bytes, int | None] = {}

    def of(self, statement: Statement) -> Any:
        """For each thread, whether it may run that."""
        parent, arm = statement.parent, statement.arm
        if parent and (parent, arm) not in self._threads:
            self._threads[parent, arm] = self.of(parent)
            if parent.diverges and not parent.is_loop:
                takes = self._contexts.condition(parent, arm).bounds(self.indices)[1]
                self._threads[parent, arm] = self.of(parent) & takes
        return self._threads[parent, arm]

    def is_role(self, branch: Statement) -> bool:
        if branch.is_loop or not branch.diverges:
            return False
        try:
            self._contexts.condition(branch, 0).value(self.indices)
        except UnknownError:
            return False
        return True

    def is_plain_barrier(self, statement: Statement) -> bool:
        """Whether just the threads that run it meet there."""
        threads = self.of(statement)
        for name, call, _ in statement.calls:
            if name == intrinsics.SYNC and len(call.args) > 1:
                count = constant_of(call.args[2]) if len(call.args) > 2 else len(threads)
                return bool(count == threads.sum())
            if name.startswith(intrinsics.ALL_REDUCE):
                return intrinsics.reduction_threads(name) in (threads.sum(), None)
        return True

    def met_at(self, handshake: Statement) -> Any:
        """The threads that may have left all their earlier work behind, for those who run it."""
        if not (use := handshake.mbarrier_use):
            return self._threads[None, 0]
        name, mbarrier = use
        if not name.startswith("mbarrier_wait"):
            return None
        met, waits = self.of(handshake), [mbarrier]
        for awaited in waits:  # Grows as it is read.
            arrived = np.zeros_like(met)
            for index, (statement, name, other) in enumerate(self._uses):
                role = self.of(statement)
                if "wait" not in name and awaited.may_be(other) and (role & ~arrived).any():
                    arrived |= role
                    earlier = [
                        b
                        for s, n, b in self._uses[:index]
                        if "wait" in n and (self.of(s) & role).any()
                    ]
                    waits += [each for each in dict.fromkeys(earlier) if each not in waits]
            met = met | arrived
        return met

    @cached_property
    def _uses(self) -> list[tuple[Statement, str, Mbarrier]]:
        """Of mbarriers, in the order of the program."""
        statements = sorted(nested(self._contexts.kernel.body), key=lambda each: each.path)
        return [(s, *use) for s in statements if s.has_handshake and (use := s.mbarrier_use)]

    def body_of(self, statement: Statement) -> list[Statement]:
        parent = statement.parent
        return parent.bodies[statement.arm] if parent else self._contexts.kernel.body

    def barrier_before(self, place: Statement) -> Barrier | None:
        """None if some threads might never come to one, or be held back from what others await."""
        body, parent = self.body_of(place), place.parent
        together = side_by_side(body)
        if body.index(place) in together[1:]:
            return None
        for index, each in enumerate(body):
            is_sync = [name for name, _, _ in each.calls] == [intrinsics.SYNC]
            if is_sync and not each.has_handshake and index not in together:
                return Barrier(each.node, place)
        if parent is None:
            return Barrier(_sync(), place)
        if parent.is_loop and (together or _is_left_by_some(parent)):
            return None
        is_role = self.is_role(parent) and self._is_reached_together(parent)
        if is_role and (barrier := self._partial(self.of(place))) is not None:
            return Barrier(barrier, place)
        if parent.has_divergent_handshake or not (outer := self.barrier_before(parent)):
            return None
        if not parent.diverges and outer.level is parent:
            return Barrier(outer.node, place)
        return outer if self._can_cut(parent, body[: body.index(place)]) else None

    def _is_reached_together(self, role: Statement) -> bool:
        around = role.ancestry()[:-1]
        return all(self.is_role(s) or not (s.diverges or _is_left_by_some(s)) for s in around)

    def _can_cut(self, branch: Statement, before: list[Statement]) -> bool:
        if branch.is_loop or any(isinstance(each.node, (Allocate, Bind)) for each in before):
            return False
        return self._contexts.condition(branch, 0).is_known and not branch.has_jump

    def _partial(self, threads: Any) -> Any:
        """A barrier of their own, if they are whole warps and a number is free."""
        if threads.all():
            return _sync()
        if len(threads) % WARP or (threads.reshape(-1, WARP).sum(1) % WARP).any():
            return None
        taken = {*self._contexts.kernel.named_barriers, *self._numbers.values()}
        free = next((each for each in _BARRIER_NUMBERS if each not in taken), None)
        number = self._numbers.setdefault(threads.tobytes(), None if None in taken else free)
        return None if number is None else _sync(number, int(threads.sum()))


def _is_left_by_some(loop: Statement) -> bool:
    if not loop.is_loop:
        return False
    jumps = [each for each in nested([loop]) if each.has_jump and not each.bodies]
    depth = len(loop.ancestry())
    return any(around.diverges for each in jumps for around in each.ancestry()[depth:])


def _sync(*number_and_count: int) -> Any:
    name = f"{NAMESPACE}.{intrinsics.SYNC}"
    return tir.Evaluate(tir.call_intrin("int32", name, "shared.dyn", *number_and_count))
