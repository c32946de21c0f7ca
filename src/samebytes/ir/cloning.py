"""Copies of ops, with all that they hold."""

from samebytes.ir.core import Block, Module, Operation, Region, Value


def clone(ops: list[Operation], substitutes: dict[Value, Value]) -> list[Operation]:
    """A value from outside `ops` is replaced by its substitute, and stays if it has none."""
    values, blocks = dict(substitutes), dict[Block, Block]()
    top: list[Operation] = []
    pending = [(ops, top)]
    for originals, copies in pending:  # Grows as it is read.
        for op in originals:
            copies.append(copy := Operation(op.signature, [], op.position))
            copy.location = op.location
            for result, copied in zip(op.results, copy.results, strict=True):
                values[result], copied.location = copied, result.location
            for region in op.regions:
                for block in region.blocks:
                    blocks[block] = _empty_copy(block, values)
                    pending.append((block.operations, blocks[block].operations))
                copy.regions += (Region([blocks[block] for block in region.blocks]),)
    for originals, copies in pending:  # Only now, since a use may come before its definition.
        for op, copy in zip(originals, copies, strict=True):
            copy.operands = [values.get(each, each) for each in op.operands]
            copy.successors = tuple([blocks.get(each, each) for each in op.successors])
    return top


def clone_module(module: Module) -> Module:
    copy = Module(clone([module.root], {})[0], module.signatures, module.source)
    copy.resources, copy.aliases = dict(module.resources), dict(module.aliases)
    copy.debug_attributes = list(module.debug_attributes)
    copy.is_stripped = module.is_stripped
    return copy


def _empty_copy(block: Block, values: dict[Value, Value]) -> Block:
    copy = Block()
    for argument in block.arguments:
        values[argument] = Value(argument.type)
        values[argument].location = argument.location
        copy.arguments.append(values[argument])
    return copy
