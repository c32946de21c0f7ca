"""The effects of ops with regions."""

from samebytes.hints import final, i64
from samebytes.ir.control.cfg import FlowGraph
from samebytes.ir.core import Operation, Region
from samebytes.ir.facts import GUARDS, ORDERED, PINNED, RIGID, TRAPS, WRITES
from samebytes.ir.walk import Unit, all_ops, ops_of


@final
class Effects:
    """An op has its own effects and those of everything inside it."""

    def __init__(self, unit: Unit) -> None:
        self._of_region_ops: dict[Operation, int] = {}
        self.add(unit)

    def add(self, unit: Unit) -> None:
        for op in unit.nested:
            self._of_region_ops[op] = op.signature.effects
        required = _required_loops(unit)
        for region_op in reversed(unit.region_ops):
            effects = region_op.signature.effects
            if region_op in required:
                effects |= GUARDS
            for region in region_op.regions:
                effects |= self._of_region(region)
            self._of_region_ops[region_op] = effects

    def of(self, op: Operation) -> i64:
        if op.regions:
            return self._of_region_ops[op]
        return op.signature.effects

    def _of_region(self, region: Region) -> i64:
        effects: i64 = 0
        if len(region.blocks) > 1:
            effects = GUARDS if FlowGraph(region).has_cycle() else ORDERED
        for block in region.blocks:
            for op in block.operations:
                effects |= self.of(op)
        return effects


def _required_loops(unit: Unit) -> set[Operation]:
    """An op that we do not know may be valid only with loops inside, as `acc.loop` is."""
    inside: set[Operation] = set()
    required: set[Operation] = set()
    for holder in unit.region_ops:  # Outer ones come first.
        signature, is_inside = holder.signature, holder in inside
        if is_inside and signature.facts.control.iterates:
            required.add(holder)
        if is_inside or not (signature.facts.known or signature.attribute("sym_name")):
            inside.update([op for op in ops_of(holder) if op.regions])
    return required


def effects_of_calling(function: Operation) -> int:
    """Those of its ops, but for what only leads from one place in it to another, or back out."""
    effects, own_ops = 0, set(ops_of(function))
    for op in [function, *all_ops(function)]:
        facts, own = op.signature.facts, op.signature.effects
        if any(len(each.blocks) > 1 and FlowGraph(each).has_cycle() for each in op.regions):
            effects |= GUARDS
        if op is function or facts.symbols.returns or facts.control.exits:
            continue
        if facts.control.terminator and not op.successors and not own & WRITES:
            is_unreachable = bool(own & GUARDS) or op in own_ops
            effects |= TRAPS if is_unreachable else own
        elif not facts.control.construct or facts.control.regions == "loop":
            effects |= own
    return effects & ~RIGID


def hands_over(op: Operation) -> bool:
    """Whether `op` passes control or values on, and so matters as long as its block does."""
    facts = op.signature.facts
    return facts.control.terminator or facts.control.yields or bool(op.successors)


def is_pinned(op: Operation) -> bool:
    """By its own effects, not counting those inside it."""
    return bool(op.signature.effects & PINNED) or hands_over(op)
