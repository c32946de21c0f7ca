"""Index arithmetic that folds whatever is known, and refuses what is known not to fit."""

from typing import Final, TypeAlias

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.integers import FUNCTIONS
from samebytes.ir.types import element
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.target.value_types import BOOL, INT, width
from samebytes.spirv import spv_ops

Index: TypeAlias = int | Value

ARITHMETIC: Final = ["spv.Constant", "spv.IAdd", "spv.IMul"]

_EXACT: Final = """arith.addi index.add arith.subi index.sub arith.muli index.mul arith.shli
    index.shl""".split()
_SHIFTS: Final = "arith.shli arith.shrsi arith.shrui index.shl index.shrs index.shru".split()
SIGNED_CASTS: Final = ["arith.index_cast", "index.casts"]
UNSIGNED_CASTS: Final = ["arith.index_castui", "index.castu"]
_CASTS: Final = SIGNED_CASTS + UNSIGNED_CASTS
FOLDED: Final = [*_EXACT, *_SHIFTS, *_CASTS]


def checked(number: int) -> int:
    if not -(1 << 31) <= number < 1 << 31:
        raise DeclinedError(f"{number} does not fit in a 32-bit index")
    return number


def known(value: Value) -> Index:
    number = _bits_of(value)
    return value if number is None else _signed(number, 32)


def _bits_of(value: Value) -> int | None:
    """Of an integer constant that a rule has made."""
    return None if value.definer is None else spv_ops.constant_bits(value.definer.signature)


def _signed(number: int, bits: int) -> int:
    return number - (1 << bits) if number >> bits - 1 else number


def value_of(builder: Builder, index: Index) -> Value:
    if isinstance(index, Value):
        return index
    return builder.value("spv.Constant", [], INT, spv_ops.constant(checked(index) & 0xFFFFFFFF))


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


def subtract(builder: Builder, a: Index, b: Index) -> Index:
    return add(builder, a, multiply(builder, b, -1))


def if_less(builder: Builder, a: Index, b: Index, then: Index, otherwise: Index) -> Index:
    """With their signs."""
    if isinstance(a, int) and isinstance(b, int):
        return then if a < b else otherwise
    is_less = builder.value("spv.SLessThan", [value_of(builder, a), value_of(builder, b)], BOOL)
    choices = [value_of(builder, then), value_of(builder, otherwise)]
    return builder.value("spv.Select", [is_less, *choices], INT)


def at_least(builder: Builder, a: Index, least: Index) -> Index:
    return if_less(builder, a, least, least, a)


def divide_up(builder: Builder, a: Index, positive: Index) -> Index:
    if isinstance(a, int) and isinstance(positive, int):
        return -(-a // positive)
    if positive == 1:
        return a
    return builder.value("arith.ceildivsi", [value_of(builder, a), value_of(builder, positive)])


def mixed(op: Operation, key: str, dynamic: list[Value]) -> list[Index]:
    """The attribute `key`, with its gaps filled from the front of `dynamic`."""
    stated = attributes.static_or_dynamic(op.signature, key)
    if stated.count(None) > len(dynamic):
        raise DeclinedError(f"it has too few operands for its {key}")
    return [known(dynamic.pop(0)) if each is None else each for each in stated]


def fold(op: Operation, operands: list[Value]) -> int | None:
    """The result of a `FOLDED` op, if that is one index and follows from constants. It is exact,
    so a number that would wrap is found however many steps lead to it."""
    name, type = op.signature.name, op.signature.result_types[0]
    if element(type) != "index":
        return None
    if name in _CASTS:
        numbers = [checked(n) for n in _constant_elements(operands[0], name in SIGNED_CASTS)]
        return numbers[0] if numbers and type == "index" else None
    left, right = _constant_elements(operands[0], True), _constant_elements(operands[1], True)
    if name in _SHIFTS and not all(0 <= each < 32 for each in right):
        raise DeclinedError("a 32-bit index can be shifted only by 0 to 31")
    if name not in _EXACT:
        return None
    numbers = [checked(FUNCTIONS[name](a, b)) for a, b in zip(left, right, strict=False)]
    return numbers[0] if numbers and type == "index" else None


def _constant_elements(value: Value, is_signed: bool) -> list[int]:
    """Empty unless it is a constant."""
    definer = value.definer
    if definer is None or not definer.signature.facts.constant or element(value.type) == BOOL:
        return []
    bits = width(value.type)
    numbers = [n for each in definer.operands or [value] if (n := _bits_of(each)) is not None]
    return [_signed(each, bits) for each in numbers] if is_signed else numbers


def check_counter(lower: Index, upper: Index, step: Index) -> None:
    """A counter that wraps after its last trip would start again."""
    if isinstance(upper, int) and isinstance(step, int) and step > 0:
        checked(upper + ((lower - upper) % step if isinstance(lower, int) else step - 1))
