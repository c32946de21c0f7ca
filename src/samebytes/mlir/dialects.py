"""Whose MLIR a file needs, by its own dialects."""

from samebytes.hints import Final
from samebytes.mlir.text import BYTECODE_MAGIC
from samebytes.patterns import lazy_pattern

BUILT_IN: Final = "iree-base-compiler"

# The built-in MLIR has none of these. It has StableHLO, but perhaps not of the file's version.
_ONLY_IN: Final = {"mhlo": "jaxlib", "mpmd": "jaxlib", "sdy": "jaxlib", "tt": "triton"}
_ALSO_IN: Final = {"chlo": "jaxlib", "stablehlo": "jaxlib", "tt": "triton", "ttg": "triton"}

_CUSTOM_OP: Final = lazy_pattern(
    rb'"[^"\n]*"|//[^\n]*|(?<![\w.$#!@%-])(mhlo|mpmd|sdy|tt)\.\w++(?!\s*[=,}>\]])'
)


def packages_for(data: bytes) -> list[str]:
    """The one that reads `data`, and perhaps another that may read what the first refuses."""
    if data.startswith(BYTECODE_MAGIC):
        used = mentioned = _dialects_of_bytecode(data)
    else:
        mentioned = [each for each in _ONLY_IN | _ALSO_IN if f"{each}.".encode() in data]
        matches = _CUSTOM_OP.finditer(data) if any(each in _ONLY_IN for each in mentioned) else []
        used = [each[1].decode() for each in matches if each[1]]
    needed = [_ONLY_IN[each] for each in used if each in _ONLY_IN]
    return needed[:1] or [BUILT_IN, *[_ALSO_IN[each] for each in mentioned if each in _ALSO_IN][:1]]


def package_for(names: list[str]) -> str:
    """The one that writes a program with these ops as bytecode that its own compiler reads."""
    dialects = [each.partition(".")[0] for each in names]
    packages = _ONLY_IN | _ALSO_IN
    return next((packages[each] for each in dialects if each in packages), BUILT_IN)


def _dialects_of_bytecode(data: bytes) -> list[str]:
    """Its table of strings begins with their names.
    One that is cut short has none, and MLIR has the message."""
    try:
        _, at = _number(data, len(BYTECODE_MAGIC))
        at, sections = data.index(b"\0", at) + 1, dict[int, int]()
        while at < len(data):
            kind = data[at]
            length, at = _number(data, at + 1)
            if kind & 0x80:
                alignment, at = _number(data, at)
                at += -at % max(1, alignment)
            sections[kind & 0x7F], at = at, at + length
        count, at = _number(data, sections[0])
        for _ in range(count):
            at = _number(data, at)[1]
        dialects = _number(data, sections[1])[0]
        names = data[at : at + 100 * dialects].split(b"\0")[:dialects]
        return [each.decode(errors="replace") for each in names]
    except (LookupError, ValueError):
        return []


def _number(data: bytes, at: int) -> tuple[int, int]:
    """And where it ends. The trailing zeros of its first byte count the others."""
    if not data[at]:
        return int.from_bytes(data[at + 1 : at + 9], "little"), at + 9
    size = (data[at] & -data[at]).bit_length()
    return int.from_bytes(data[at : at + size], "little") >> size, at + size
