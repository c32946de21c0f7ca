"""Index arithmetic that folds whatever is known."""

from typing import Final, TypeAlias

from samebytes.ir.attributes import integer_array
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.types import INT
from samebytes.passes.shared_memory.kernels import constant_of

Index: TypeAlias = int | Value

ARITHMETIC: Final = ["spv.Constant", "spv.IAdd", "spv.IMul"]

_DYNAMIC: Final = -(1 << 63)


def known(value: Value) -> Index:
    number = constant_of(value)
    return value if number is None else number - (number >> 31 << 32) * (number > 0)


def value_of(builder: Builder, index: Index) -> Value:
    if isinstance(index, Value):
        return index
    return builder.value("spv.Constant", [], INT, f"{{value = {index & 0xFFFFFFFF}}}")


def add(builder: Builder, a: Index, b: Index) -> Index:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    if a == 0 or b == 0:
        return b if a == 0 else a
    return builder.value("spv.IAdd", [value_of(builder, a), value_of(builder, b)])


def multiply(builder: Builder, a: Index, b: Index) -> Index:
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    if a == 0 or b == 0:
        return 0
    if a == 1 or b == 1:
        return b if a == 1 else a
    return builder.value("spv.IMul", [value_of(builder, a), value_of(builder, b)])


def mixed(op: Operation, key: str, dynamic: list[Value]) -> list[Index]:
    """The attribute `key`, with its gaps filled from the front of `dynamic`."""
    stated = integer_array(op.signature.attribute(key) or "")
    if stated.count(_DYNAMIC) > len(dynamic):
        raise DeclinedError(f"it has too few operands for its {key}")
    return [known(dynamic.pop(0)) if each == _DYNAMIC else each for each in stated]
