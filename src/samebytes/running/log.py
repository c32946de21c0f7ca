"""What a kernel has printed, from its log."""

import re
import struct

from samebytes.lowering.interface import Message
from samebytes.lowering.messages import CONVERSION, FAILED, FIRST_RECORD, ROOM, USED
from samebytes.lowering.types import is_float, width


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
            if letter not in "aA":
                return f"%{flags}{letter}" % value
            text = re.sub(r"\.?0*p", "p", value.hex())
            return text.upper() if letter == "A" else text
        sign = (value >> width(type) - 1) * (letter in "di")
        return f"%{flags}{letter}" % (
            value & 0xFF if letter == "c" else value - (sign << width(type))
        )

    return CONVERSION.sub(converted, message.text.partition("\0")[0])
