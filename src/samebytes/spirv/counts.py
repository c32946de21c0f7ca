"""Arithmetic on lengths that may be specialized."""

from dataclasses import dataclass
from functools import reduce

from samebytes.hints import final
from samebytes.ir.building import new_op
from samebytes.ir.core import Operation, Value
from samebytes.ir.integers import FUNCTIONS
from samebytes.spirv.dialect import with_literals
from samebytes.spirv.shader import Shader


@final
@dataclass(frozen=True)
class Count:
    """`default` holds unless the shader is specialized. `value` is None if it always holds."""

    default: int
    value: Value | None = None


@final
class Arithmetic:
    """Folds what it can. `operations` are the constants that it had to declare."""

    def __init__(self, shader: Shader) -> None:
        self.operations: list[Operation] = []
        self._signatures = shader.signatures
        self._made: dict[object, Value] = {
            (op.signature, *op.operands): op.results[0]
            for op in shader.block.operations
            if op.signature.facts.constant
        }

    def value(self, count: Count) -> Value:
        return count.value or self._make("spv.Constant", f"{{value = {count.default}}}", [], "i32")

    def add(self, a: Count, b: Count) -> Count:
        return b if a == Count(0) else a if b == Count(0) else self._apply("IAdd", a, b)

    def multiply(self, a: Count, b: Count) -> Count:
        return b if a == Count(1) else a if b == Count(1) else self._apply("IMul", a, b)

    def product(self, counts: list[Count]) -> Count:
        return reduce(self.multiply, counts, Count(1))

    def divide(self, a: Count, divisor: int) -> Count:
        return a if divisor == 1 else self._apply("UDiv", a, Count(divisor))

    def aligned(self, a: Count, alignment: int) -> Count:
        rounded = self.divide(self.add(a, Count(alignment - 1)), alignment)
        return self.multiply(rounded, Count(alignment))

    def greatest(self, counts: list[Count]) -> Count:
        greatest = Count(max([each.default for each in counts if each.value is None], default=0))
        for count in dict.fromkeys([each for each in counts if each.value is not None]):
            if greatest == Count(0):
                greatest = count
                continue
            pair = [self._unsigned(greatest), self._unsigned(count)]
            is_greater = self._specialized("UGreaterThan", pair, "i1")
            chosen = self._specialized("Select", [is_greater, *pair], "i32")
            greatest = Count(max(greatest.default, count.default), chosen)
        return greatest

    def _unsigned(self, count: Count) -> Value:
        value = self.value(count)
        return value if value.type == "i32" else self.value(self._apply("IAdd", count, Count(0)))

    def _apply(self, name: str, a: Count, b: Count) -> Count:
        default = FUNCTIONS[f"spv.{name}"](a.default, b.default)
        if a.value is None and b.value is None:
            return Count(default)
        operands = [self._unsigned(each) if name == "UDiv" else self.value(each) for each in (a, b)]
        return Count(default, self._specialized(name, operands, "i32"))

    def _specialized(self, name: str, operands: list[Value], type: str) -> Value:
        return self._make("spv.SpecConstantOp", with_literals([f'"{name}"']), operands, type)

    def _make(self, name: str, properties: str, operands: list[Value], type: str) -> Value:
        op = new_op(self._signatures, name, properties, operands, (type,))
        key = (op.signature, *operands)
        if key not in self._made:
            self.operations.append(op)
            self._made[key] = op.results[0]
        return self._made[key]
