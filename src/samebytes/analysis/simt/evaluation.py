"""Evaluating index arithmetic for all the threads of a workgroup at once."""

from itertools import product

from samebytes.analysis.simt.kernels import Kernel
from samebytes.hints import Final, TypeAlias, final
from samebytes.ir import attributes
from samebytes.ir.affine import parse_map
from samebytes.ir.attributes import constant_of
from samebytes.ir.core import Operation, Value
from samebytes.ir.integers import FUNCTIONS, LIMIT, comparison

PerThread: TypeAlias = list[int]

_MOST_THREADS: Final = 4096
_BUDGET: Final = 4_000_000
_AFFINE_COST: Final = 40

_CASTS: Final = "index_cast index_castui extsi extui trunci casts castu Bitcast CopyObject".split()
_ON_BOOLEANS: Final = ("andi", "ori", "xori", "LogicalAnd", "LogicalOr")
_OPS: Final = ("arith.", "index.", "affine.apply", "gpu.thread_id", "gpu.block_dim")
_TYPES: Final = ("index", "i32", "si32", "i64", "i1")
_SPV_OPS: Final = ("spv.Bitcast", "spv.Constant", "spv.CopyObject", "spv.Select")
_SPV_TYPES: Final = ("i32", "si32", "i1")


@final
class Evaluator:
    """Where the block size is unknown, there is one thread, which does not know its id."""

    def __init__(self, kernel: Kernel) -> None:
        sizes = kernel.block_size or []
        if not sizes or min(sizes) < 1 or sizes[0] * sizes[1] * sizes[2] > _MOST_THREADS:
            sizes = []
        threads = list(product(*[range(size) for size in sizes]))
        self.count = len(threads)
        self.budget = _BUDGET
        self._ids = [[thread[axis] for thread in threads] for axis in range(len(sizes))]
        self._linear_ids = [t[0] + sizes[0] * (t[1] + sizes[1] * t[2]) for t in threads if t]
        self._sizes = [[size] * self.count for size in sizes]
        self._bound: dict[Value, PerThread | None] = {}
        self._bound.update(zip(kernel.thread_ids(), self._ids, strict=False))
        self._bound.update(zip(kernel.block_sizes(), self._sizes, strict=False))
        self._known = dict(self._bound)

    def bind(self, bindings: dict[Value, PerThread | None]) -> None:
        self._bound.update(bindings)
        self._known = dict(self._bound)
        self.budget -= len(self._bound) + self.count

    def evaluate(self, value: Value) -> PerThread | None:
        """None unless it is known for every thread."""
        pending, begun = [value], set()
        while pending:
            top = pending.pop()
            if top in self._known:
                continue
            op = top.definer
            if op is None or op.regions or self.budget <= 0 or not _is_arithmetic(op):
                self._known[top] = None
            elif top not in begun:
                begun.add(top)
                pending += [top, *op.operands]
            else:
                inputs = [self._known.get(each) for each in op.operands]
                known = [each for each in inputs if each is not None]
                self._known[top] = self._checked(op, known) if len(known) == len(inputs) else None
        return self._known[value]

    def evaluate_all(self, values: list[Value]) -> list[PerThread] | None:
        known = [numbers for each in values if (numbers := self.evaluate(each)) is not None]
        return known if len(known) == len(values) else None

    def apply_map(self, text: str | None, operands: list[Value]) -> list[PerThread] | None:
        """The results of an affine map."""
        inputs = [numbers for each in operands if (numbers := self.evaluate(each)) is not None]
        self.budget -= _AFFINE_COST * self.count
        try:
            affine = parse_map(text or "")
            rows = [affine.evaluate([each[n] for each in inputs]) for n in range(self.count)]
        except (ValueError, IndexError):
            return None
        return [[row[index] for row in rows] for index in range(len(affine.results))]

    def _checked(self, op: Operation, inputs: list[PerThread]) -> PerThread | None:
        self.budget -= self.count
        try:
            numbers = self._compute(op, inputs)
        except (ZeroDivisionError, attributes.SpellingError):
            return None
        limit = 2 if op.results[0].type == "i1" else LIMIT
        return numbers if numbers and min(numbers) >= 0 and max(numbers) < limit else None

    def _compute(self, op: Operation, inputs: list[PerThread]) -> PerThread | None:
        signature = op.signature
        name = signature.name.partition(".")[2]
        if signature.facts.constant:
            constant = constant_of(op.results[0])
            return None if constant is None else [constant] * self.count
        if name in ("thread_id", "block_dim"):
            if signature.attribute("dimension") == "linear":  # SPIR-V's LocalInvocationIndex.
                return self._linear_ids
            table = self._ids if name == "thread_id" else self._sizes
            return table[attributes.axis(signature)] if table else None
        if name == "apply":
            results = self.apply_map(signature.attribute("map"), op.operands)
            return results[0] if results else None
        if name in ("select", "Select") and len(inputs) == 3:
            return [b if a else c for a, b, c in zip(inputs[0], inputs[1], inputs[2], strict=True)]
        is_wide = all(each in _TYPES and each != "i1" for each in signature.operand_types)
        if len(inputs) != 2:
            is_cast = name in _CASTS and len(inputs) == 1 and op.results[0].type != "i1"
            return inputs[0] if is_cast and is_wide else None
        if name in ("cmpi", "cmp") and is_wide:
            compare = comparison(attributes.predicate(signature))
            return [int(each) for each in map(compare, inputs[0], inputs[1])]
        if signature.name in FUNCTIONS and (is_wide or name in _ON_BOOLEANS):
            return [int(each) for each in map(FUNCTIONS[signature.name], inputs[0], inputs[1])]
        return None


def _is_arithmetic(op: Operation) -> bool:
    name, type = op.signature.name, op.results[0].type if len(op.results) == 1 else ""
    if name.startswith(_OPS):
        return type in _TYPES
    return (name in FUNCTIONS or name in _SPV_OPS) and type in _SPV_TYPES
