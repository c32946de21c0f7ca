"""Fingerprints by which an op can be recognised in another version of a program."""

from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signature, Signatures


@final
class Interner:
    """Small numbers for keys, shared by the two programs."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def __call__(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers) + 1)


@final
class Outline:
    """The ops inside `region_op` in program order, not looking into isolated ones.

    An edit changes what the ops after it compute, `inputs`, and what becomes of the results of
    the ops before it, `outputs`. So one of the two still identifies each op that was not edited.
    """

    def __init__(self, module: Module, region_op: Operation, intern: Interner) -> None:
        self.ops: list[Operation] = []
        walk.run(self._collect(region_op))
        self._module = module
        self._intern = intern
        self._kinds: dict[Signature, int] = {}
        self.inputs = self._fingerprint_inputs(region_op)
        self.outputs = self._fingerprint_outputs()

    def _collect(self, region_op: Operation) -> walk.Task:
        for block in walk.blocks_of(region_op):
            for op in block.operations:
                self.ops.append(op)
                if op.regions and not op.signature.facts.control.isolated:
                    yield self._collect(op)

    def kind(self, op: Operation) -> int:
        if op.signature not in self._kinds:
            self._kinds[op.signature] = self._intern(kind_of(op, self._module.signatures))
        return self._kinds[op.signature]

    def _fingerprint_inputs(self, region_op: Operation) -> dict[Operation, int]:
        of_ops: dict[Operation, int] = {}
        of_values: dict[Value, int] = {}
        for op in [region_op, *self.ops]:
            operands = unordered(op, [of_values.get(each, 0) for each in op.operands])
            own = of_ops[op] = 0 if op is region_op else self._intern((self.kind(op), operands))
            arguments = [each for block in walk.blocks_of(op) for each in block.arguments]
            for index, value in enumerate(op.results + arguments):
                of_values[value] = self._intern((own, index))
        return of_ops

    def _fingerprint_outputs(self) -> dict[Operation, int]:
        of_ops: dict[Operation, int] = {}
        uses: dict[Operation, list[int]] = {}
        for op in reversed(self.ops):
            inside = [self.kind(each) for each in walk.ops_of(op)] if op.regions else []
            key = (self.kind(op), tuple(sorted(uses.get(op, []))), tuple(sorted(inside)))
            own = of_ops[op] = self._intern(key)
            for index, operand in enumerate(op.operands):
                if operand.definer is not None:
                    slot = -1 if index in op.signature.facts.operands.commutes else index
                    uses.setdefault(operand.definer, []).append(self._intern((own, slot)))
        return of_ops


def kind_of(op: Operation, signatures: Signatures) -> str:
    """The same for equal signatures, for a comparison and its mirror, and whatever is carried."""
    signature, control = op.signature, op.signature.facts.control
    if control.carries or control.construct or control.terminator or control.exits:
        return signatures.with_types(signature, (), ()).sort_key()
    return min(signature.sort_key(), (signatures.mirror(signature) or signature).sort_key())


def unordered(op: Operation, operands: list[int]) -> tuple[int, ...]:
    """`operands`, with the two that may change places in increasing order."""
    commutes = op.signature.facts.operands.commutes
    if commutes and max(commutes[0], commutes[1]) < len(operands):
        first, second = commutes[0], commutes[1]
        if operands[first] > operands[second]:
            operands[first], operands[second] = operands[second], operands[first]
    return tuple(operands)
