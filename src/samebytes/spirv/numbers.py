"""Literal numbers, whose width depends on a type, as words and as text that loses no bit."""

import math
import struct

from samebytes.hints import Final
from samebytes.spirv.dialect import type_parts

_WIDEST: Final = 8192
_FORMATS: Final = {"f16": "<e", "f32": "<f", "f64": "<d"}


def word_count(type: str) -> int:
    """Raises `ValueError` unless `type` is a scalar number."""
    parts = type_parts(type)
    if parts[0] not in ("Int", "Float") or len(parts) < 2 or not 0 < int(parts[1]) <= _WIDEST:
        raise ValueError(f"a literal cannot have the type {type}")
    return (int(parts[1]) + 31) // 32


def number_text(words: list[int], type: str) -> str:
    if len(words) != word_count(type):
        raise ValueError(f"a literal of type {type} cannot have {len(words)} words")
    data = struct.pack(f"<{len(words)}I", *words)
    bits = int.from_bytes(data, "little", signed=type.startswith("si"))
    layout = _FORMATS.get(type)
    if layout is None:
        return str(bits)
    data = data[: struct.calcsize(layout)]
    number: float = struct.unpack(layout, data)[0]
    if not math.isfinite(number):
        return f"0x{int.from_bytes(data, 'little'):X} : {type}"
    mantissa, marker, exponent = repr(_shortest(number, layout, data)).partition("e")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}{marker}{exponent} : {type}"


def _shortest(number: float, layout: str, data: bytes) -> float:
    for digits in range(3 if layout == "<e" else 6, 10):
        rounded = float(f"{number:.{digits}g}")
        if struct.pack(layout, rounded) == data:
            return rounded
    return number


def number_words(text: str, type: str) -> list[int]:
    count, number = word_count(type), text.partition(" : ")[0]
    if type in _FORMATS and not number.startswith("0x"):
        bits = int.from_bytes(struct.pack(_FORMATS[type], float(number)), "little")
    else:
        bits = int(number, 0)
    if not -(1 << 32 * count - 1) <= bits < 1 << 32 * count:
        raise ValueError(f"{number} does not fit in {type}")
    if type.startswith("i") and bits < 0:  # Only a signed type extends its sign.
        bits &= (1 << int(type[1:])) - 1
    return [bits >> 32 * index & 0xFFFFFFFF for index in range(count)]
