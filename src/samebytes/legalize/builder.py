"""What a rule builds with."""

from collections.abc import Sequence
from typing import final

from samebytes.ir import syntax, walk
from samebytes.ir.building import new_op
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.legalize.replacements import Replacements
from samebytes.legalize.target import DeclinedError, Target


@final
class Splice:
    """Ops of the input that a rule has taken in. They are converted once that rule has won."""

    def __init__(self, ops: list[Operation], arguments: list[Value], values: list[Value]) -> None:
        self.ops = ops
        self.arguments = arguments
        self.values = values


@final
class Workshop:
    """What all the builders of one conversion share. A splice has an op to hold its place."""

    def __init__(self, target: Target, replacements: Replacements) -> None:
        self.target = target
        self.replacements = replacements
        self.signatures = replacements.signatures
        self.splices: dict[Operation, Splice] = {}
        self.built_blocks: set[Block] = set()
        self._successors: dict[Block, Block] = {}
        self._takers: dict[Region, object] = {}

    def claim(self, region: Region, taker: object) -> None:
        """A rule may take in a region twice, to unroll it, only if one copy can be finished before
        the next begins."""
        if self._takers.get(region) is taker:
            ops = [op for block in region.blocks for op in block.operations]
            blocks = region.blocks + [block for op in ops for block in walk.all_blocks(op)]
            if any(each in self.built_blocks or each.successors() for each in blocks):
                raise DeclinedError("it cannot copy a region that branches, or that a rule built")
        self._takers[region] = taker

    def take_in(
        self, block: Block, ops: list[Operation], values: list[Value], out: list[Operation]
    ) -> None:
        """Put `ops`, which are of `block`, in `out`, with `values` for its arguments."""
        if block in self.built_blocks:
            for argument, value in zip(block.arguments, values, strict=True):
                self.replacements.replace(argument, value)
            out += ops
        else:
            out.append(region_op := new_op(self.signatures, "splice", "", []))
            self.splices[region_op] = Splice(ops, block.arguments, values)

    def new_block(self, types: Sequence[str]) -> Block:
        block = Block()
        block.arguments = [Value(type) for type in types]
        self.built_blocks.add(block)
        return block

    def successor(self, block: Block) -> Block:
        while block in self._successors:
            block = self._successors[block]
        return block

    def new_region(self, region: Region, converts: bool) -> Region:
        blocks: list[Block] = []
        for old in region.blocks:
            types = [argument.type for argument in old.arguments]
            is_converted = converts and not blocks
            block = self.new_block(
                [self.target.convert(t) for t in types] if is_converted else types
            )
            for argument, new in zip(old.arguments, block.arguments, strict=True):
                new.location = argument.location
            self._successors[old] = block
            self.take_in(old, old.operations, block.arguments, block.operations)
            blocks.append(block)
        return Region(blocks)


@final
class Builder:
    """Appends ops to one list. Until the engine accepts them, they are nowhere else."""

    def __init__(
        self, workshop: Workshop, root: Operation, ops: list[Operation], built: list[Operation]
    ) -> None:
        self._workshop = workshop
        self._root = root
        self._ops = ops
        self._built = built

    def convert(self, type: str) -> str:
        return self._workshop.target.convert(type)

    def converted(self, value: Value) -> Value:
        """What stands for one that an op inside the rule's op uses from outside."""
        replacements = self._workshop.replacements
        return replacements.fit(value, self.convert(value.type), self._root, self._ops)

    def result_types(self) -> list[str]:
        """Those of the op that the rule was given, converted."""
        return [self.convert(type) for type in self._root.signature.result_types]

    def op(
        self,
        name: str,
        operands: Sequence[Value] = (),
        types: Sequence[str] = (),
        properties: str = "",
        attributes: str = "",
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
    ) -> list[Value]:
        """The results. `properties` and `attributes` are dictionaries, as MLIR spells them."""
        op = new_op(self._workshop.signatures, name, properties, list(operands), types, attributes)
        op.position, op.location = self._root.position, self._root.location
        if regions or successors:
            op.regions, op.successors = tuple(regions), tuple(successors)
        self._ops.append(op)
        self._built.append(op)
        return op.results

    def value(
        self, name: str, operands: Sequence[Value], type: str = "", properties: str = ""
    ) -> Value:
        """The one result of an op. By default it has the type of the first operand."""
        return self.op(name, operands, (type or operands[0].type,), properties)[0]

    def region(self, types: Sequence[str] = ()) -> "tuple[Region, Builder, list[Value]]":
        """A new region of one block, a builder for its ops, and its arguments."""
        block = self._workshop.new_block(types)
        inner = Builder(self._workshop, self._root, block.operations, self._built)
        return Region([block]), inner, list(block.arguments)

    def converted_region(self, region: Region) -> Region:
        """`region` with all that is in it, and with its arguments converted."""
        self._workshop.claim(region, self._built)
        return self._workshop.new_region(region, converts=True)

    def converted_signature(self, function_type: str) -> str:
        """Such as `(i32) -> f32`."""
        inputs = [self.convert(each) for each in syntax.split_list(function_type)]
        results = [self.convert(each) for each in syntax.function_results(function_type)]
        is_bare = len(results) == 1 and not results[0].startswith("(")
        return f"({', '.join(inputs)}) -> " + (results[0] if is_bare else f"({', '.join(results)})")

    def inline(self, region: Region, arguments: Sequence[Value]) -> list[Value]:
        """Put the ops of `region` here, all but its terminator, and return that one's operands."""
        if len(region.blocks) != 1 or not region.blocks[0].operations:
            raise DeclinedError("it needs a region of one block")
        block, workshop = region.blocks[0], self._workshop
        if len(arguments) != len(block.arguments):
            raise DeclinedError(f"it needs a region with {len(arguments)} arguments")
        workshop.claim(region, self._built)
        workshop.take_in(block, block.operations[:-1], list(arguments), self._ops)
        return [
            workshop.replacements.cast(each, self.convert(each.type), self._root, self._ops)
            for each in block.operations[-1].operands
        ]
