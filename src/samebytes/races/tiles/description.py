"""A kernel whose accesses are of tiles, as a plug-in describes it.

Its steps are those below, and `Branch`, `Barrier`, `BlindSpot`, `Commit` and `Drain`. All threads
take each of them, so no condition mentions the thread.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from samebytes.races.findings import WARP
from samebytes.races.kernels import Drain, Kernel, Loop, Origin, Step
from samebytes.races.terms import THREAD, UNKNOWN, Term

Basis = tuple[int, ...]

_KINDS_OF_KEY = 4


def own_key(kind: int, number: int) -> int:
    """A key that no plug-in uses."""
    return THREAD - 1 - kind - _KINDS_OF_KEY * number


def axis_key(axis: int) -> int:
    """For an element's index within its tile."""
    return own_key(0, axis)


@dataclass(frozen=True)
class Spread:
    """Which thread holds which element of a tile, as a linear layout. Each bit in the number of a
    register or of a thread has a basis, and the index is the XOR of those whose bits are set."""

    rank: int
    registers: tuple[Basis, ...]
    threads: tuple[Basis, ...]

    @cached_property
    def copies(self) -> int:
        """The bits by which threads differ that hold the same elements."""
        return sum(1 << bit for bit, basis in enumerate(self.threads) if not any(basis))


@dataclass(frozen=True)
class Tile:
    """Each element for which `guard` holds is at the byte `address`. Those may mention its index.
    Threads that have one of the `idle` bits take no part."""

    spread: Spread
    address: Term
    guard: Term
    idle: int


@dataclass(frozen=True)
class Turn:
    """The `trip` of a loop that an access belongs to, as the author wrote it. A pipeliner has made
    it run so many trips `ahead`. `loop` is the key of that loop's trips."""

    loop: int
    trip: Term
    ahead: int


@dataclass(eq=False)
class TileAccess(Step):
    """It touches elements of `length` bytes. Its pointer has a `name`, and points at the byte
    `start` of the `buffer`. One of a `queue` goes on until it is waited for. If it `is_bulk`, some
    thread starts it for all. Two writes that agree on all terms of `stored` write one value.

    Most accesses meet no other, so their `tile` is worked out only on demand.
    """

    buffer: object
    name: str
    start: int
    length: int
    is_write: bool
    is_atomic: bool
    tile: Callable[[], Tile]
    stored: Callable[[], list[Term]] = lambda: [UNKNOWN]
    queue: str = ""
    is_bulk: bool = False
    turn: Callable[[], Turn | None] = lambda: None


@dataclass(eq=False)
class TileLoop(Loop):
    """Its `count` of trips is `UNKNOWN` unless it is decided before the first."""

    count: Term = UNKNOWN


class Scope(IntEnum):
    NOBODY = 0
    WARP = 1
    BLOCK = 2


@dataclass(eq=False)
class AddedWait(Step):
    """A place where the compiler may make threads wait for each other. `scopes` gives those that
    surely do, and those that perhaps do. It is costly to ask."""

    scopes: Callable[[], tuple[Scope, Scope]]


@dataclass(eq=False)
class CommonDrain(Drain):
    """Each thread waits for the work of all."""


@dataclass
class TileKernel(Kernel):
    """`arguments` are the keys of the inputs that no launch has given a value, and `programs` those
    of the block's own numbers. `unknowns` stand for functions of an index that we do not follow,
    each with where it came from. Some of those are `conditions`, to which data can give any value.

    `follows(read, write)` says whether the write waits for the read in any layout, by needing its
    value. `comes_first(write, read)` is about one trip as it is written, and None if unknown.
    """

    warp_size: int = WARP
    arguments: list[int] = field(default_factory=list)
    programs: list[int] = field(default_factory=list)
    unknowns: dict[int, Origin] = field(default_factory=dict)
    conditions: list[int] = field(default_factory=list)
    follows: Callable[[TileAccess, TileAccess], bool] = lambda _, __: False
    comes_first: Callable[[TileAccess, TileAccess], bool | None] = lambda _, __: None
