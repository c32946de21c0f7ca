"""Which kernels keep NaN, infinity and -0.

Vulkan lets a driver assume that there are none, unless an entry point says otherwise. That is said
of the whole entry point, so one op that needs them is enough.
"""

from collections.abc import Iterable
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.signature import Signature
from samebytes.lowering.target.value_types import FLOAT_WIDTHS, is_float
from samebytes.lowering.target.vulkan import PRESERVE_NAN, RELAXED_FLOATS, Vulkan

_COMPUTING: Final = (
    *("arith.", "math.", "gpu.all_reduce", "gpu.subgroup_reduce"),
    *("vector.fma", "vector.contract", "vector.outerproduct"),
    *("vector.reduction", "vector.multi_reduction", "vector.scan"),
)
_ON_MATRICES: Final = ("gpu.subgroup_mma_compute", "gpu.subgroup_mma_elementwise")
_INDIFFERENT: Final = ("arith.fptosi", "arith.fptoui")


def kept_widths(signatures: Iterable[Signature], vulkan: Vulkan) -> set[int]:
    """For a kernel whose ops, with those of its callees, have `signatures`."""
    computing = [each for each in signatures if _computes_with_floats(each)]
    is_fast = bool(computing) and all(_gives_them_up(each) for each in computing)
    if RELAXED_FLOATS in vulkan.features or (is_fast and PRESERVE_NAN not in vulkan.features):
        return set()
    return set(FLOAT_WIDTHS.values())


def _computes_with_floats(signature: Signature) -> bool:
    name = signature.name
    if name.startswith(_COMPUTING) and name not in _INDIFFERENT:
        return any(is_float(each) for each in signature.operand_types)
    return name in _ON_MATRICES


def _gives_them_up(signature: Signature) -> bool:
    try:
        return attributes.allows(signature, "nnan", "ninf", "nsz")
    except attributes.SpellingError:
        return False
