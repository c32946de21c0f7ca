"""Splitting a problem into parts that do not conflict, each in a canonical order."""

from samebytes.hints import Final, final
from samebytes.memory.canonical import canonical_order
from samebytes.memory.problem import Buffer, Problem

_LARGEST_COVERED_GRAPH: Final = 500


@final
class Part:
    """Connected buffers. `rows` are their positions in the problem; all else goes by position here.

    A section is a set of buffers that all conflict, and `totals` has their sizes. Buffer `b` is in
    the sections `range(start, end)` for each pair in `runs[b]`. Unless `is_covered` is false, two
    buffers conflict only if they share a section.
    """

    def __init__(self, problem: Problem, rows: list[int]) -> None:
        self.rows = rows
        self.buffers: list[Buffer] = [problem.buffers[row] for row in rows]
        self.sizes = [buffer.size for buffer in self.buffers]
        self.runs: list[list[tuple[int, int]]] = []
        self.totals: list[int] = []
        self.is_covered = True
        self.has_lifetimes = problem.conflicts is None
        self.neighbours: list[list[int]] | None = None  # Not listed where there are too many.

    def height(self, offsets: list[int]) -> int:
        return max([offset + size for offset, size in zip(offsets, self.sizes, strict=True)])

    def peak(self) -> list[int]:
        section = self.totals.index(max(self.totals))
        return sorted(
            row
            for row, runs in zip(self.rows, self.runs, strict=True)
            if any(start <= section < end for start, end in runs)
        )


def split(problem: Problem) -> list[Part]:
    """Empty buffers are in no part."""
    rows = [row for row, buffer in enumerate(problem.buffers) if buffer.size]
    if problem.conflicts is None:
        return [_with_lifetimes(problem, each) for each in _overlapping(problem, rows)]
    neighbours: list[dict[int, None]] = [{} for _ in problem.buffers]
    for a, b in problem.conflicts:
        if a != b and problem.buffers[a].size and problem.buffers[b].size:
            neighbours[a][b] = neighbours[b][a] = None
    lists = [list(each) for each in neighbours]
    parts = [_with_graph(problem, each, lists) for each in _connected(rows, lists)]
    return sorted(
        parts, key=lambda part: (part.sizes, [b.alignment for b in part.buffers], part.runs)
    )


def _overlapping(problem: Problem, rows: list[int]) -> list[list[int]]:
    keys = [(each.lower, each.upper, each.size, each.alignment) for each in problem.buffers]
    groups: list[list[int]] = []
    reach = 0
    for row in sorted(rows, key=keys.__getitem__):
        buffer = problem.buffers[row]
        if not groups or buffer.lower >= reach:
            groups.append([])
            reach = buffer.upper
        groups[-1].append(row)
        reach = max(reach, buffer.upper)
    return groups


def _with_lifetimes(problem: Problem, rows: list[int]) -> Part:
    """The sections are the moments just before a buffer ends, if one began since the last."""
    part = Part(problem, rows)
    buffers, count = part.buffers, len(rows)
    starts, ends = [0] * count, [0] * count
    uppers = [buffer.upper for buffer in buffers]
    begun = total = conflicts = 0
    for ended, ending in enumerate(sorted(range(count), key=uppers.__getitem__)):
        first = begun
        while begun < count and buffers[begun].lower < uppers[ending]:
            starts[begun] = len(part.totals)
            total += part.sizes[begun]
            conflicts += begun - ended
            begun += 1
        if begun > first:
            part.totals.append(total)
        ends[ending] = len(part.totals)
        total -= part.sizes[ending]
    part.runs = [[run] for run in zip(starts, ends, strict=True)]
    if conflicts <= 100_000 + 32 * count:
        neighbours = part.neighbours = [[] for _ in rows]
        for a in range(count):
            b = a + 1
            while b < count and starts[b] < ends[a]:
                neighbours[a].append(b)
                neighbours[b].append(a)
                b += 1
    return part


def _connected(rows: list[int], neighbours: list[list[int]]) -> list[list[int]]:
    seen: set[int] = set()
    groups = []
    for row in rows:
        if row not in seen:
            seen.add(row)
            group = [row]
            for member in group:  # Grows as it is read.
                fresh = [other for other in neighbours[member] if other not in seen]
                seen.update(fresh)
                group += fresh
            groups.append(sorted(group))
    return groups


def _with_graph(problem: Problem, rows: list[int], neighbours: list[list[int]]) -> Part:
    def among(members: list[int]) -> list[list[int]]:
        position = {row: index for index, row in enumerate(members)}
        return [sorted([position[other] for other in neighbours[row]]) for row in members]

    labels = [(-problem.buffers[row].size, -problem.buffers[row].alignment) for row in rows]
    part = Part(problem, [rows[index] for index in canonical_order(labels, among(rows))])
    part.neighbours = among(part.rows)
    part.is_covered = len(rows) <= _LARGEST_COVERED_GRAPH
    part.runs = [[] for _ in rows]
    for section, clique in enumerate(_cliques(part.neighbours, part.is_covered)):
        part.totals.append(sum([part.sizes[member] for member in clique]))
        for member in clique:
            part.runs[member].append((section, section + 1))
    return part


def _cliques(neighbours: list[list[int]], cover_edges: bool) -> list[list[int]]:
    """Maximal cliques, grown from the largest buffers, that hold every edge or every buffer."""
    adjacent = [set(each) for each in neighbours]
    covered: list[set[int]] = [set() for _ in neighbours]
    cliques = []
    for first, others in enumerate(neighbours):
        for second in others if cover_edges else others[: not covered[first]]:
            if second not in covered[first]:
                clique = [first, second]
                for other in others:
                    if adjacent[other].issuperset(clique):
                        clique.append(other)
                for member in clique:
                    covered[member].update(clique)
                cliques.append(clique)
    return cliques or [[0]]
