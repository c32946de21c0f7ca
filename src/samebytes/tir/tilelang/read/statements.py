"""A statement of a kernel, with the shared buffers that it touches as bits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from samebytes.dataflow import or_all
from samebytes.races.terms import Term
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import Access
from samebytes.tir.tilelang.read.expressions import term_of
from samebytes.tir.tilelang.read.nodes import bounds_of, constant_of, mbarrier_of, name_of, text_of

PRODUCER, CONSUMER = "a producer", "a consumer"


class Mbarrier(NamedTuple):
    """One of an array of them, whose index is within two bounds."""

    array: int
    lowest: int
    highest: int

    def may_be(self, other: "Mbarrier") -> bool:
        meet = max(self.lowest, other.lowest) <= min(self.highest, other.highest)
        return self.array == other.array and meet


@dataclass(eq=False)
class Statement:
    """A loop has one of `bodies` and a branch two. Sequences and attributes are looked through.

    Every set of buffers, and every flag but `diverges`, includes those of the statements inside.
    `calls` and `accesses` do not.
    """

    node: Any
    path: tuple[int, ...]
    parent: "Statement | None" = None
    arm: int = 0  # Which of the parent's bodies it is in.
    bodies: "list[list[Statement]]" = field(default_factory=list)
    calls: list[tuple[str, Any, int]] = field(default_factory=list)  # Name, call and buffers.
    accesses: list[Access] = field(default_factory=list)
    reads: int = 0
    writes: int = 0
    busy_reading: int = 0  # By asynchronous work that began earlier.
    busy_writing: int = 0
    allocates: int = 0
    opaque: int = 0  # Passed to something that we know nothing of.
    diverges: bool = False  # Whether the threads of a block may take different ways here.
    is_specialised: bool = False  # Whether TileLang made it to part producers from consumers.
    has_accesses: bool = False  # To static shared memory too.
    has_barrier: bool = False  # Of the whole block, or of some threads.
    has_jump: bool = False
    has_return: bool = False
    has_handshake: bool = False
    has_divergent_handshake: bool = False
    calls_foreign: bool = False
    may_spin: bool = False  # Whether some threads may wait in it for a signal that we cannot see.
    has_queues: bool = False
    has_wait: bool = False  # Or the commit of a queue.
    converges: bool = False  # Whether the threads of a warp come together in it.

    @property
    def touches(self) -> int:
        return self.reads | self.writes

    @property
    def busy(self) -> int:
        return self.busy_reading | self.busy_writing

    @property
    def is_loop(self) -> bool:
        return len(self.bodies) == 1

    @property
    def is_barrier(self) -> bool:
        """Whether it is one of the whole block."""
        return any(n == intrinsics.SYNC and len(call.args) == 1 for n, call, _ in self.calls)

    @property
    def orders(self) -> bool:
        """Whether what comes before it, or is in it, may not be ordered like what comes after."""
        leaves = self.has_jump or self.has_return or self.calls_foreign or self.may_spin
        return self.has_barrier or self.has_handshake or self.has_wait or leaves

    @property
    def runs_its_body(self) -> bool:
        """Whether it is a loop that is sure to run all of its body."""
        return (constant_of(getattr(self.node, "extent", None)) or 0) > 0 and not self.has_jump

    @property
    def is_election(self) -> bool:
        """Whether it is a branch that one thread takes, always the same."""
        return len(self.bodies) == 2 and name_of(self.node.condition) == intrinsics.ELECTION

    @cached_property
    def condition(self) -> Term:
        return term_of(self.node.condition)

    @cached_property
    def mbarrier_use(self) -> tuple[str, Mbarrier] | None:
        """The name of its call that takes an mbarrier, and that."""
        for name, call, _ in self.calls:
            is_candidate = call is not None and ("barrier" in name or intrinsics.is_handshake(name))
            for array, index in filter(None, map(mbarrier_of, call.args if is_candidate else [])):
                if name != "get_mbarrier":
                    return name, Mbarrier(array, *bounds_of(index))
        return None

    @property
    def role(self) -> str:
        """That which TileLang's warp specialisation has given the threads that run it, or ""."""
        for each in self.ancestry():
            if each.parent and each.parent.is_specialised:
                return PRODUCER if each in producer_and_consumer(each.parent)[0] else CONSUMER
        return ""

    @cached_property
    def text(self) -> str:
        return text_of(self.node)

    def ancestry(self) -> "list[Statement]":
        """From one at the top down to itself."""
        return [*self.parent.ancestry(), self] if self.parent else [self]

    def absorb(self, inner: "Statement") -> None:
        self.reads |= inner.reads
        self.writes |= inner.writes
        self.opaque |= inner.opaque
        for flag in _INHERITED:
            if getattr(inner, flag):
                setattr(self, flag, True)


_INHERITED = """
    has_accesses has_barrier has_jump has_return has_handshake has_divergent_handshake calls_foreign
    may_spin has_queues has_wait converges
""".split()


def nested(body: list[Statement]) -> list[Statement]:
    """Those of `body`, and all inside them."""
    found = list(body)
    for statement in found:  # Grows as it is read.
        found += [each for inner in statement.bodies for each in inner]
    return found


def producer_and_consumer(branch: Statement) -> list[list[Statement]]:
    """The bodies of one that `is_specialised`."""
    return sorted(branch.bodies, key=lambda role: or_all([each.reads for each in role]).bit_count())


def side_by_side(body: list[Statement]) -> range:
    """From where some threads first wait for others to the last handshake, they all run side by
    side, and a barrier between would stop them for good. Any store may be what a spinning thread
    waits for, up to the next barrier."""
    first = next((n for n, each in enumerate(body) if each.has_divergent_handshake), len(body))
    last = max((n for n, each in enumerate(body) if each.has_handshake), default=0)
    for spin in [n for n, each in enumerate(body) if each.may_spin][-1:]:
        barrier = next((n for n in range(spin, len(body)) if body[n].is_barrier), len(body))
        last = max(last, barrier - 1)
    end = max(first, last)
    return range(first, end + 1 if first < len(body) else end)
