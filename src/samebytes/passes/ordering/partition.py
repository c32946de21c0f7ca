"""Colour refinement, by Hopcroft's method, in O(m log n)."""

from samebytes.hints import Final, final, i64

_SHIFT: Final = 30
_NODE: Final = (1 << _SHIFT) - 1


def edge(label: i64, source: i64) -> i64:
    """An entry in the list of the node that it leads to."""
    return label << _SHIFT | source


@final
class _Cell:
    """The nodes at the places from `start` up to `end`."""

    def __init__(self, start: i64, end: i64) -> None:
        self.start = start
        self.end = end
        self.is_queued = False
        self.counted: list[int] | None = None  # Those of its nodes that the current label touches.

    def size(self) -> i64:
        return self.end - self.start


@final
class _Node:
    def __init__(self, number: i64, edges: list[int], cell: _Cell) -> None:
        self.number = number
        self.edges = edges
        self.cell = cell
        self.place: i64 = 0


@final
class Partition:
    """Nodes share a cell if they have one colour and, for each label, as many edges to each cell.

    Cells are runs of one array, and `cell(node)` is where its run starts. A cell is only ever split
    in place, by what its edges say, so the order of cells does not depend on the numbers of nodes.
    `groups` has the nodes of each colour.

    If `rivals` are given, only the order within each of those lists is wanted. Once no two rivals
    share a cell, no split can change that order, so refinement stops.
    """

    def __init__(
        self,
        groups: list[list[int]],
        edges_to: list[list[int]],
        rivals: list[list[int]] | None = None,
    ) -> None:
        nowhere = _Cell(0, 0)
        self._numbered = [_Node(number, edges, nowhere) for number, edges in enumerate(edges_to)]
        self._placed: list[_Node] = []
        self._queue: list[_Cell] = []
        self._rivals = None if rivals is None else rivals.copy()  # Those that may still tie.
        for group in groups:
            cell = _Cell(len(self._placed), len(self._placed) + len(group))
            for number in group:
                node = self._numbered[number]
                node.cell, node.place = cell, len(self._placed)
                self._placed.append(node)
            self._enqueue(cell)
        self._refine()

    def cell(self, node: int) -> int:
        return self._numbered[node].cell.start

    def is_alone(self, node: int) -> bool:
        return self._numbered[node].cell.size() == 1

    def separate(self, nodes: list[int]) -> None:
        """Give each of `nodes` a cell of its own. Where nothing tells them apart they are as good
        as always symmetric, so that any choice gives the same. They then keep their order."""
        if self._has_ordered_rivals():
            return
        self._rivals = None
        wanted, start = set(nodes), 0
        while start < len(self._placed):
            cell = self._placed[start].cell
            if self._placed[start].number in wanted:
                members = [each.number for each in self._placed[start : cell.end]]
                for node in sorted(members, reverse=True):
                    if self._numbered[node].cell is cell and cell.size() > 1:
                        self._split(cell, [edge(1, node)])
                        self._refine()
            start = cell.end

    def _refine(self) -> None:
        work = 0  # Since the rivals were last looked at, which must not cost more.
        for cell in self._queue:  # Grows as it is read.
            if self._rivals is not None and (not self._rivals or work >= len(self._rivals[-1])):
                if self._has_ordered_rivals():
                    break
                work = 0
            cell.is_queued = False
            edges = self._edges_into(cell)
            if edges:
                edges.sort()
                self._split_by(edges)
                work += len(edges)
        self._queue = []

    def _has_ordered_rivals(self) -> bool:
        rivals = self._rivals
        if rivals is None:
            return False
        while rivals and len({self.cell(each) for each in rivals[-1]}) == len(rivals[-1]):
            rivals.pop()
        return not rivals

    def _edges_into(self, cell: _Cell) -> list[int]:
        """From the cells that could still be split."""
        edges: list[int] = []
        for place in range(cell.start, cell.end):
            for each in self._placed[place].edges:
                if not self.is_alone(each & _NODE):
                    edges.append(each)
        return edges

    def _split_by(self, edges: list[int]) -> None:
        """One label at a time. A cell's sources are listed with their counts in place of a
        label."""
        touched: list[_Cell] = []
        count, last = 0, len(edges) - 1
        for index, each in enumerate(edges):
            count += 1
            following = edges[index + 1] if index < last else -1
            if following != each:
                cell = self._numbered[each & _NODE].cell
                if cell.counted is None:
                    cell.counted = []
                    touched.append(cell)
                cell.counted.append(edge(count, each & _NODE))
                count = 0
            if following >> _SHIFT != each >> _SHIFT:
                self._split_touched(touched)
                touched.clear()

    def _split_touched(self, touched: list[_Cell]) -> None:
        if len(touched) > 1:
            starts = sorted([int(cell.start) for cell in touched])
            touched = [self._placed[start].cell for start in starts]
        for cell in touched:
            counted, cell.counted = cell.counted, None
            assert counted is not None
            self._split(cell, counted)

    def _split(self, cell: _Cell, counted: list[int]) -> None:
        """These nodes go to the end of their cell, in a new one for each count."""
        if len(counted) > 1:
            counted.sort()
        end, part, parts = cell.end, cell, [cell]
        place, previous = end - len(counted), 0
        for each in counted:
            if each >> _SHIFT != previous and place > cell.start:
                part.end = place
                parts.append(part := _Cell(place, end))
            self._move(self._numbered[each & _NODE], place, part)
            previous, place = each >> _SHIFT, place + 1
        largest = cell  # The others say all that it could, unless the whole is yet to be heard.
        if not cell.is_queued:
            for part in parts:
                if part.size() > largest.size():
                    largest = part
        for part in parts:
            if part is not largest:
                self._enqueue(part)

    def _move(self, node: _Node, place: i64, cell: _Cell) -> None:
        other = self._placed[place]
        self._placed[node.place], other.place = other, node.place
        self._placed[place], node.place, node.cell = node, place, cell

    def _enqueue(self, cell: _Cell) -> None:
        cell.is_queued = True
        self._queue.append(cell)
