"""What stands for each value so far, and casts where that has another type."""

from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.building import new_op
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures

CAST: Final = "builtin.unrealized_conversion_cast"


@final
class Replacements:
    """`casts` are those made here. One that was in the input is an op like any other."""

    def __init__(self, signatures: Signatures) -> None:
        self.signatures = signatures
        self.casts: set[Operation] = set()
        self._new: dict[Value, Value] = {}

    def replace(self, old: Value, new: Value) -> None:
        if old is not new:
            self._new[old] = new

    def find(self, value: Value) -> Value:
        while (new := self._new.get(value)) is not None:
            value = new
        return value

    def fit(self, value: Value, type: str, user: Operation, out: list[Operation]) -> Value:
        """What stands for `value`, as a `type`. A cast goes to the end of `out`."""
        value = self.find(value)
        while value.type != type and value.definer is not None and value.definer in self.casts:
            value = self.find(value.definer.operands[0])
        return value if value.type == type else self.cast(value, type, user, out)

    def cast(self, value: Value, type: str, user: Operation, out: list[Operation]) -> Value:
        out.append(cast := new_op(self.signatures, CAST, "", [value], (type,), "", user.position))
        cast.location = user.location
        self.casts.add(cast)
        return cast.results[0]

    def settle(self, op: Operation, out: list[Operation]) -> None:
        """Append `op`, with the operands that now stand for its own. A cast is made afresh, if it
        still has something to do."""
        if op in self.casts:
            source, result = op.operands[0], op.results[0]
            if source in self._new or source.type == result.type:
                self.replace(result, self.fit(source, result.type, op, out))
            else:
                out.append(op)
            return
        for index, operand in enumerate(op.operands):
            if operand in self._new:
                op.operands[index] = self.fit(operand, op.signature.operand_types[index], op, out)
        out.append(op)

    def finish(self, root: Operation) -> list[Operation]:
        """Settle the uses that came before their definitions. Return the casts still needed."""
        blocks = walk.all_blocks(root)
        for _ in range(2 if self.casts else 1):  # The first time may settle a cast after its use.
            for block in blocks:
                ops, block.operations = block.operations, []
                for op in ops:
                    self.settle(op, block.operations)
        if not self.casts:
            return []
        ops = [op for block in blocks for op in block.operations]
        needed = [v.definer for op in ops if op not in self.casts for v in op.operands]
        needed = [each for each in needed if each in self.casts]
        for cast in needed:  # Grows as it is read.
            if cast is not None and cast.operands[0].definer in self.casts:
                needed.append(cast.operands[0].definer)
        unused = self.casts.difference(needed)
        for block in blocks:
            block.operations = [op for op in block.operations if op not in unused]
        return [op for op in ops if op in self.casts and op not in unused]
