"""Colour refinement, by Hopcroft's method, in O(m log n)."""

from samebytes.hints import Final, final

_SHIFT: Final = 30
_NODE: Final = (1 << _SHIFT) - 1


def edge(label: int, source: int) -> int:
    """An entry in the list of the node that it leads to."""
    return label << _SHIFT | source


@final
class Partition:
    """Nodes share a cell if they have one colour and, for each label, as many edges to each cell.

    Cells are runs of one array, and `cell[node]` is where its run starts. A cell is only ever split
    in place, by what its edges say, so the order of cells does not depend on the numbers of nodes.
    `groups` has the nodes of each colour.
    """

    def __init__(self, groups: list[list[int]], edges_to: list[list[int]]) -> None:
        count = len(edges_to)
        self.cell = [0] * count
        self._edges_to = edges_to
        self._nodes: list[int] = []
        self._places = [0] * count
        self._ends = [0] * count
        self._queue: list[int] = []
        self._is_queued = [False] * count
        for group in groups:
            start = len(self._nodes)
            for node in group:
                self.cell[node], self._places[node] = start, len(self._nodes)
                self._nodes.append(node)
            self._ends[start] = len(self._nodes)
            self._enqueue(start)
        self._refine()

    def is_alone(self, node: int) -> bool:
        start = self.cell[node]
        return self._ends[start] == start + 1

    def separate(self, nodes: list[int]) -> None:
        """Give each of `nodes` a cell of its own. Where nothing tells them apart they are as good
        as always symmetric, so that any choice gives the same. They then keep their order."""
        wanted, start = set(nodes), 0
        while start < len(self._nodes):
            if self._nodes[start] in wanted:
                for node in sorted(self._nodes[start : self._ends[start]], reverse=True):
                    if self.cell[node] == start and not self.is_alone(node):
                        self._split(start, [edge(1, node)])
                        self._refine()
            start = self._ends[start]

    def _refine(self) -> None:
        for start in self._queue:  # Grows as it is read.
            self._is_queued[start] = False
            edges: list[int] = []
            for place in range(start, self._ends[start]):
                for each in self._edges_to[self._nodes[place]]:
                    if not self.is_alone(each & _NODE):
                        edges.append(each)
            if edges:
                edges.sort()
                self._split_by(edges)
        self._queue = []

    def _split_by(self, edges: list[int]) -> None:
        """One label at a time. A cell's sources are listed with their counts in place of a
        label."""
        touched: dict[int, list[int]] = {}
        count, last = 0, len(edges) - 1
        for index, each in enumerate(edges):
            count += 1
            following = edges[index + 1] if index < last else -1
            if following != each:
                touched.setdefault(self.cell[each & _NODE], []).append(edge(count, each & _NODE))
                count = 0
            if following >> _SHIFT != each >> _SHIFT:
                for start in sorted(touched):
                    self._split(start, touched[start])
                touched.clear()

    def _split(self, start: int, counted: list[int]) -> None:
        """These nodes go to the end of their cell, in a new one for each count."""
        counted.sort()
        end = self._ends[start]
        place, starts, previous = end - len(counted), [start], 0
        for each in counted:
            if each >> _SHIFT != previous and place > start:
                self._ends[starts[-1]] = place
                starts.append(place)
            self._move(each & _NODE, place)
            self.cell[each & _NODE] = starts[-1]
            previous, place = each >> _SHIFT, place + 1
        self._ends[starts[-1]] = end
        largest = start  # The others say all that it could, unless the whole is yet to be heard.
        if not self._is_queued[start]:
            for part in starts:
                if self._ends[part] - part > self._ends[largest] - largest:
                    largest = part
        for part in starts:
            if part != largest:
                self._enqueue(part)

    def _move(self, node: int, place: int) -> None:
        other, old = self._nodes[place], self._places[node]
        self._nodes[old], self._places[other] = other, old
        self._nodes[place], self._places[node] = node, place

    def _enqueue(self, start: int) -> None:
        self._is_queued[start] = True
        self._queue.append(start)
