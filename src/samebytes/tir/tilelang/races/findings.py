"""What a search for races gives."""

from dataclasses import dataclass, field

from samebytes.tir.tilelang.read.expressions import WARP

UNORDERED = "nothing orders the two"
IN_FLIGHT = "the first is still in flight"
OVERWRITTEN = "its value is gone"


@dataclass(frozen=True)
class Race:
    """Two statements that two threads run, or one thread and its asynchronous work.

    Both touch byte `address` of `buffer`, and the second does so as a byte of `other_buffer`. In
    the arena it is at `offset`. They come there if `arguments` have those values, whatever the
    others'. A tensor's value is that of all its elements, or else a formula of the index `i`.

    If the `kind` is `OVERWRITTEN`, the first has replaced what the second should have read.
    """

    kind: str
    buffer: str
    other_buffer: str
    address: int
    offset: int | None
    threads: tuple[int, int]
    statements: tuple[str, str]
    writes: tuple[bool, bool]
    arguments: dict[str, int | str]

    def __str__(self) -> str:
        verbs = ["writes" if each else "reads" for each in self.writes]
        target = "it" if self.other_buffer == self.buffer else f"it as part of {self.other_buffer}"
        values = ", ".join(f"{name} = {value}" for name, value in self.arguments.items())
        first = f"thread {self.threads[0]} {verbs[0]} byte {self.address:,} of {self.buffer}"
        second = f"thread {self.threads[1]} {verbs[1]} {target}"
        is_one_warp = self.kind == UNORDERED and self.threads[0] // WARP == self.threads[1] // WARP
        why = f"{self.kind} lanes of one warp" if is_one_warp else self.kind
        if values:
            why += f", with {values}"
        return "\n    ".join([f"{first}, {second}, and {why}", *self.statements])


@dataclass(frozen=True)
class Doubt:
    """A race that we can neither show nor rule out. Without `statements`, it could be anywhere."""

    reason: str
    buffers: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()

    def __str__(self) -> str:
        subject = f"on {' and '.join(self.buffers)}, " if self.buffers else ""
        return subject + self.reason + "".join(f"\n    {each}" for each in self.statements)


@dataclass(frozen=True)
class Findings:
    shown: list[Race] = field(default_factory=list)
    open: list[Doubt] = field(default_factory=list)
