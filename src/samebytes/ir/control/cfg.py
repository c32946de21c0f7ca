"""Control flow among the blocks of one region: order, dominators, loops and edge operands."""

from contextlib import suppress
from itertools import accumulate

from samebytes.hints import Final, final
from samebytes.ir.attributes import (
    SpellingError,
    integers,
    operand_segments,
    set_integers,
    set_operand_segments,
)
from samebytes.ir.core import Block, Operation, Region
from samebytes.ir.signature import Signatures

_CASE_SEGMENTS: Final = "case_operand_segments"


def reverse_post_order(region: Region) -> list[Block]:
    """The reachable blocks. Of two successors, the first comes first where it can."""
    if len(region.blocks) < 2:
        return list(region.blocks)
    entry = region.blocks[0]
    order: list[Block] = []
    seen = {entry}
    stack = [(entry, list(entry.successors()))]
    while stack:
        block, unvisited = stack[-1]
        if not unvisited:
            order.append(block)
            stack.pop()
        elif (successor := unvisited.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successor.successors())))
    order.reverse()
    return order


@final
class FlowGraph:
    """The reachable blocks of a region, named by their index in reverse post-order."""

    def __init__(self, region: Region) -> None:
        self.blocks = reverse_post_order(region)
        index = self._index = {block: number for number, block in enumerate(self.blocks)}
        self.unreachable = [block for block in region.blocks if block not in index]
        self.predecessors: list[list[int]] = [[] for _ in self.blocks]
        for number, block in enumerate(self.blocks):
            for successor in block.successors():
                self.predecessors[index[successor]].append(number)

    def has_cycle(self) -> bool:
        return any(
            source >= block for block, sources in enumerate(self.predecessors) for source in sources
        )

    def immediate_dominators(self) -> list[int]:
        """By Lengauer and Tarjan's simple method, in O(m log n). The entry is its own."""
        preorder, parents = self._depth_first_tree()
        number = [0] * len(preorder)  # Until the end, a block goes by its number in preorder.
        for position, block in enumerate(preorder):
            number[block] = position
        forest = _Forest(len(preorder))
        semi, dominators = forest.semidominators, [0] * len(preorder)
        waiting: list[list[int]] = [[] for _ in preorder]
        for node in reversed(range(1, len(preorder))):
            for source in self.predecessors[preorder[node]]:
                semi[node] = min(semi[node], semi[forest.least_above(number[source])])
            waiting[semi[node]].append(node)
            parent = forest.ancestors[node] = parents[node]
            while waiting[parent]:
                least = forest.least_above(other := waiting[parent].pop())
                dominators[other] = least if semi[least] < semi[other] else parent
        for node in range(1, len(preorder)):
            if dominators[node] != semi[node]:
                dominators[node] = dominators[dominators[node]]
        return [preorder[dominators[node]] for node in number]

    def _depth_first_tree(self) -> tuple[list[int], list[int]]:
        """The blocks in preorder, and the position in that order of the parent of each."""
        preorder: list[int] = []
        parents: list[int] = []
        seen = [False] * len(self.blocks)
        stack = [(0, 0)]
        while stack:
            block, parent = stack.pop()
            if not seen[block]:
                seen[block] = True
                stack += [
                    (self._index[each], len(preorder)) for each in self.blocks[block].successors()
                ]
                preorder.append(block)
                parents.append(parent)
        return preorder, parents

    def dominator_tree(self) -> list[list[int]]:
        """For each block, those it immediately dominates."""
        children: list[list[int]] = [[] for _ in self.blocks]
        for block, dominator in enumerate(self.immediate_dominators()):
            if block:
                children[dominator].append(block)
        return children

    def natural_loops(self) -> "Loops | None":
        """None if a cycle is irreducible."""
        count = len(self.blocks)
        loops = Loops(count)
        outermost = list(range(count))  # Union-find: inner loops shrink to their headers.
        for header in reversed(range(count)):
            pending = [source for source in self.predecessors[header] if source >= header]
            loops.is_header[header] = bool(pending)
            while pending:
                block = _find(pending.pop(), outermost)
                if block < header:
                    return None  # The cycle can be entered without passing its header.
                if block != header:
                    loops.parents[block] = outermost[block] = header
                    pending += self.predecessors[block]
        return loops

    def loop_depths(self) -> list[int]:
        """How many natural loops hold each block. All zero if a cycle is irreducible."""
        loops = self.natural_loops()
        return [0] * len(self.blocks) if loops is None else loops.depths()


@final
class Loops:
    """The natural loops of a graph, each named by its header. `parents` has the innermost loop
    around each block, not counting its own, or -1. A header comes before the blocks of its loop."""

    def __init__(self, count: int) -> None:
        self.is_header = [False] * count
        self.parents = [-1] * count

    def depths(self) -> list[int]:
        depths: list[int] = []
        for block, parent in enumerate(self.parents):
            outer = depths[parent] if parent >= 0 else 0
            depths.append(outer + 1 if self.is_header[block] else outer)
        return depths

    def around(self) -> list[list[int]]:
        """For each block, the loops that hold it, the outermost first."""
        around: list[list[int]] = []
        for block, parent in enumerate(self.parents):
            outer = around[parent] if parent >= 0 else []
            around.append([*outer, block] if self.is_header[block] else outer)
        return around


@final
class _Forest:
    """The part of the depth-first tree done so far, with paths compressed."""

    def __init__(self, count: int) -> None:
        self.semidominators = list(range(count))
        self.ancestors = [-1] * count
        self._least = list(range(count))

    def least_above(self, node: int) -> int:
        """The node with the least semidominator from `node` up to, but not with, its root."""
        ancestors, least, semi = self.ancestors, self._least, self.semidominators
        path = [node]
        while ancestors[path[-1]] >= 0 and ancestors[ancestors[path[-1]]] >= 0:
            path.append(ancestors[path[-1]])
        for each in reversed(path[:-1]):
            if semi[least[ancestors[each]]] < semi[least[each]]:
                least[each] = least[ancestors[each]]
            ancestors[each] = ancestors[ancestors[each]]
        return least[node]


def _find(block: int, parents: list[int]) -> int:
    while parents[block] != block:
        parents[block] = parents[parents[block]]
        block = parents[block]
    return block


def forwarded_operands(branch: Operation) -> list[range]:
    """For each successor, the operands that become its arguments. Empty where that is unknown."""
    groups, count = branch.signature.facts.control.forwards, len(branch.successors)
    sizes = operand_segments(branch)
    if branch.signature.facts.control.cases and len(sizes) == 3:
        groups = list(range(1, count + 1))
        with suppress(SpellingError):
            sizes[2:] = integers(branch.signature, _CASE_SEGMENTS)
    elif branch.signature.facts.control.cases:  # As in SPIR-V, where only the successors tell.
        groups = list(range(1, count + 1))
        sizes = [1] + [len(block.arguments) for block in branch.successors]
    if not groups or len(groups) != count:
        return []
    if max(groups) >= len(sizes) or min(sizes) < 0 or sum(sizes) != len(branch.operands):
        return []
    starts = [0, *accumulate(sizes)]
    return [range(starts[group], starts[group + 1]) for group in groups]


def set_forwarded_counts(branch: Operation, counts: list[int], signatures: Signatures) -> None:
    """State how many operands each successor takes."""
    sizes = operand_segments(branch)
    if branch.signature.facts.control.cases and len(sizes) == 3:
        set_integers(branch, _CASE_SEGMENTS, counts[1:], signatures)
        counts = [counts[0], sum(counts[1:])]
    if len(sizes) > 1:
        set_operand_segments(branch, sizes[: -len(counts)] + counts, signatures)
