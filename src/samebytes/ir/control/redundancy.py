"""Carried values that say nothing new."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.building import last_of, replace_uses
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signatures


def remove_redundant_inputs(
    unit: walk.Unit, carried: CarriedValues, signatures: Signatures
) -> bool:
    """Replace each input that only ever holds one value from outside, or that is given just what
    an earlier one is. Return whether there was one."""
    origins = _Origins(carried)
    replacements = origins.replacements(unit.root) if origins.of else {}
    for successor in carried.successors:
        if len(successor.inputs) < 2 or not successor.edges:
            continue
        firsts: dict[object, Value] = {}
        for index, value in enumerate(successor.inputs):
            if value not in replacements:
                incoming = tuple([origins.find(edge.values[index]) for edge in successor.edges])
                if firsts.setdefault(incoming, value) is not value:
                    replacements[value] = firsts[incoming]
    return replace_inputs(unit, carried, replacements, signatures)


def replace_inputs(
    unit: walk.Unit,
    carried: CarriedValues,
    replacements: dict[Value, Value],
    signatures: Signatures,
) -> bool:
    """An input goes once those tied to it have replacements too. Return whether the IR changed."""
    if not replacements:
        return False
    has_dropped = False
    for first in carried.groups:
        kept = [
            index
            for index in range(len(first.inputs))
            if any(each.inputs[index] not in replacements for each in first.tied)
        ]
        if len(kept) < len(first.inputs):
            first.keep(kept)
            has_dropped = True
    if has_dropped:
        carried.commit(signatures)
    return replace_uses(unit.ops(), replacements) or has_dropped


@final
class _Origins:
    """`of[input]` is the one value besides itself that it may hold, as in Braun's construction of
    SSA. That value may be out of its sight, inside an op whose results carry it out."""

    def __init__(self, carried: CarriedValues) -> None:
        self.of: dict[Value, Value] = {}
        self._inputs: dict[Value, tuple[Successor, int]] = {}
        for successor in carried.successors:
            for index, value in enumerate(successor.inputs):
                self._inputs[value] = successor, index
        waiting: dict[Value, list[Value]] = {}  # For the input that keeps them from having one.
        pending = list(self._inputs)
        for value in pending:  # Grows as it is read.
            if value not in self.of:
                first, second = self._two_sources(value)
                if first is None:
                    continue
                if second is None:
                    self.of[value] = first
                    if value in waiting:
                        pending += waiting.pop(value)
                    continue
                for source in (first, second):
                    if source in self._inputs:
                        waiting.setdefault(source, []).append(value)

    def find(self, value: Value) -> Value:
        return last_of(value, self.of)

    def replacements(self, root: Operation) -> dict[Value, Value]:
        """The outermost value that each can see, on the way by which control first brings it."""
        firsts = {value: self._first_source(value) for value in self.of}
        depths, chosen = _depths(root, {*firsts, *firsts.values()}), dict[Value, Value]()
        for start in self.of:
            path, value = [], start
            while value in self.of and value not in chosen:
                path.append(value)
                value = firsts[value]
            value = chosen.get(value, value)
            for each in reversed(path):
                if depths.get(value, 0) > depths[each] - int(self._inputs[each][0].is_entry):
                    value = each
                chosen[each] = value
        return {value: other for value, other in chosen.items() if other is not value}

    def _first_source(self, value: Value) -> Value:
        successor, index = self._inputs[value]
        return successor.edges[0].values[index]

    def _two_sources(self, value: Value) -> tuple[Value | None, Value | None]:
        """As far as it has two, besides itself."""
        successor, index = self._inputs[value]
        first: Value | None = None
        for edge in successor.edges:
            source = self.find(edge.values[index])
            if source is not value and source is not first:
                if first is not None:
                    return first, source
                first = source
        return first, None


def _depths(root: Operation, wanted: set[Value]) -> dict[Value, int]:
    """Of those that are inside `root`."""
    depths: dict[Value, int] = {}
    blocks, depth = walk.blocks_of(root), 1
    while blocks:
        inner: list[Block] = []
        for block in blocks:
            for argument in block.arguments:
                if argument in wanted:
                    depths[argument] = depth
            for op in block.operations:
                for result in op.results:
                    if result in wanted:
                        depths[result] = depth
                for region in op.regions:
                    inner += region.blocks
        blocks, depth = inner, depth + 1
    return depths
