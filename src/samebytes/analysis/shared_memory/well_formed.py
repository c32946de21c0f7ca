"""What the analyses assume of a kernel, beyond what the verifier has checked."""

from samebytes.analysis.simt.kernels import ALLOCATIONS, ATTRIBUTION_COUNT, Kernel
from samebytes.hints import Final
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Module, Operation

# The fewest operands, the number of regions, and the fewest arguments of the first block.
_FORMS: Final = {
    "affine.for": (0, 1, 1),
    "affine.if": (0, 2, 0),
    "affine.store": (2, 0, 0),
    "memref.dealloc": (1, 0, 0),
    "memref.store": (2, 0, 0),
    "nvgpu.device_async_copy": (2, 0, 0),
    "nvgpu.device_async_wait": (1, 0, 0),
    "scf.for": (3, 1, 1),
    "scf.if": (1, 2, 0),
    "scf.while": (0, 2, 0),
    "vector.store": (2, 0, 0),
}
_LOOPS: Final = ("affine.for", "scf.for", "scf.while")
_IDS_AND_SIZES: Final = (12, 18)  # Of a gpu.launch, without and with clusters.


def check_forms(module: Module, kernel: Kernel) -> None:
    """Raise an `InputError` at an op that no MLIR would accept."""
    faults = [(kernel.op, _kernel_fault(kernel))]
    faults += [(op, _fault(op)) for op in kernel.unit.ops()]
    for op, fault in faults:
        if fault:
            raise module.source.error(op.position, f"'{op.signature.name}' {fault}")


def _kernel_fault(kernel: Kernel) -> str:
    if len(kernel.op.regions) != 1:
        return "must have one region"
    if kernel.is_launch and kernel.first_attribution not in _IDS_AND_SIZES:
        return f"has {kernel.first_attribution} ids and sizes among its arguments, not 12 or 18"
    count = number_in(kernel.op.signature.attribute(ATTRIBUTION_COUNT) or "0")
    if count is None or count < 0:
        return f"has a {ATTRIBUTION_COUNT} that is no count"
    if kernel.first_attribution + count > len(kernel.entry.arguments):
        return f"has fewer block arguments than its type and its {ATTRIBUTION_COUNT} call for"
    return ""


def _fault(op: Operation) -> str:
    name = op.signature.name
    if name in ALLOCATIONS and (len(op.results) != 1 or op.regions):
        return "must have one result, and no region"
    if name == "memref.dealloc" and op.results:
        return "must have no result"
    if name not in _FORMS:
        return ""
    operands, regions, arguments = _FORMS[name]
    if len(op.operands) < operands:
        return f"needs at least {operands} operand{'s' if operands > 1 else ''}"
    if len(op.regions) != regions:
        return f"has {len(op.regions)} regions, but takes {regions}"
    for region in op.regions if name in _LOOPS else ():
        if len(region.blocks) != 1 or not region.blocks[0].operations:
            return "needs one block in each region, with a terminator"
        if len(region.blocks[0].arguments) < arguments:
            return "has no induction variable"
    return ""
