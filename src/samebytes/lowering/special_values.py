"""Where a driver could gain by assuming that there is no NaN, infinity or -0.

Vulkan lets it, unless an entry point says otherwise. That takes a feature which WebGPU lacks, so it
is said only for the widths of the ops found here.
"""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.lowering.types import BFLOAT, FLOAT_WIDTHS, SINGLE, width

_CLASSIFYING: Final = ("math.isnan", "math.isinf", "math.isfinite", "math.isnormal")
TESTS: Final = (*_CLASSIFYING, "arith.cmpf")
_SELF_CANCELLING: Final = ("spv.FSub", "spv.FDiv")


def tested_widths(op: Operation) -> list[int]:
    """If one of the `TESTS` of the input looks for NaN or infinity, the width of its operand."""
    if not op.operands or (op.signature.name not in _CLASSIFYING and not _compares_for_nan(op)):
        return []
    type = op.operands[0].type.rstrip(">")
    type = SINGLE if type.endswith(BFLOAT) else type
    return [bits for name, bits in FLOAT_WIDTHS.items() if type.endswith(name)]


def _compares_for_nan(op: Operation) -> bool:
    try:
        is_ordering = attributes.predicate(op.signature) in ("ord", "uno")
    except attributes.SpellingError:
        return False  # Its rule will say so.
    return is_ordering or op.operands[0] is op.operands[-1]


def foldable_widths(instructions: list[Operation]) -> list[int]:
    """Those of such as `x * 0`, `x + 0`, `x - x` and `x < inf`, where no flag allows folding."""
    return [width(op.operands[0].type) for op in instructions if _is_foldable(op)]


def _is_foldable(op: Operation) -> bool:
    name = op.signature.name
    if name.startswith(("spv.FOrd", "spv.FUnord")):
        return any(_is_special(each, ("0x",)) for each in op.operands)
    if "NoContraction" not in op.signature.attributes:
        return False
    cancels = name in _SELF_CANCELLING and op.operands[0] is op.operands[1]
    return cancels or any(_is_special(each, ("0x", "0.0 ", "-0.0 ")) for each in op.operands)


def _is_special(value: Value, starts: tuple[str, ...]) -> bool:
    """Whether it is a constant, or has one as a lane, that is spelled so. Only those that are not
    finite are hexadecimal."""
    definer = value.definer
    is_vector = definer is not None and "Composite" in definer.signature.name
    lanes = definer.operands if definer and is_vector else [value]
    sources = [lane.definer.signature for lane in lanes if lane.definer]
    texts = [each.attribute("value") or "" for each in sources if each.name == "spv.Constant"]
    return any(text.startswith(starts) for text in texts)
