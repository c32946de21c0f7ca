"""A kernel as a plug-in describes it: what its threads touch, and what makes them wait.

A term in it may mention `THREAD`, the trips of the loops around it, the locals that an `Assign`
sets, and inputs. Anything else is `UNKNOWN`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from samebytes.races.findings import Place
from samebytes.races.footprints import Repeats
from samebytes.races.terms import TRUE, UNKNOWN, ZERO, Term, apply


class Origin:
    """Where some steps came from. That is worked out only for a report."""

    def __init__(self, find: Callable[[], Place]) -> None:
        self._find = find

    @cached_property
    def place(self) -> Place:
        return self._find()


@dataclass(eq=False)
class Buffer:
    """`size` is None if it is no constant. Two share bytes only if their offsets say so."""

    name: str
    size: int | None
    offset: int | None = None

    def overlaps(self, other: "Buffer") -> bool:
        if self.offset is None or other.offset is None:
            return self is other
        ends = self.offset + (self.size or 0), other.offset + (other.size or 0)
        return max(self.offset, other.offset) < min(ends)

    def distance_to(self, other: "Buffer") -> int:
        return (other.offset or 0) - (self.offset or 0)


class Extent(Enum):
    EXACT = auto()
    AT_LEAST = auto()  # It may touch other bytes too, which another access of its origin covers.
    AT_MOST = auto()  # It may touch fewer.
    UNKNOWN = auto()  # It may touch any bytes of the buffer, or none.


@dataclass(eq=False)
class Step:
    origin: Origin

    def terms(self) -> list[Term]:
        return [each for each in vars(self).values() if isinstance(each, Term)]

    def bodies(self) -> "list[list[Step]]":
        return []


@dataclass(eq=False)
class Access(Step):
    """Each thread for which `guard` holds touches `length` bytes from `start`, and again at each of
    `repeats`. One of a `queue` goes on until it is waited for. The threads of a `team` make it
    together. Two threads that agree on all terms that `stored` gives write the same value."""

    buffer: Buffer
    is_write: bool
    extent: Extent = Extent.EXACT
    start: Term = UNKNOWN
    length: int = 0
    guard: Term = TRUE
    repeats: Repeats = ()
    queue: str = ""
    team: int = 1
    is_atomic: bool = False
    only_stores: bool = False  # Or else an atomic access reads too.
    is_indexed_by_data: Callable[[], bool] = lambda: False  # We then take it to be in bounds.
    stored: Callable[[], list[Term]] = lambda: [UNKNOWN]


@dataclass(eq=False)
class Assign(Step):
    key: int
    value: Term


@dataclass(eq=False)
class Fetch(Assign):
    """The local gets a number of which we know only this: threads that agree on `value` agree on
    it. It may be the element at that index of a `buffer`, whose contents the input `table` stands
    for."""

    buffer: Buffer | None = None
    table: int = 0


@dataclass(eq=False)
class Branch(Step):
    condition: Term
    then: list[Step]
    otherwise: list[Step]

    def bodies(self) -> list[list[Step]]:
        return [self.then, self.otherwise]


@dataclass(eq=False)
class Loop(Step):
    """The variable `trip` counts from 0, and each runs if `goes_on`. `trips` is their number, if
    that is a constant."""

    name: str
    trip: int
    goes_on: Term
    trips: int | None
    body: list[Step]

    def bodies(self) -> list[list[Step]]:
        return [self.body]


class Target(Enum):
    NEXT_TRIP = auto()
    END_OF_LOOP = auto()
    END_OF_KERNEL = auto()


@dataclass(eq=False)
class Jump(Step):
    target: Target


@dataclass(eq=False)
class Barrier(Step):
    """It opens for `count` threads or, if that is 0, for all that have not returned."""

    number: Term = ZERO
    count: Term = ZERO
    waits: bool = True


@dataclass(eq=False)
class Converge(Step):
    """The threads of each warp come together. If it names them by a `mask`, all those must."""

    mask: Term | None = None


@dataclass(eq=False)
class OnMbarrier(Step):
    array: int
    index: Term


@dataclass(eq=False)
class Setup(OnMbarrier):
    count: Term


@dataclass(eq=False)
class Signal(OnMbarrier):
    """Each thread makes the phase wait for `bytes_due` more, or fewer if that is negative, and for
    the end of its own work in `queue`. Then it `arrives`."""

    arrives: bool
    bytes_due: Term = ZERO
    queue: str = ""


@dataclass(eq=False)
class Await(OnMbarrier):
    """A thread that sleeps through two phases would miss this one, and might wait for ever. If the
    `first_warp_leads`, we take it that the others keep up with that."""

    parity: Term
    first_warp_leads: bool = False


@dataclass(eq=False)
class Commit(Step):
    queue: str


@dataclass(eq=False)
class Drain(Step):
    """It waits until at most `left` committed groups are in flight."""

    queue: str
    left: Term


@dataclass(eq=False)
class BlindSpot(Step):
    """It may order accesses in a way that we cannot see, which makes no race but may hide one."""


@dataclass(eq=False)
class Obstacle(Step):
    """We cannot follow a thread past it, for this `reason`."""

    reason: str


@dataclass(frozen=True)
class Input:
    """A number, or a tensor that does not change, with values from `lowest` to `highest`."""

    name: str
    lowest: int
    highest: int
    is_tensor: bool = False


@dataclass
class Kernel:
    """Its `assumptions` hold of the `inputs` in every launch. No key of it is below `THREAD`.
    `gaps` say what the description leaves out."""

    threads: int
    body: list[Step]
    inputs: dict[int, Input] = field(default_factory=dict)
    assumptions: list[Term] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def facts_of_inputs(kernel: Kernel, terms: list[Term]) -> list[Term]:
    """That each input and each element which `terms` mention is within its type."""
    parts = [
        p for each in terms for p in each.subterms() if p.variables and p.datum in kernel.inputs
    ]
    facts = []
    for part in {each.spelling(): each for each in parts if each.is_scalar}.values():
        limits = kernel.inputs[part.datum]
        facts += [apply("ge", part, limits.lowest), apply("le", part, limits.highest)]
    return facts


def nested(body: list[Step]) -> list[Step]:
    """Those of `body`, and all inside them."""
    found = list(body)
    for step in found:  # Grows as it is read.
        found += [each for inner in step.bodies() for each in inner]
    return found
