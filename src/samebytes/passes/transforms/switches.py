"""One order for the cases of a switch."""

from contextlib import suppress

from samebytes.ir import walk
from samebytes.ir.attributes import SpellingError, integer, integers, set_integers
from samebytes.ir.building import retype
from samebytes.ir.control.cfg import forwarded_operands, set_forwarded_counts
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures


def sort_cases(switch: Operation, signatures: Signatures) -> None:
    """By their values. A switch that we cannot read stays as it is."""
    key = switch.signature.facts.control.cases
    with suppress(SpellingError):
        values = integers(switch.signature, key)
        if switch.signature.facts.control.construct:
            order = _sort_chains(switch, values, signatures)
        elif not switch.signature.is_neutral():
            return
        elif len(switch.regions) == len(values) + 1:  # The default comes first.
            order = _ascending(values)
            switch.regions = (switch.regions[0], *[switch.regions[each + 1] for each in order])
        elif len(forwarded_operands(switch)) == len(values) + 1:
            order = _ascending(values)
            _sort_successors(switch, [0, *[each + 1 for each in order]], signatures)
        else:
            return
        set_integers(switch, key, [values[each] for each in order], signatures)


def _ascending(values: list[int]) -> list[int]:
    return sorted(range(len(values)), key=values.__getitem__)


def _sort_successors(switch: Operation, order: list[int], signatures: Signatures) -> None:
    spans = forwarded_operands(switch)
    forwarded = [switch.operands[index] for each in order for index in spans[each]]
    switch.operands[spans[0].start :] = forwarded
    switch.successors = tuple([switch.successors[each] for each in order])
    set_forwarded_counts(switch, [len(spans[each]) for each in order], signatures)
    retype(switch, signatures)


def _sort_chains(switch: Operation, values: list[int], signatures: Signatures) -> list[int]:
    """Regions that fall through move together, by their least value. The default alone is last.
    Return the order of the values, which SPIR-V wants to follow that of the regions."""
    targets, default = integers(switch.signature, "targets"), integer(switch.signature, "default")
    blocks, chains = walk.blocks_of(switch), list[int]()
    for index in range(len(blocks)):
        is_entered = index and _falls_through(blocks[index - 1].operations, switch.signature.name)
        chains.append(chains[-1] if is_entered else index)
    least: dict[int, int] = {}
    for _, target in sorted(zip(values, targets, strict=True)):
        least.setdefault(chains[target], len(least))
    keys = [least.get(chain, len(least)) for chain in chains]
    order = _ascending(keys)
    places = {old: new for new, old in enumerate(order)}

    start, forwarded = 1, list[list[Value]]()
    for block in blocks:
        forwarded.append(switch.operands[start : start + len(block.arguments)])
        start += len(block.arguments)
    switch.operands[1:] = [value for each in order for value in forwarded[each]]
    switch.regions = tuple([switch.regions[each] for each in order])
    retype(switch, signatures)
    cases = sorted([(places[targets[n]], values[n], n) for n in range(len(values))])
    set_integers(switch, "targets", [target for target, _, _ in cases], signatures)
    switch.signature = signatures.with_attribute(switch.signature, "default", str(places[default]))
    return [index for _, _, index in cases]


def _falls_through(ops: list[Operation], switch: str) -> bool:
    """A switch inside has exits of its own."""
    pending = list(ops)
    for op in pending:  # Grows as it is read.
        if [switch, "next"] in op.signature.facts.control.exits:
            return True
        if op.regions and not op.signature.facts.control.cases:
            pending += walk.ops_of(op)
    return False
