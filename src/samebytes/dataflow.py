"""A graph of the moments in a program, and facts that spread along it as bits."""

from samebytes.hints import final


@final
class Flow:
    """Nodes are numbers, given in the order of the program. Node 0 is its entry."""

    def __init__(self) -> None:
        self.successors: list[list[int]] = [[]]
        self.predecessors: list[list[int]] = [[]]
        self.current = 0

    def join(self, sources: list[int]) -> int:
        """Make a new node the current one."""
        self.current = len(self.successors)
        self.successors.append([])
        self.predecessors.append([])
        for source in sources:
            self.link(source, self.current)
        return self.current

    def advance(self) -> int:
        return self.join([self.current])

    def link(self, source: int, target: int) -> None:
        self.successors[source].append(target)
        self.predecessors[target].append(source)

    def spread(
        self, generated: dict[int, int], killed: dict[int, int], forwards: bool
    ) -> list[int]:
        """For each node, the bits that leave it along some path on which nothing kills them."""
        edges = self.successors if forwards else self.predecessors
        leaving = [generated.get(node, 0) for node in range(len(edges))]
        order = list(range(len(edges))) if forwards else list(reversed(range(len(edges))))
        changed = True
        while changed:  # Nodes are numbered along the flow, so this takes a sweep per nested loop.
            changed = False
            for node in order:
                for target in edges[node]:
                    if fresh := leaving[node] & ~killed.get(target, 0) & ~leaving[target]:
                        leaving[target] |= fresh
                        changed = True
        return leaving


def members(bits: int) -> list[int]:
    found = []
    while bits:
        lowest = bits & -bits
        found.append(lowest.bit_length() - 1)
        bits ^= lowest
    return found


def meeting(lives: list[int]) -> list[tuple[int, int]]:
    """The positions of each two that have a bit in common, the lower first."""
    return [(a, b) for b in range(len(lives)) for a in range(b) if lives[a] & lives[b]]


def or_all(sets: list[int]) -> int:
    union = 0
    for each in sets:
        union |= each
    return union


def runs(bits: int) -> list[tuple[int, int]]:
    """The half-open ranges of its members."""
    edges = members(bits ^ bits << 1)
    return list(zip(edges[::2], edges[1::2], strict=True))
