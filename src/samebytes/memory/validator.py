"""The check that every layout passes before it is returned. It shares no logic with the solver."""

from bisect import bisect_left

from samebytes.memory.problem import Layout, Problem


def validate(problem: Problem, layout: Layout) -> None:
    """Raise `AssertionError`, since a bad layout is our fault and never the user's."""
    spans = []
    for buffer, offset in zip(problem.buffers, layout.offsets, strict=True):
        if offset < 0 or offset % buffer.alignment or offset + buffer.size > layout.height:
            raise AssertionError(f"'{buffer.name}' cannot be at offset {offset}")
        spans.append((offset, offset + buffer.size))
    pairs = _neighbours_in_time(problem, spans) if problem.conflicts is None else problem.conflicts
    for a, b in pairs:
        if a != b and max(spans[a][0], spans[b][0]) < min(spans[a][1], spans[b][1]):
            raise AssertionError(
                f"'{problem.buffers[a].name}' overlaps '{problem.buffers[b].name}'"
            )
    if layout.bound > layout.height:
        raise AssertionError(f"the bound {layout.bound} exceeds the height {layout.height}")


def _neighbours_in_time(problem: Problem, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Each buffer with those just below and above it when it begins. The first overlap in time is
    with one of those."""
    events = []
    for row, buffer in enumerate(problem.buffers):
        if buffer.size:
            events += [(buffer.lower, 1, row), (buffer.upper, 0, row)]
    live: list[tuple[int, int]] = []
    pairs = []
    for _, begins, row in sorted(events):
        place = bisect_left(live, (spans[row][0], row))
        if begins:
            pairs += [(row, other) for _, other in live[max(place - 1, 0) : place + 1]]
            live.insert(place, (spans[row][0], row))
        else:
            del live[place]
    return pairs
