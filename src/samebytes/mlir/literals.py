"""One spelling for each builtin number, and for the arrays of them.

It is close to what MLIR prints. Whatever is not understood, or is out of range, stays as it is.
"""

import math
import struct

from samebytes.hints import Final
from samebytes.ir import syntax
from samebytes.ir.large_constants import MARK, LargeConstants
from samebytes.patterns import lazy_pattern

# Bits of exponent and of fraction.
_FLOATS: Final = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
_LONGEST_LIST: Final = 100  # Like MLIR, spell more elements than this as bytes.

_SCALAR: Final = lazy_pattern(r"(-?\d[\w.+-]*|true|false)(?: : (\w+))?")
_INTEGER: Final = lazy_pattern(r"-?(?:\d{1,1000}|0x[0-9a-fA-F]+)")
_DECIMAL: Final = lazy_pattern(r"-?\d+\.\d*(?:[eE][-+]?\d+)?")
_INTEGER_TYPE: Final = lazy_pattern(r"([su]?)i([1-9]\d{0,2})")
_OTHER_FLOAT_TYPE: Final = lazy_pattern(r"t?f\d\w*")
_SHAPED: Final = lazy_pattern(r"(?:tensor|vector)<((?:\d{1,18}x)*)(\w+)[,>]")
_DEEPEST: Final = 50


def canonical(text: str, constants: LargeConstants, depth: int = 0) -> str:
    """Of any attribute, with those in its arrays and dictionaries."""
    if not text.startswith(("[", "{", "dense<")):
        text = constants.in_full(text)  # It may be a type, which is compared with those of values.
    try:
        if text.startswith("[") and depth < _DEEPEST:
            items = [canonical(each, constants, depth + 1) for each in syntax.split_list(text)]
            return f"[{', '.join([_as_element(each) for each in items])}]"
        if text.startswith("{") and depth < _DEEPEST:
            entries = syntax.entries(text)
            return syntax.dictionary(
                {key: canonical(entries[key], constants, depth + 1) for key in entries}
            )
        if text.startswith("array<") and ": " in text:
            type, _, listed = text[len("array<") : -1].partition(": ")
            return (
                f"array<{type}: {', '.join([_number(each, type) for each in listed.split(', ')])}>"
            )
        if text.startswith("(") and " -> " in text:
            return syntax.function_type(syntax.split_list(text), syntax.function_results(text))
        if text.startswith("dense<"):
            return _dense_and_abbreviated(text, constants)
        if scalar := _SCALAR.fullmatch(text):
            type = scalar[2] or _implied_type(scalar[1])
            return _number(scalar[1], type) + ("" if type == "i1" else f" : {type}")
    except (ValueError, OverflowError):
        pass
    return text


def _as_element(text: str) -> str:
    """In an array, the types that go without saying do."""
    scalar = _SCALAR.fullmatch(text)
    return scalar[1] if scalar and scalar[2] == _implied_type(scalar[1]) else text


def _implied_type(number: str) -> str:
    return "i1" if number in ("true", "false") else "f64" if "." in number else "i64"


def _number(text: str, type: str) -> str:
    if type not in _FLOATS and _OTHER_FLOAT_TYPE.fullmatch(type) and _DECIMAL.fullmatch(text):
        return _spelled(_bits(text, "f64"), "f64") if math.isfinite(float(text)) else text
    return _spelled(_bits(text, type), type)


def _dense_and_abbreviated(text: str, constants: LargeConstants) -> str:
    """Only a tensor's data is abbreviated, since passes read vectors, such as a switch's cases."""
    elements, _, type = text[len("dense<") :].partition("> : ")
    is_tensor = type.startswith("tensor<")
    if is_tensor and elements.endswith(f'{MARK}"'):
        shaped = _SHAPED.match(type)
        if shaped is None or not _is_splat(constants.digits_of(elements), _width(shaped[2])):
            return text
    try:
        text = _dense(constants.in_full(text))
    except (ValueError, OverflowError):
        text = constants.in_full(text)
    elements, separator, type = text[len("dense<") :].partition("> : ")
    return f"dense<{constants.abbreviated(elements)}{separator}{type}" if is_tensor else text


def _is_splat(digits: memoryview, width: int) -> bool:
    """Comparing ends at the first difference."""
    return width % 8 == 0 and digits[width // 4 :] == digits[: -(width // 4)]


def _dense(text: str) -> str:
    elements, _, type = text[len("dense<") :].partition("> : ")
    shaped = _SHAPED.match(type)
    if shaped is None:
        return text
    shape, element = [int(each) for each in shaped[1].split("x")[:-1]], shaped[2]
    count, width = math.prod(shape), _width(element)
    size = width // 8 if width % 8 == 0 else 0  # How other widths are packed varies.
    if elements.startswith('"0x') and size:
        data = bytes.fromhex(elements[3:-1])
        if len(data) != size and len(data) != size * count:
            return text
        if data == data[:size] * (len(data) // size):
            data = data[:size]
        elif count > _LONGEST_LIST:
            return f"dense<{_hexadecimal(data)}> : {type}"
        values = [
            int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
        ]
    elif elements.startswith("["):
        items = elements.replace("[", "").replace("]", "").split(", ")
        if len(items) != count or _nested(items, shape) != elements:
            return text
        values = [_bits(each, element) for each in items]
    else:
        values = [_bits(elements, element)]
    if min(values) == max(values):
        elements = _spelled(values[0], element)
    elif count > _LONGEST_LIST and size:
        elements = _hexadecimal(b"".join([each.to_bytes(size, "little") for each in values]))
    else:
        elements = _nested([_spelled(each, element) for each in values], shape)
    return f"dense<{elements}> : {type}"


def _hexadecimal(data: bytes) -> str:
    return f'"0x{data.hex().upper()}"'


def _nested(items: list[str], shape: list[int]) -> str:
    for length in reversed(shape):
        items = [f"[{', '.join(items[at : at + length])}]" for at in range(0, len(items), length)]
    return items[0]


def _width(type: str) -> int:
    if type in _FLOATS:
        return 1 + _FLOATS[type][0] + _FLOATS[type][1]
    if integer := _INTEGER_TYPE.fullmatch("i64" if type == "index" else type):
        return int(integer[2])
    raise ValueError(type)


def _bits(text: str, type: str) -> int:
    width = _width(type)
    if type in _FLOATS and _DECIMAL.fullmatch(text):
        return _rounded(float(text), type)
    if text in ("true", "false") and width == 1:
        return int(text == "true")
    if not _INTEGER.fullmatch(text) or (type in _FLOATS and not text.startswith("0x")):
        raise ValueError(text)
    number = int(text, 16 if "x" in text else 10)
    least = 0 if type.startswith("ui") else -(1 << width - 1)
    is_signed = type == "index" or type.startswith("si")
    if not least <= number < 1 << width - int(is_signed):
        raise ValueError(text)
    return number & (1 << width) - 1


def _rounded(number: float, type: str) -> int:
    """To the nearest, and from a double, as MLIR reads a decimal."""
    exponent_bits, fraction_bits = _FLOATS[type]
    bias, sign = (1 << exponent_bits - 1) - 1, int(math.copysign(1.0, number) < 0)
    infinity = (1 << exponent_bits) - 1 << fraction_bits
    bits = infinity if math.isinf(number) else 0
    if number and not bits:
        exponent = max(math.frexp(number)[1] - 1, 1 - bias)
        fraction = round(math.ldexp(abs(number), fraction_bits - exponent))
        bits = min(infinity, (exponent + bias - 1 << fraction_bits) + fraction)
    return sign << exponent_bits + fraction_bits | bits


def _spelled(bits: int, type: str) -> str:
    width = _width(type)
    if type == "i1":
        return "true" if bits else "false"
    if type not in _FLOATS:
        return str(bits - (1 << width) if bits >> width - 1 and not type.startswith("ui") else bits)
    code = "e" if type == "f16" else "d" if type == "f64" else "f"
    data = (bits << 16 if type == "bf16" else bits).to_bytes(struct.calcsize(code), "little")
    number: float = struct.unpack("<" + code, data)[0]
    if not math.isfinite(number):
        return f"0x{bits:0{width // 4}X}"
    digits = 6
    while _rounded(float(text := f"{number:.{digits}e}"), type) != bits:
        digits += 1
    return text
