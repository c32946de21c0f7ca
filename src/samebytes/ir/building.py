"""Making ops, for those who have their operands and not yet their signatures."""

from collections.abc import Sequence

from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.ir.signature import Signatures, Types


def new_op(
    signatures: Signatures,
    name: str,
    properties: str,
    operands: list[Value],
    result_types: Sequence[str] = (),
    attributes: str = "",
    position: int = 0,
) -> Operation:
    operand_types = tuple([operand.type for operand in operands])
    signature = signatures.get(name, properties, attributes, operand_types, tuple(result_types))
    return Operation(signature, operands, position)


def retype(op: Operation, signatures: Signatures) -> None:
    """Make the signature of `op` agree with its operands and results."""
    old = op.signature
    if have_types(op.operands, old.operand_types) and have_types(op.results, old.result_types):
        return
    operands = tuple([operand.type for operand in op.operands])
    results = tuple([result.type for result in op.results])
    op.signature = signatures.with_types(old, operands, results)


def have_types(values: list[Value], types: Types) -> bool:
    if len(values) != len(types):
        return False
    return all(values[index].type == types[index] for index in range(len(types)))


def replace_uses(ops: list[Operation], replacements: dict[Value, Value]) -> bool:
    """A replacement may have one itself. Return whether there was a use."""
    is_used = False
    for op in ops if replacements else []:
        operands = op.operands
        for index, operand in enumerate(operands):
            if operand in replacements:
                operands[index], is_used = last_of(operand, replacements), True
    return is_used


def last_of(value: Value, links: dict[Value, Value]) -> Value:
    """Follow the links, and shorten them."""
    last = value
    while last in links:
        last = links[last]
    while value is not last:
        following = links[value]
        links[value], value = last, following
    return last


def insert_before(blocks: list[Block], preludes: dict[Operation, list[Operation]]) -> None:
    """Those that find their op here leave `preludes`."""
    for block in blocks if preludes else []:
        ops = block.operations
        block.operations = [each for op in ops for each in [*preludes.pop(op, []), op]]


def holding(region_op: Operation, ops: list[Operation]) -> Operation:
    """`region_op`, with one region of one block, whose list is `ops` itself."""
    region_op.regions = (Region([block := Block()]),)
    block.operations = ops
    return region_op
