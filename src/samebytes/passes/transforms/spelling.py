"""A key that two functions share exactly when they are spelled alike, but for their names."""

from librt.strings import BytesWriter, write_i32_le

from samebytes.analysis.symbol_uses import Symbol
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signature, Signatures


def spelling_of(
    function: Operation, recursive_calls: dict[Operation, Symbol], signatures: Signatures
) -> tuple[object, tuple[Value, ...]]:
    """Also the values that it uses from outside, which stand for themselves."""
    blocks = walk.all_blocks(function)
    speller = _Speller(blocks)
    speller.write(signatures.without(function.signature, ["sym_name"]).number)
    speller.add_regions(function)
    for block in blocks:
        speller.write(len(block.arguments))
        speller.write(len(block.operations))
        for op in block.operations:
            signature = op.signature
            if signature.facts.symbols.calls and op in recursive_calls:
                signature = signatures.without(signature, [signature.facts.symbols.refers])
            speller.add_op(op, signature)
    types = tuple([each.type for block in blocks for each in block.arguments])
    return (speller.numbers.getvalue(), types), tuple(speller.values[speller.inside :])


@final
class _Speller:
    """`values[value.number]` is that value. The first ones are `inside` the function."""

    def __init__(self, blocks: list[Block]) -> None:
        self.numbers = BytesWriter()
        self.values: list[Value] = []
        for index, block in enumerate(blocks):
            block.number = index
            for argument in block.arguments:
                self.add_value(argument)
            for op in block.operations:
                for result in op.results:
                    self.add_value(result)
        self.inside = len(self.values)

    def add_op(self, op: Operation, signature: Signature) -> None:
        self.write(signature.number)
        self.write(len(op.operands))
        for operand in op.operands:
            number = operand.number
            if not (0 <= number < len(self.values) and self.values[number] is operand):
                self.add_value(operand)
            self.write(operand.number)
        self.write(len(op.successors))
        for successor in op.successors:
            self.write(successor.number)
        self.add_regions(op)

    def add_regions(self, op: Operation) -> None:
        self.write(len(op.regions))
        for region in op.regions:
            self.write(len(region.blocks))

    def add_value(self, value: Value) -> None:
        value.number = len(self.values)
        self.values.append(value)

    def write(self, number: int) -> None:
        write_i32_le(self.numbers, number)
