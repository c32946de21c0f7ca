"""What a run sees going wrong, before anyone has confirmed it."""

from dataclasses import dataclass
from typing import NamedTuple

from samebytes.races.kernels import Buffer, Origin

UNCERTAIN_PHASE = "uncertain phase"  # Never shown, since a run has but one order of the threads.

Trips = tuple[tuple[str, int | None], ...]  # Of each loop around, by its name.


class Reason(NamedTuple):
    """`text` may have a field for the statement at `origin`."""

    text: str
    origin: Origin | None = None

    def __str__(self) -> str:
        if self.origin is None:
            return self.text
        return self.text.format(self.origin.place.source or self.origin.place.statement)


class StuckError(Exception):
    """The run cannot go on. If it has raised a suspicion that says why, there is no `reason`."""

    def __init__(self, reason: Reason | None) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Event:
    origin: Origin
    thread: int
    trips: Trips
    buffer: Buffer | None = None
    is_write: bool = False


@dataclass(frozen=True)
class Suspicion:
    """`address` is in the buffer of the first event. `doubt` is why it may not really happen."""

    kind: str
    events: tuple[Event, ...]
    address: int = 0
    doubt: Reason | None = None
    detail: str = ""

    @property
    def subject(self) -> tuple[str, frozenset[Origin]]:
        """What two reports of one fault have in common."""
        kind = "" if len(self.events) == 2 and self.events[0].buffer else self.kind
        return kind, frozenset(each.origin for each in self.events)
