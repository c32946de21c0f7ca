"""What is found of a kernel: faults with their witnesses, and doubts."""

import os
from dataclasses import dataclass, field

WARP = 32

UNORDERED = "nothing orders the two"
IN_FLIGHT = "the first is still in flight"
OVERWRITTEN = "its value is gone"
MOVED = "the read was moved before the write"
RACES = (UNORDERED, IN_FLIGHT, OVERWRITTEN, MOVED)
DEADLOCK = "deadlock"
DIVERGENT_BARRIER = "divergent barrier"
OUT_OF_BOUNDS = "out of bounds"
NEVER_WRITTEN = "never written"

PROVED, FAULTY, OPEN = "proved", "faulty", "open"

_MOST_TOLD = 5


def position(file: str, line: int) -> str:
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"


@dataclass(frozen=True)
class Place:
    """A `statement` as the compiler has lowered it, and the `line` of the author's that it came
    from, if that is known. The threads that run it may have a `role`."""

    statement: str
    file: str = ""
    line: int = 0
    source: str = ""
    role: str = ""

    @property
    def position(self) -> str:
        return position(self.file, self.line) if self.line else self.statement

    def __str__(self) -> str:
        return f"{self.position}: {self.source}" if self.source else self.position


@dataclass(frozen=True)
class Fault:
    """What went wrong in a run whose `arguments` had those values, whatever the others'.

    `threads`, `places`, `writes` and `trips` have an entry for each statement that takes part. In a
    race, both touch byte `address` of `buffer`, and the second does so as a byte of `other_buffer`.
    In the arena it is at `offset`. If the `kind` is `OVERWRITTEN`, the first has replaced what the
    second should have read. `cause` says who made it, and `advice` what to change.

    A race in global memory also has the number of that byte's `element`, and the threads' `warps`.
    """

    kind: str
    threads: tuple[int, ...]
    places: tuple[Place, ...]
    trips: tuple[dict[str, int], ...]
    arguments: dict[str, int]
    writes: tuple[bool, ...] = ()
    buffer: str = ""
    other_buffer: str = ""
    address: int = 0
    offset: int | None = None
    detail: str = ""
    cause: str = ""
    advice: str = ""
    element: int | None = None
    warps: tuple[int, ...] = ()

    @property
    def statements(self) -> tuple[str, ...]:
        return tuple(each.statement for each in self.places)

    @property
    def summary(self) -> str:
        if self.kind in RACES:
            return f"a race on {self._buffers()}"
        verb = "write" if any(self.writes) else "read"
        return {
            DEADLOCK: "a deadlock",
            DIVERGENT_BARRIER: "a barrier that only some threads reach",
            OUT_OF_BOUNDS: f"a {verb} outside {self.buffer}",
            NEVER_WRITTEN: f"a read of bytes of {self.buffer} that nobody wrote",
        }[self.kind]

    def __str__(self) -> str:
        lines = [self.summary]
        for number, place in enumerate(self.places):
            lines += [f"  {self._event(number)}", f"    {place}"]
        values = ", ".join(f"{name} = {value}" for name, value in self.arguments.items())
        lines += [f"  {self._why()}", *([f"  It happens with {values}."] if values else [])]
        return "\n".join([*lines, *[f"  {each}" for each in (self.cause, self.advice) if each]])

    def _buffers(self) -> str:
        if self.other_buffer == self.buffer:
            return self.buffer
        return f"{self.buffer} and {self.other_buffer}, which share bytes"

    def _event(self, number: int) -> str:
        role, trips = self.places[number].role, self.trips[number].items()
        role = f"of warp {self.warps[number]}" if self.warps else role
        who = f"Thread {self.threads[number]}" + (f", {role}," if role else "")
        when = "".join(f" in trip {trip} of `{loop}`" for loop, trip in reversed(trips))
        if not self.writes:
            return f"{who} waits here{when}:"
        verb = "writes" if self.writes[number] else "reads"
        part = f"byte {self.address:,}" if self.element is None else f"element {self.element:,}"
        what = "it" if number else f"{part} of {self.buffer}"
        if number and self.other_buffer != self.buffer:
            what += f" as part of {self.other_buffer}"
        return f"{who} {verb} {what}{when}:"

    def _why(self) -> str:
        warps = self.warps or [each // WARP for each in self.threads]
        if self.kind == UNORDERED and warps[0] == warps[1]:
            return "Nothing orders the two, although they are lanes of one warp."
        return {
            UNORDERED: "Nothing makes the second wait for the first.",
            IN_FLIGHT: "The first is asynchronous, and the second does not wait for its end.",
            OVERWRITTEN: "The first has replaced the value that the second should read.",
            MOVED: "As the loop is written, the write comes first.",
            NEVER_WRITTEN: "No thread has written it before.",
        }.get(self.kind, self.detail)


@dataclass(frozen=True)
class Doubt:
    """A fault that we can neither show nor rule out. Without `places`, it could be anywhere."""

    reason: str
    buffers: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()

    @property
    def statements(self) -> tuple[str, ...]:
        return tuple(each.statement for each in self.places)

    def __str__(self) -> str:
        subject = f"on {' and '.join(self.buffers)}, " if self.buffers else ""
        return subject + self.reason + "".join(f"\n    {each}" for each in self.places)


@dataclass(frozen=True)
class Findings:
    """With neither faults nor doubts, the kernel is proved. `notes` say what a proof rests on that
    its author may not expect."""

    shown: list[Fault] = field(default_factory=list)
    open: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def races(self) -> list[Fault]:
        return [each for each in self.shown if each.kind in RACES]

    @property
    def verdict(self) -> str:
        return FAULTY if self.shown else OPEN if self.open else PROVED

    @staticmethod
    def of_all(parts: "list[Findings]") -> "Findings":
        return Findings(
            [fault for each in parts for fault in each.shown],
            [doubt for each in parts for doubt in each.open],
            [note for each in parts for note in each.notes],
        )

    def __str__(self) -> str:
        return self.told("The kernel")

    def told(self, subject: str) -> str:
        """As a sentence about `subject`, with its first faults and doubts."""
        if self.verdict == PROVED:
            notes = [f"  {each}" for each in self.notes[:_MOST_TOLD]]
            return "\n".join([f"{subject} is proved free of races.", *notes])
        lines = [f"{subject} has {each}" for each in self.shown[:_MOST_TOLD]]
        if self.open:
            lines.append(f"{subject} is open:")
            lines += [f"  {each}" for each in self.open[:_MOST_TOLD]]
        if rest := len(self.shown[_MOST_TOLD:] + self.open[_MOST_TOLD:]):
            lines.append(f"There are {rest} more.")
        return "\n".join(lines)
