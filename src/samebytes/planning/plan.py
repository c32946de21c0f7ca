"""A layout, explained to a person."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from samebytes.errors import InputError
from samebytes.memory import Buffer, Layout, Problem, solve
from samebytes.memory.problem import OPTIMAL, aligned

_MOST_ROWS = 40
_MOST_PEAK_ROWS = 12

# A small problem is worth minimising even if the question is only whether it fits.
_SMALL = 64
_STEPS_IF_SMALL = 2_000_000


@dataclass(frozen=True)
class Plan:
    """`spans` are the half-open times at which each buffer is live. `reason` says why the buffers
    at some positions cannot share bytes, or is "" if they can."""

    title: str
    buffers: Sequence[Buffer]
    layout: Layout
    capacity: int | None
    spans: Sequence[Sequence[tuple[int, int]]]
    time_label: str
    reason: Callable[[list[int]], str]
    notes: Sequence[str] = ()

    @property
    def fits(self) -> bool:
        return self.capacity is None or self.layout.height <= self.capacity

    def why(self, first: str, second: str) -> str:
        names = [buffer.name for buffer in self.buffers]
        for name in (first, second):
            if name not in names:
                raise InputError(f"no buffer is called '{name}'", self.title)
        reason = self.reason([names.index(first), names.index(second)])
        verdict = f"cannot share bytes: {reason}" if reason else "may share bytes"
        return _printable(f"{first} and {second} {verdict}.")

    def outcome(self) -> str:
        layout, count = self.layout, len(self.buffers)
        bound = "" if layout.bound == layout.height else f"; no layout is under {layout.bound:,}"
        subject = "1 buffer takes" if count == 1 else f"{count:,} buffers take"
        return f"{subject} {layout.height:,} bytes ({layout.status}{bound})"

    def __str__(self) -> str:
        unshared = 0
        for buffer in sorted(self.buffers, key=lambda each: (-each.alignment, each.size)):
            unshared = aligned(unshared, buffer.alignment) + buffer.size
        lines = [
            f"{self.title}: {self.outcome()}",
            f"Without sharing, that would be {unshared:,}.",
            *self._verdict(),
        ]
        lines += [*self.notes, *self._peak()]
        if 0 < len(self.buffers) <= _MOST_ROWS:
            placed = sorted(
                zip(self.layout.offsets, self.buffers, strict=True), key=lambda each: each[0]
            )
            lines += ["", f"{'offset':>12}{'size':>12}  buffer"]
            lines += [f"{offset:12,}{each.size:12,}  {each.name}" for offset, each in placed]
        return "".join(f"{_printable(line)}\n" for line in lines)

    def _verdict(self) -> list[str]:
        capacity, layout = self.capacity, self.layout
        if capacity is None:
            return []
        if self.fits:
            return [f"It fits in {capacity:,} bytes, with {capacity - layout.height:,} to spare."]
        if (missing := layout.bound - capacity) > 0:
            return [f"It cannot fit in {capacity:,} bytes: at least {missing:,} are missing."]
        return [f"No layout within {capacity:,} bytes was found. With more --steps, one might be."]

    def _peak(self) -> list[str]:
        peak = sorted((self.buffers[row] for row in self.layout.peak), key=lambda each: -each.size)
        if len(peak) < 2:
            return [f"The peak is {each.name} alone." for each in peak]
        total = sum(buffer.size for buffer in peak)
        lines = ["", f"The peak is {total:,} bytes, because {self.reason(self.layout.peak)}:"]
        lines += [f"{each.size:12,}  {each.name}" for each in peak[:_MOST_PEAK_ROWS]]
        hidden = len(peak) - _MOST_PEAK_ROWS
        return lines + [f"{'':14}and {hidden:,} smaller"] * (hidden > 0)


def lay_out(problem: Problem, capacity: int | None, steps: int | None) -> Layout:
    if capacity is not None and len(problem.buffers) <= _SMALL:
        lowest = solve(problem, steps=_STEPS_IF_SMALL if steps is None else steps)
        if lowest.status == OPTIMAL and lowest.height <= capacity:
            return lowest
    return solve(problem, capacity, steps)


def told_apart(names: list[str]) -> list[str]:
    """Those that repeat get their positions."""
    return [f"{name}#{n}" if names.count(name) > 1 else name for n, name in enumerate(names)]


def draw_plans(plans: Sequence[Plan]) -> str:
    """An SVG of time against offset, with a panel for each."""
    from samebytes.memory.picture import Panel, draw

    return draw(
        [
            Panel(
                os.path.basename(p.title),
                p.outcome(),
                p.time_label,
                p.buffers,
                p.spans,
                p.layout,
                p.capacity,
            )
            for p in plans
        ]
    )


def _printable(line: str) -> str:
    """A buffer's name must not steer the terminal."""
    return (
        line
        if line.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    )
