"""The numbers that a host works out: sizes, indices, conditions and what it passes to kernels.

An integer is an `int` with its sign, but 0 or 1 for an `i1`. A float is NumPy's of its width, and
a `bf16` an `f32`, as in a push constant.
"""

import operator
from typing import Any

import numpy as np

from samebytes.errors import InputError
from samebytes.ir import attributes, integers
from samebytes.ir.core import Operation
from samebytes.lowering.emit.constant_values import bits_of
from samebytes.lowering.emit.indices import SIGNED_CASTS, UNSIGNED_CASTS
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, is_float, width
from samebytes.running.arguments import constant_bytes

TYPES = "i1 i8 i16 i32 i64 index f16 bf16 f32 f64".split()

_EXACT = (operator.add, operator.sub, operator.mul, min, max)  # For negative numbers too.
_CEILINGS = ("arith.ceildivsi", "arith.ceildivui", "index.ceildivs", "index.ceildivu")
_KEEPING_THE_SIGN = (*SIGNED_CASTS, "arith.extsi", "arith.trunci")
_DROPPING_THE_SIGN = (*UNSIGNED_CASTS, "arith.extui")
_EXTREMES = {"affine.apply": min, "affine.min": min, "affine.max": max}
_OF_FLOATS = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
}


def given(argument: object, type: str) -> Any:
    if "<" in type:
        return argument  # A vector, which only a kernel can use.
    if type not in TYPES:
        raise InputError("the host has no such numbers")
    pushed = {BOOL: INT, BFLOAT: SINGLE, "index": INT}.get(type, type)
    number = from_bytes(constant_bytes(argument, type, pushed), pushed)
    return from_bytes(to_bytes(number, type), type) if type == BFLOAT else number


def from_bytes(data: bytes, type: str) -> Any:
    if type == BFLOAT:
        return np.frombuffer(b"\0\0" + data, "<f4")[0]
    if is_float(type):
        return np.frombuffer(data, f"<f{len(data)}")[0]
    number = int.from_bytes(data, "little", signed=True)
    return number & 1 if type == BOOL else number


def to_bytes(number: Any, type: str) -> bytes:
    """As an element of a buffer."""
    if "<" in type:
        raise InputError("on the host, it must be of numbers and not of vectors")
    if type == BFLOAT:
        bits = int(number.view("u4"))
        rounded = bits | 1 << 22 if np.isnan(number) else bits + 0x7FFF + (bits >> 16 & 1)
        return (rounded >> 16).to_bytes(2, "little")
    if is_float(type):
        return bytes(number.tobytes())
    size = 1 if type == BOOL else width(type.replace("index", INT)) // 8
    return bytes((number % (1 << 8 * size)).to_bytes(size, "little"))


def computed(op: Operation, operands: list[Any]) -> Any:
    """None if `op` is not one that we know, or its result would wrap or be undefined."""
    name, type = op.signature.name, op.signature.result_types[0]
    if type not in TYPES:
        return None
    if name in ("arith.constant", "index.constant", "index.bool.constant"):
        return _constant(op, type)
    if name == "arith.select":
        return operands[1] if operands[0] else operands[2]
    if name in _OF_FLOATS and type != BFLOAT:
        with np.errstate(all="ignore"):
            return _OF_FLOATS[name](*operands)
    if name in ("arith.extf", "arith.truncf") and type != BFLOAT and _rounds_to_nearest(op):
        with np.errstate(over="ignore"):
            return operands[0].astype(f"f{width(type) // 8}")
    if not all(isinstance(each, int) for each in operands):
        return None
    if name == "arith.sitofp" and type != BFLOAT and abs(operands[0]) < 1 << 53:
        is_signed = op.signature.operand_types[0] != BOOL
        return np.dtype(f"f{width(type) // 8}").type(operands[0]) if is_signed else None
    number = _integer(op, operands)
    if number is None or type == BOOL:
        return number if number in (0, 1) else None
    top = 1 << width(type.replace("index", INT)) - 1
    return number if -top <= number < top else None


def _rounds_to_nearest(op: Operation) -> bool:
    return op.signature.attribute("roundingmode") in (None, "0 : i32")


def _constant(op: Operation, type: str) -> Any:
    text, held = (op.signature.attribute("value") or "").partition(" : ")[0], type
    if type == "index":
        held = INT
    bits = bits_of(text, type, held)
    return from_bytes(bits.to_bytes(max(1, width(held) // 8), "little"), type)


def _integer(op: Operation, operands: list[int]) -> int | None:
    name, lowest = op.signature.name, min(operands, default=0)
    if name in _EXTREMES:
        return _EXTREMES[name](attributes.affine_map(op.signature, "map").evaluate(operands))
    is_of_conditions = BOOL in op.signature.operand_types  # Whose 1 is -1 with a sign.
    if name in _DROPPING_THE_SIGN:
        return operands[0] if lowest >= 0 else None
    if name in _KEEPING_THE_SIGN and not is_of_conditions:
        return operands[0]
    if name in ("arith.cmpi", "index.cmp") and not is_of_conditions:
        predicate = attributes.predicate(op.signature)
        is_exact = lowest >= 0 or not predicate.startswith("u")
        return int(integers.comparison(predicate)(*operands)) if is_exact else None
    if name in _CEILINGS:
        return -(-operands[0] // operands[1]) if lowest >= 0 and operands[1] else None
    function = integers.FUNCTIONS.get(name)
    if function is None or (function in (operator.floordiv, operator.mod) and not operands[1]):
        return None
    if is_of_conditions:
        return (
            function(*operands) if function in (operator.and_, operator.or_, operator.xor) else None
        )
    is_signed = function in _EXACT and not name.endswith(("u", "ui"))
    if "sh" in name and not 0 <= operands[1] < 32:
        return None
    return function(*operands) if is_signed or lowest >= 0 else None
