"""A layout, explained to a person."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from samebytes.alignment import aligned
from samebytes.errors import InputError
from samebytes.memory import Buffer, Layout

_MOST_ROWS = 40
_MOST_PEAK_ROWS = 12

FITS = "fits"
DOES_NOT_FIT = "does not fit"
OPEN = "open"  # Neither is proved.


@dataclass(frozen=True)
class Plan:
    """`reason` says why the buffers at some positions cannot share bytes, or is "" if they can.
    `open` says, for each buffer whose size is not known, what would settle it. Such a buffer counts
    as empty. `static_capacity` is a further limit, on `static_bytes` alone. A `doubt` is why the
    verdict that these numbers give is not proved."""

    title: str
    buffers: Sequence[Buffer]
    layout: Layout
    capacity: int | None
    time_label: str
    reason: Callable[[list[int]], str]
    notes: Sequence[str] = ()
    open: Mapping[str, str] = field(default_factory=dict)
    static_bytes: int = 0
    static_capacity: int | None = None
    doubt: str = ""

    @property
    def verdict(self) -> str:
        """One of "fits", "does not fit" and "open". Without a capacity, anything fits."""
        if self.capacity is None:
            return FITS
        if self.doubt:
            return OPEN
        if self.layout.bound > self.capacity or self._is_too_static():
            return DOES_NOT_FIT
        return OPEN if self.open or self.layout.height > self.capacity else FITS

    @property
    def fits(self) -> bool:
        return self.verdict == FITS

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
        buffers_take = "1 buffer takes" if count == 1 else f"{count:,} buffers take"
        if self.open:
            return f"{buffers_take} at least {layout.height:,} bytes ({len(self.open):,} open)"
        if self.doubt:  # The solver's status would read as a verdict.
            return f"{buffers_take} {layout.height:,} bytes"
        return f"{buffers_take} {layout.height:,} bytes ({layout.status}{bound})"

    def __str__(self) -> str:
        unshared = 0
        for buffer in sorted(self.buffers, key=lambda each: (-each.alignment, each.size)):
            unshared = aligned(unshared, buffer.alignment) + buffer.size
        lines = [
            f"{self.title}: {self.outcome()}",
            f"Without sharing, that would be {'at least ' if self.open else ''}{unshared:,}.",
            *self._verdict(),
        ]
        lines += [f"{name} is open: {reason}." for name, reason in self.open.items()]
        lines += [*self.notes, *self._peak()]
        if 0 < len(self.buffers) <= _MOST_ROWS:
            placed = sorted(
                zip(self.layout.offsets, self.buffers, strict=True), key=lambda each: each[0]
            )
            lines += ["", f"{'offset':>12}{'size':>12}  buffer"]
            lines += [
                f"{'':12}{'open':>12}  {each.name}"
                if each.name in self.open
                else f"{offset:12,}{each.size:12,}  {each.name}"
                for offset, each in placed
            ]
        return "".join(f"{_printable(line)}\n" for line in lines)

    def _is_too_static(self) -> bool:
        return self.static_capacity is not None and self.static_bytes > self.static_capacity

    def _verdict(self) -> list[str]:
        capacity, layout = self.capacity, self.layout
        if capacity is None:
            return []
        if self.doubt:
            return [f"There is no verdict for {capacity:,} bytes: {self.doubt}."]
        spare = capacity - layout.height
        if (missing := layout.bound - capacity) > 0:
            return [f"It cannot fit in {capacity:,} bytes: at least {missing:,} are missing."]
        if self._is_too_static():
            return [
                f"It does not fit: {self.static_bytes:,} bytes are static, and the limit for those "
                f"is {self.static_capacity:,}. The rest of the {capacity:,} must be dynamic."
            ]
        if self.open and spare >= 0:
            return [
                f"There is no verdict: {spare:,} of {capacity:,} bytes are left for what is open."
            ]
        if self.fits:
            return [f"It fits in {capacity:,} bytes, with {spare:,} to spare."]
        return [f"No layout within {capacity:,} bytes was found. With more --steps, one might be."]

    def _peak(self) -> list[str]:
        peak = sorted((self.buffers[row] for row in self.layout.peak), key=lambda each: -each.size)
        if len(peak) < 2:
            return [f"The peak is {each.name} alone." for each in peak]
        total = sum(buffer.size for buffer in peak)
        reason = self.reason(self.layout.peak)
        because = f", because {reason}" if reason else ""
        lines = ["", f"The peak is {total:,} bytes{because}:"]
        lines += [f"{each.size:12,}  {each.name}" for each in peak[:_MOST_PEAK_ROWS]]
        if len(peak) > _MOST_PEAK_ROWS:
            lines.append(f"{'':14}and {len(peak) - _MOST_PEAK_ROWS:,} smaller")
        return lines


def _printable(line: str) -> str:
    """A buffer's name must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
