"""What a kernel has printed, from its log."""

import math
import re
import struct
from fractions import Fraction

from samebytes.lowering.target.interface import Message
from samebytes.lowering.target.log_format import CONVERSION, FAILED, FIRST_RECORD, ROOM, USED
from samebytes.lowering.target.value_types import is_float, width

_NARROWED = {"hh": 8, "h": 16}


def failure_in(log: bytes, messages: list[Message]) -> str | None:
    """The text of an assertion that failed."""
    (number,) = struct.unpack_from("<I", log, 4 * FAILED)
    return messages[number - 1].text if number else None


def is_full(log: bytes) -> bool:
    return bool(struct.unpack_from("<I", log, 4 * USED)[0] >= ROOM)


def printed_in(log: bytes, messages: list[Message]) -> str:
    """Thread by thread, with x running fastest, so that it repeats."""
    records, at = [], 4 * FIRST_RECORD
    while at + 16 <= len(log):
        number, x, y, z = struct.unpack_from("<4I", log, at)
        if not number:
            break
        message = messages[number - 1]
        layout = "<" + "".join(
            [("fd" if is_float(t) else "IQ")[width(t) // 64] for t in message.types]
        )
        records.append(((z, y, x), _formatted(message, struct.unpack_from(layout, log, at + 16))))
        at += 16 + struct.calcsize(layout)
    return "".join([text for _, text in sorted(records, key=lambda each: each[0])])


def _formatted(message: Message, values: tuple[int | float, ...]) -> str:
    pending = iter(zip(values, message.types, strict=True))

    def converted(match: re.Match[str]) -> str:
        flags, letter = match.groups()
        if letter == "%":
            return letter
        value, type = next(pending)
        if isinstance(value, float):
            return _float_text(value, flags, letter)
        length = match[0][1 + len(flags) : -1]
        return _integer_text(value, _NARROWED.get(length, width(type)), flags, letter)

    return CONVERSION.sub(converted, message.text.partition("\0")[0])


def _integer_text(value: int, bits: int, layout: str, letter: str) -> str:
    """Python's own `%` differs from C's in signs, prefixes and precisions."""
    flags, least, precision = _parts_of(layout)
    if letter == "c":
        return _padded("", chr(value & 0xFF), flags.replace("0", ""), least)
    value &= (1 << bits) - 1
    if letter in "di":
        value -= value >> bits - 1 << bits
    digits = format(abs(value), letter if letter in "oxX" else "d").lstrip("0")
    digits = digits.zfill(1 if precision is None else precision)
    prefix = _sign(value < 0, flags) if letter in "di" else ""
    if "#" in flags and letter in "xX" and value:
        prefix = f"0{letter}"
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        digits = f"0{digits}"
    return _padded(prefix, digits, flags if precision is None else flags.replace("0", ""), least)


def _float_text(value: float, layout: str, letter: str) -> str:
    flags, least, precision = _parts_of(layout)
    sign = _sign(math.copysign(1, value) < 0, flags)
    if not math.isfinite(value):
        text = _padded(sign, str(abs(value)), flags.replace("0", ""), least)
    elif letter in "aA":
        text = _padded(f"{sign}0x", _hexadecimal(abs(value), precision), flags, least)
    else:
        text = f"%{layout}{letter}" % value
    return text.upper() if letter.isupper() else text


def _hexadecimal(value: float, precision: int | None) -> str:
    digits, _, exponent = value.hex()[2:].replace(".", "").partition("p")
    count = len(digits[1:].rstrip("0")) if precision is None else precision
    rounded = (
        f"{round(Fraction(int(digits, 16) << 4 * count, 16 ** len(digits[1:]))):0{count + 1}x}"
    )
    fraction = f".{rounded[1:]}" if count else ""
    return f"{rounded[0]}{fraction}p{exponent}"


def _parts_of(layout: str) -> tuple[str, int, int | None]:
    """The flags, the width and the precision."""
    numbers = layout.lstrip("-+ #0")
    least, dot, precision = numbers.partition(".")
    return layout.removesuffix(numbers), int(least or 0), int(precision or 0) if dot else None


def _sign(is_negative: bool, flags: str) -> str:
    if is_negative:
        return "-"
    if "+" in flags:
        return "+"
    return " " if " " in flags else ""


def _padded(prefix: str, digits: str, flags: str, least: int) -> str:
    if "-" in flags:
        return (prefix + digits).ljust(least)
    if "0" in flags:
        digits = digits.zfill(least - len(prefix))
    return (prefix + digits).rjust(least)
