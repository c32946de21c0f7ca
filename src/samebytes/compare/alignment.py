"""Spelling the new program like the old one wherever the spelling carries no meaning.

The normal form orders and names ops by their ranks, which one inserted op can shift throughout.
"""

from samebytes.analysis.effects import Effects, hands_over
from samebytes.compare.carried import order_inputs_like_old
from samebytes.compare.matching import Matching
from samebytes.ir import walk
from samebytes.ir.core import Block, Module, Operation
from samebytes.ir.facts import PINNED
from samebytes.mlir.writer import Names


def align(old: Module, old_names: Names, new: Module, reorders: bool) -> Names:
    """Reorder `new` if asked to, and return the names to print it with."""
    if not reorders:
        return _name_like_old(new, Matching(old, new), old_names)
    order_inputs_like_old(old, new)
    matching = Matching(old, new)
    positions = {
        op: position
        for block in walk.all_blocks(old.root)
        for position, op in enumerate(block.operations)
    }
    needs: dict[Operation, list[Operation]] = {}
    walk.run(_note_needs(new.root, {}, {}, needs))
    for unit in walk.units(new.root):
        effects = Effects(unit)
        for block in unit.blocks:
            _order_like_old(block, matching, positions, effects, needs)
            for op in block.operations:
                _orient_like_old(op, matching, new)
    return _name_like_old(new, matching, old_names)


def _note_needs(
    region_op: Operation,
    homes: dict[Operation, Block],
    current: dict[Block, Operation],
    needs: dict[Operation, list[Operation]],
) -> walk.Task:
    """For each op, those of its block that it or anything inside it uses. `current` has the op that
    we are at, in each block that we are in."""
    for block in walk.blocks_of(region_op):
        homes.update(dict.fromkeys(block.operations, block))
        for op in block.operations:
            current[block] = op
            for definer in [each.definer for each in op.operands]:
                if definer is not None and definer in homes and homes[definer] in current:
                    needs.setdefault(current[homes[definer]], []).append(definer)
            if op.regions:
                yield _note_needs(op, homes, current, needs)
        current.pop(block, None)


def _order_like_old(
    block: Block,
    matching: Matching,
    positions: dict[Operation, int],
    effects: Effects,
    needs: dict[Operation, list[Operation]],
) -> None:
    """Between two pinned ops, the order of the others means nothing. Each takes the position of
    its partner, unless a user of its results comes sooner."""
    keys: dict[Operation, tuple[int, int]] = {}
    needed_by: dict[Operation, int] = {}
    last = len(positions)
    run = 0
    for op in reversed(block.operations):
        if effects.of(op) & PINNED or hands_over(op):
            keys[op] = (run - 1, 0)
            run -= 2
            continue
        partner = matching.ops.get(op)
        position = min(last if partner is None else positions[partner], needed_by.get(op, last))
        keys[op] = (run, position)
        for definer in needs.get(op, []):
            needed_by[definer] = min(position, needed_by.get(definer, last))
    block.operations.sort(key=keys.__getitem__)


def _orient_like_old(op: Operation, matching: Matching, new: Module) -> None:
    partner = matching.ops.get(op)
    if (
        partner is None
        or not op.signature.facts.operands.commutes
        or len(partner.operands) != len(op.operands)
    ):
        return
    first, second = op.signature.facts.operands.commutes
    if max(first, second) >= len(op.operands):
        return
    left, right = (matching.values.get(op.operands[each]) for each in (first, second))
    old_left, old_right = partner.operands[first], partner.operands[second]
    crossed = [left is old_right, right is old_left].count(True)
    straight = [left is old_left, right is old_right].count(True)
    if crossed > straight and (mirror := new.signatures.mirror(op.signature)) is not None:
        op.signature = mirror
        op.operands[first], op.operands[second] = op.operands[second], op.operands[first]


def _name_like_old(new: Module, matching: Matching, old_names: Names) -> Names:
    """What has no partner is called `%new3` or `%newarg0`, which no old value is."""
    names = Names(new.root)
    names.by_number = [b"%new" + name[1:] for name in names.by_number]
    for value, partner in matching.values.items():
        names.by_number[value.number] = old_names.by_number[partner.number]
    return names
