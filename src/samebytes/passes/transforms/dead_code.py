"""Deleting what nothing observable depends on, by mark and sweep, so dead cycles go too."""

from samebytes.analysis.effects import Effects, hands_over
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.cfg import reverse_post_order
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.facts import ESSENTIAL
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.patterns import lazy_pattern

_DEAD: Final = 0
_LIVE: Final = 1
_OUTSIDE: Final = 2  # A call from another unit.

_MAY_NAME_RESOURCE: Final = lazy_pattern(r"dense_resource<|[#!][\w.$-]+<")
_NAME: Final = lazy_pattern(r'"[^"]*"|[\w.$]+')


def remove_dead_code(units: list[Unit], carried: CarriedValues, signatures: Signatures) -> int:
    """Remove ops, and the values of `carried`, and return how many. Those are then out of
    date."""
    marker = _Marker(units, carried)
    removed = 0
    for unit in units:
        for block in unit.blocks:
            removed += _sweep(block)
    has_dropped = False
    for first, slots in zip(carried.groups, marker.slots, strict=True):
        kept = [index for index, slot in enumerate(slots) if slot not in marker.doubted]
        if len(kept) < len(slots):
            first.keep(kept)
            removed, has_dropped = removed + len(slots) - len(kept), True
    if has_dropped:
        carried.commit(signatures)
    return removed


def _sweep(block: Block) -> int:
    count = 0
    for op in block.operations:
        if op.number != _LIVE:
            walk.discard(op)
            count += 1
    if count:
        block.operations = [op for op in block.operations if op.number == _LIVE]
    return count


def remove_dead_blocks(unit: Unit) -> bool:
    """Where the layout is free, keep the reachable blocks, in reverse post-order. Return whether
    any went."""
    has_removed = False
    for op in unit.region_ops:
        for region in op.regions if op.signature.facts.control.free_layout else ():
            if (count := len(region.blocks)) > 1 and not _names_blocks(region):
                region.blocks = reverse_post_order(region)
                has_removed |= len(region.blocks) < count
    return has_removed


def remove_empty_elses(unit: Unit) -> None:
    for op in unit.region_ops:
        if (
            op.signature.facts.control.optional_else
            and not op.results
            and len(op.regions) == 2
            and _only_ends(op.regions[1])
        ):
            op.regions[1].blocks = []


def _names_blocks(region: Region) -> bool:
    ops = [op for block in region.blocks for op in block.operations]
    return any(op.signature.facts.control.names_block for op in ops)


def _only_ends(region: Region) -> bool:
    ops = region.blocks[0].operations if len(region.blocks) == 1 else []
    return (
        len(ops) == 1
        and ops[0].signature.is_neutral()
        and ops[0].signature.facts.control.terminator
    )


@final
class _Marker:
    """Leaves `_LIVE` or `_DEAD` in the `number` of every op. A value that is only carried
    somewhere is `doubted` until it is used, and has the values that are then used too. For each
    group, `slots` has a stand-in for all the inputs at one position."""

    def __init__(self, units: list[Unit], carried: CarriedValues) -> None:
        self.effects = Effects(units[0])
        for unit in units[1:]:
            self.effects.add(unit)
        self.doubted: dict[Value, list[Value]] = {}
        self.own_operands = carried.own
        self.unexplored: list[Operation] = []
        self.used: list[Value] = []
        for op in carried.own:
            op.number = _OUTSIDE
        for unit in units:
            for block in unit.blocks:
                for op in block.operations:
                    op.number = _DEAD
        self.slots = [self.doubt(first) for first in carried.groups]
        for unit in units:
            self.mark_essential_inside(unit.root)
        self.mark()

    def doubt(self, first: Successor) -> list[Value]:
        slots = [Value("") for _ in first.inputs]
        edges = [
            edge
            for successor in first.tied
            for edge in successor.edges
            if edge.op.number != _OUTSIDE
        ]
        for index, slot in enumerate(slots):
            self.doubted[slot] = [edge.values[index] for edge in edges]
            for successor in first.tied:
                self.doubted[successor.inputs[index]] = [slot]
        return slots

    def mark(self) -> None:
        while self.unexplored:
            op = self.unexplored.pop()
            own = self.own_operands.get(op) if self.own_operands else None
            for operand in op.operands if own is None else own:
                definer = operand.definer
                if definer is not None and not (
                    definer.regions or definer.signature.facts.symbols.calls
                ):
                    self.mark_op(definer)
                else:
                    self.mark_carried(operand)
            if op.regions and not op.signature.is_unit:
                self.mark_essential_inside(op)

    def mark_op(self, op: Operation) -> None:
        if op.number == _DEAD:
            op.number = _LIVE
            self.unexplored.append(op)

    def mark_carried(self, carried: Value) -> None:
        pending = self.used
        pending.append(carried)
        while pending:
            value = pending.pop()
            if value.definer is not None:
                self.mark_op(value.definer)
            if value in self.doubted:
                pending += self.doubted.pop(value)

    def mark_essential_inside(self, region_op: Operation) -> None:
        for region in region_op.regions:
            for block in region.blocks:
                for op in block.operations:
                    if self.effects.of(op) & ESSENTIAL or hands_over(op):
                        self.mark_op(op)


def remove_dead_resources(module: Module) -> None:
    """MLIR prints only the blobs that something refers to, so no other may count in a hash.
    Between a dialect's own brackets, any word may be such a reference."""
    if not module.resources:
        return
    signatures = dict.fromkeys([op.signature for op in [module.root, *walk.all_ops(module.root)]])
    texts = [signature.sort_key() for signature in signatures]
    texts += [value.type for block in walk.all_blocks(module.root) for value in block.arguments]
    used: set[str] = set()
    for text in texts:
        if (start := _MAY_NAME_RESOURCE.search(text)) is not None:
            used.update([name.strip('"') for name in _NAME.findall(text, start.end())])
    module.resources = {
        key: blob
        for key, blob in module.resources.items()
        if key[:2] != ("dialect_resources", "builtin") or key[2].strip('"') in used
    }
