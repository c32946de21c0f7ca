"""The shapes of Workgroup variables, and arithmetic on lengths that may be specialized."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Final, final

from samebytes.ir.building import new_op
from samebytes.ir.core import Operation, Value
from samebytes.memory.problem import aligned
from samebytes.passes.shared_memory.kernels import integer
from samebytes.passes.shared_memory.shaders.shader import Shader
from samebytes.spirv.dialect import items_of, type_parts, with_literals

_LIMIT: Final = 1 << 31  # Below this, signed and unsigned operations agree.
_MOST_TYPES: Final = 500
_FUNCTIONS: Final[dict[str, Callable[[int, int], int]]] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv SDiv": operator.floordiv,
    "UMod SMod SRem": operator.mod,
    "ShiftLeftLogical": lambda a, b: a << min(b, 32),
    "ShiftRightLogical ShiftRightArithmetic": operator.rshift,
    "BitwiseAnd LogicalAnd": operator.and_,
    "BitwiseOr LogicalOr": operator.or_,
    "IEqual LogicalEqual": operator.eq,
    "INotEqual LogicalNotEqual": operator.ne,
    "ULessThan SLessThan": operator.lt,
    "ULessThanEqual SLessThanEqual": operator.le,
    "UGreaterThan SGreaterThan": operator.gt,
    "UGreaterThanEqual SGreaterThanEqual": operator.ge,
}
_OPERATIONS: Final = {name: each for names, each in _FUNCTIONS.items() for name in names.split()}


@final
@dataclass(frozen=True)
class Count:
    """`default` holds unless the shader is specialized. `value` is None if it always holds."""

    default: int
    value: Value | None = None


@final
@dataclass(frozen=True)
class Shape:
    """An array of `element`, which is no array, with these lengths from the outermost in."""

    element: str
    element_size: int
    lengths: list[Count]

    def size(self) -> int:
        return self.element_size * prod([each.default for each in self.lengths])


@final
class Shapes:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._defaults: dict[Value, int] = {}
        self._budget = 0
        for op in shader.block.operations:
            default = self._evaluate(op) if op.signature.facts.constant else None
            if default is not None and 0 <= default < _LIMIT:
                self._defaults[op.results[0]] = int(default)

    def of(self, variable: Operation) -> Shape | None:
        """None if we cannot tell its size."""
        self._budget = _MOST_TYPES
        try:
            pointer, _, pointee = self._parts(variable.results[0].type)
            lengths = []
            while (parts := self._parts(pointee))[0] == "Array":
                pointee = parts[1]
                lengths.append(self._length(parts[2]))
            shape = Shape(pointee, self._layout(pointee)[0], lengths)
        except (LookupError, ValueError):
            return None
        return shape if pointer == "Pointer" and 0 < shape.size() < _LIMIT else None

    def _parts(self, type: str) -> list[str]:
        self._budget -= 1
        if self._budget < 0:
            raise ValueError
        return [each for each in type_parts(self._shader.spelled_out(type)) if each[0] != "{"]

    def _length(self, text: str) -> Count:
        if (length := integer(text.partition(" : ")[0])) is not None:
            return Count(length)
        value = self._shader.definitions[text].operands[0]
        if value.type not in ("i32", "si32"):
            raise ValueError
        return Count(self._defaults[value], value)

    def _layout(self, type: str) -> tuple[int, int]:
        """Size and alignment, by the rules of std430, which bound what a driver may take."""
        name, *parts = self._parts(type)
        if name in ("Bool", "Int", "Float"):
            size = max(1, int(parts[0]) // 8) if parts else 4
            return size, size
        if name in ("Vector", "Matrix", "Array"):
            size, alignment = self._layout(parts[0])
            count = self._length(parts[1]).default
            if name == "Vector":
                size = alignment = size << (count - 1).bit_length()
            return size if name == "Vector" else size * count, alignment
        if name != "Struct":
            raise ValueError
        end, widest = 0, 1
        for size, alignment in [self._layout(member) for member in parts]:
            end, widest = aligned(end, alignment) + size, max(widest, alignment)
        return aligned(end, widest), widest

    def _evaluate(self, op: Operation) -> int | None:
        signature, literals = op.signature, [each.strip('"') for each in items_of(op.signature)]
        if signature.name.endswith(("True", "False")):
            return int(signature.name.endswith("True"))
        if signature.name != "spv.SpecConstantOp":
            return integer(signature.attribute("value"))
        inputs = [self._defaults[each] for each in op.operands if each in self._defaults]
        if literals[0] == "CompositeExtract" and (composite := op.operands[0].definer):
            parts = composite.operands if composite.signature.name.endswith("Composite") else []
            chosen = parts[int(literals[1]) :] if len(literals) == 2 else []
            return self._defaults.get(chosen[0]) if chosen else None
        if len(inputs) < len(op.operands):
            return None
        if literals[0] == "Select":
            return inputs[1] if inputs[0] else inputs[2]
        if literals[0] == "LogicalNot":
            return 1 - inputs[0]
        try:
            return _OPERATIONS[literals[0]](inputs[0], inputs[1])
        except (LookupError, ZeroDivisionError):
            return None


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
        default = _OPERATIONS[name](a.default, b.default)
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
