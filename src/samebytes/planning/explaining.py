"""From a solved sharing problem to its plan, with the reasons that a person may ask for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, pairwise
from operator import and_

from samebytes.dataflow import members, runs
from samebytes.memory import Buffer, Layout
from samebytes.memory.sharing import LiveBuffer
from samebytes.planning.plan import Plan


@dataclass(frozen=True)
class TimeAxis:
    """How the bits of `LiveBuffer.live` are put into words."""

    label: str
    length: int
    common: str  # Ends "each two of them are live".
    why_live: Callable[[list[int], list[int]], str]  # Of some buffers, and their common times.


def explain(
    title: str, buffers: list[LiveBuffer], layout: Layout, capacity: int | None, axis: TimeAxis
) -> Plan:
    """A buffer that is apart is shown as always live."""
    always = (1 << axis.length) - 1
    lives = [always if each.apart else each.live & always for each in buffers]

    def reason(numbers: list[int]) -> str:
        if common := reduce(and_, [lives[number] for number in numbers]):
            return axis.why_live(numbers, members(common))
        if all(lives[a] & lives[b] for a, b in combinations(numbers, 2)):
            return f"each two of them are live {axis.common}"
        is_mixed = len({buffers[n].kind for n in numbers if not buffers[n].apart}) > 1
        return "a shader has an array for each type of element" if is_mixed else ""

    shown = [_with_lifetime(*each) for each in zip(buffers, lives, strict=True)]
    why_open = {each.name: each.why_open for each in buffers if each.why_open}
    return Plan(title, shown, layout, capacity, axis.label, reason, open=why_open)


def told_apart(buffers: list[LiveBuffer]) -> list[LiveBuffer]:
    """A name that repeats or is missing gets the buffer's position."""
    names = [each.name or f"buffer{n}" for n, each in enumerate(buffers)]
    counts = Counter(names)
    names = [f"{name}#{n}" if counts[name] > 1 else name for n, name in enumerate(names)]
    return [replace(each, name=name) for each, name in zip(buffers, names, strict=True)]


def _with_lifetime(buffer: LiveBuffer, live: int) -> Buffer:
    spans = runs(live)
    if not spans:
        return Buffer(buffer.name, buffer.size, buffer.alignment, gaps=((0, 1),))
    gaps = tuple((before[1], after[0]) for before, after in pairwise(spans))
    return Buffer(buffer.name, buffer.size, buffer.alignment, spans[0][0], spans[-1][1], gaps=gaps)
