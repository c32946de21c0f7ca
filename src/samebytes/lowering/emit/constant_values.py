"""Constants, from the text of their attributes."""

import math
import re
from typing import Final

from samebytes.ir.core import Value
from samebytes.ir.types import element_size
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.emit.compounds import BUNDLE
from samebytes.lowering.emit.indices import checked
from samebytes.lowering.target.value_types import BFLOAT, BOOL, SINGLE, is_float, width
from samebytes.spirv import spv_ops
from samebytes.spirv.numbers import number_text, number_words

CONSTANTS: Final = [
    *("spv.Constant", "spv.ConstantTrue", "spv.ConstantFalse", "spv.ConstantComposite", BUNDLE)
]
_TRUTHS: Final = {"false": 0, "0": 0, "true": 1, "1": 1, "-1": 1}


def dense_numbers(text: str, count: int, type: str) -> list[str]:
    """MLIR prints a long list as a string of its bytes in hexadecimal."""
    numbers = re.findall(r"[^][, ]+", text[len("dense<") : -1]) if text.startswith("dense<") else []
    if len(numbers) == 1 and re.fullmatch(r'"0x([0-9A-Fa-f]{2})+"', numbers[0]):
        data, size = bytes.fromhex(numbers[0][3:-1]), element_size(type) or 1
        pieces = [data[start : start + size] for start in range(0, len(data), size)]
        numbers = [hex(int.from_bytes(each, "little", signed=type == "index")) for each in pieces]
        if type == BOOL:  # Up to MLIR 22 they are bits, and since then bytes.
            is_packed = len(data) == -(-count // 8)
            bits = [data[n // 8] >> n % 8 for n in range(count)] if is_packed else list(data)
            numbers = [str(each & 1) for each in bits]
    if not numbers or len(numbers) not in (1, count) or numbers[0].startswith('"'):
        raise DeclinedError("its value must be a list of numbers")
    return numbers * (count // len(numbers))


def bits_of(number: str, stated: str, type: str) -> int:
    """`type` is what `stated` becomes."""
    try:
        if type == BOOL:
            return _TRUTHS[number]
        if type == BFLOAT:
            return _bfloat_bits(number)
        if stated == "index":
            checked(int(number, 0))
        if not is_float(type) and not -(1 << width(type) - 1) <= int(number, 0) < 1 << width(type):
            raise ValueError
        return sum([word << 32 * n for n, word in enumerate(number_words(number, type))])
    except (ValueError, OverflowError, KeyError):
        raise DeclinedError(f"{number} does not fit in {type}") from None


def _bfloat_bits(number: str) -> int:
    """MLIR prints fewer digits than an `f32` would need, so it must be rounded once, to 8 bits."""
    if number.startswith("0x"):
        return int.from_bytes(int(number, 0).to_bytes(2))
    exact = float(number)
    unit = max(math.frexp(exact)[1], -125) - 8
    rounded = math.ldexp(round(math.ldexp(exact, -unit), 0), unit)
    return number_words(repr(rounded), SINGLE)[0] >> 16


def scalar_constant(builder: Builder, number: str, stated: str) -> Value:
    type = builder.convert(stated)
    if type.startswith(("vector<", "!")):
        raise DeclinedError(f"{number} is no {stated}")
    bits = bits_of(number, stated, type)
    if type == BOOL:
        return builder.value(f"spv.Constant{bool(bits)}", [], type)
    if type == BFLOAT:
        return builder.value(BUNDLE, [scalar_constant(builder, hex(bits << 16), SINGLE)], type)
    words = [bits >> shift & 0xFFFFFFFF for shift in range(0, width(type), 32)]
    return builder.value("spv.Constant", [], type, spv_ops.constant(number_text(words, type)))


def truth_of(value: Value) -> bool | None:
    """None unless it is a constant."""
    name = value.definer.signature.name if value.definer else ""
    return name == "spv.ConstantTrue" if name in ("spv.ConstantTrue", "spv.ConstantFalse") else None
