"""Deleting what nothing observable depends on, by mark and sweep, so dead cycles go too."""

import re
from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.core import Module, Operation, Region, Value
from samebytes.ir.facts import ESSENTIAL
from samebytes.ir.flow import forwarded_operands, operand_segments, reverse_post_order
from samebytes.ir.signature import Signatures
from samebytes.ir.walk import Unit
from samebytes.passes.effects import Effects, hands_over

_DEAD: Final = 0
_LIVE: Final = 1


def remove_dead_code(unit: Unit, signatures: Signatures, simplify_blocks: bool) -> int:
    """Return how many ops were dead.

    With `simplify_blocks`, regions whose layout is free also lose their unreachable blocks and
    unused block arguments, and have their blocks put in reverse post-order.
    """
    free_regions = _free_regions(unit) if simplify_blocks else []
    for region in free_regions:
        if not any(
            op.signature.facts.names_block for each in region.blocks for op in each.operations
        ):
            region.blocks = reverse_post_order(region)
    marker = _Marker(unit)
    for region in free_regions:
        marker.doubt_arguments(region)
    marker.mark()

    removed = 0
    for block in unit.blocks:
        live = [op for op in block.operations if op.number == _LIVE]
        removed += len(block.operations) - len(live)
        block.operations = live
    for region in free_regions:
        _remove_dead_arguments(region, signatures)
    return removed


def _free_regions(unit: Unit) -> list[Region]:
    holders = [holder for holder in unit.holders if holder.signature.facts.free_layout]
    return [region for holder in holders for region in holder.regions if len(region.blocks) > 1]


@final
class _Marker:
    """Leaves `_LIVE` or `_DEAD` in the `number` of every op and block argument."""

    def __init__(self, unit: Unit) -> None:
        self.root = unit.root
        self.effects = Effects(unit)
        self.incoming: dict[Value, list[Value]] = {}
        self.own_operands: dict[Operation, list[Value]] = {}
        self.unexplored: list[Operation] = []
        for block in unit.blocks:
            for argument in block.arguments:
                argument.number = _LIVE
            for op in block.operations:
                op.number = _DEAD

    def doubt_arguments(self, region: Region) -> None:
        """Let an argument be live only if it is used, wherever we know what each edge passes."""
        branches = [block.operations[-1] for block in region.blocks]
        edges = [forwarded_operands(branch) for branch in branches]
        fixed = {
            successor
            for branch, known in zip(branches, edges, strict=True)
            for successor in branch.successors
            if not known
        }
        for branch, known in zip(branches, edges, strict=True):
            passed: set[int] = set()
            for successor, operands in zip(branch.successors, known, strict=False):
                if successor not in fixed:
                    passed.update(operands)
                    for argument, index in zip(successor.arguments, operands, strict=True):
                        argument.number = _DEAD
                        self.incoming.setdefault(argument, []).append(branch.operands[index])
            own = [value for index, value in enumerate(branch.operands) if index not in passed]
            self.own_operands[branch] = own

    def mark(self) -> None:
        self.mark_essential_inside(self.root)
        while self.unexplored:
            op = self.unexplored.pop()
            for operand in self.own_operands.get(op, op.operands) if op.successors else op.operands:
                if operand.definer is not None:
                    self.mark_op(operand.definer)
                elif operand.number == _DEAD:
                    self.mark_argument(operand)
            if op.regions and not op.signature.is_unit:
                self.mark_essential_inside(op)

    def mark_op(self, op: Operation) -> None:
        if op.number == _DEAD:
            op.number = _LIVE
            self.unexplored.append(op)

    def mark_argument(self, argument: Value) -> None:
        pending = [argument]
        while pending:
            value = pending.pop()
            if value.definer is not None:
                self.mark_op(value.definer)
            elif value.number == _DEAD:
                value.number = _LIVE
                pending += self.incoming[value]

    def mark_essential_inside(self, holder: Operation) -> None:
        for block in walk.blocks_of(holder):
            for op in block.operations:
                if self.effects.of(op) & ESSENTIAL or hands_over(op):
                    self.mark_op(op)


def _remove_dead_arguments(region: Region, signatures: Signatures) -> None:
    for block in region.blocks:
        if block.successors():
            _remove_dead_operands(block.operations[-1], signatures)
    for block in region.blocks:
        block.arguments = [argument for argument in block.arguments if argument.number == _LIVE]


def _remove_dead_operands(branch: Operation, signatures: Signatures) -> None:
    sizes = operand_segments(branch)
    dead: set[int] = set()
    for edge, operands in enumerate(forwarded_operands(branch)):
        for argument, index in zip(branch.successors[edge].arguments, operands, strict=True):
            if argument.number == _DEAD:
                dead.add(index)
                sizes[branch.signature.facts.forwards[edge]] -= 1
    if dead:
        branch.operands = [each for index, each in enumerate(branch.operands) if index not in dead]
        types = tuple(operand.type for operand in branch.operands)
        branch.signature = signatures.with_operand_types(branch.signature, types)
        if len(sizes) > 1:
            text = f"array<i32: {', '.join([str(size) for size in sizes])}>"
            branch.signature = signatures.with_attribute(
                branch.signature, "operandSegmentSizes", text
            )


def remove_dead_resources(module: Module) -> None:
    """MLIR prints only the blobs that something refers to, so no other may count in a hash."""
    if not module.resources:
        return
    ops = [op for block in walk.all_blocks(module.root) for op in block.operations]
    signatures = dict.fromkeys([op.signature for op in [module.root, *ops]])
    used = {
        name.strip('"')
        for signature in signatures
        for name in re.findall(r'dense_resource<("[^"]*"|[^>]*)>', signature.sort_key())
    }
    module.resources = {
        key: blob
        for key, blob in module.resources.items()
        if key[:2] != ("dialect_resources", "builtin") or key[2].strip('"') in used
    }
