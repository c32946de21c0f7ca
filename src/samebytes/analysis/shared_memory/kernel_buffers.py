"""The sharing problem of an MLIR kernel, with the reasons why a buffer stays out of its arena."""

from samebytes.analysis.shared_memory.liveness import Liveness
from samebytes.analysis.shared_memory.storage import may_use_other_memory
from samebytes.analysis.simt.kernels import Kernel
from samebytes.hints import Final
from samebytes.ir.types import is_workgroup_space
from samebytes.memory.sharing import LiveBuffer

_MOST_BYTES: Final = 1 << 32


def live_buffers(kernel: Kernel, liveness: Liveness) -> list[LiveBuffer]:
    reasons, alignments = _reasons_to_stay_apart(kernel, liveness), liveness.uses.alignments
    return [
        LiveBuffer(str(n), each.size or 0, alignments[n], liveness.phases(n), reasons[n])
        for n, each in enumerate(kernel.buffers)
    ]


def _reasons_to_stay_apart(kernel: Kernel, liveness: Liveness) -> list[str]:
    """Why each buffer cannot be in the arena, or ""."""
    reasons = [own_reason(kernel, liveness, number) for number in range(len(kernel.buffers))]
    spaces = [
        each.space for each, reason in zip(kernel.buffers, reasons, strict=True) if not reason
    ]
    for number, buffer in enumerate(kernel.buffers):
        if not reasons[number] and buffer.space != spaces[0]:
            reasons[number] = "its memory space is spelled unlike the others'"
    if kernel.can_state_alignment():
        return reasons
    # An arena that is all the shared memory there is lies at address 0.
    states_alignment = any(each.stated_alignment > 1 for each in kernel.buffers)
    if any(reasons) or states_alignment or may_use_other_memory(kernel):
        culprit = "a gpu.launch" if kernel.is_launch else "MLIR before 17"
        for number in range(kernel.attributions):
            reasons[number] = reasons[number] or f"{culprit} cannot state an arena's alignment"
    return reasons


def own_reason(kernel: Kernel, liveness: Liveness, number: int) -> str:
    """Why a buffer can share nothing, whatever the others are, or ""."""
    buffer = kernel.buffers[number]
    if buffer.size is None:
        return "its size is not static, or it has a layout"
    if buffer.size > _MOST_BYTES:
        return "it is too large"
    if buffer.space and not is_workgroup_space(buffer.space):
        return f"{buffer.space} is not known to be shared memory"
    if buffer.unknown_attribute:
        return f"its attribute {buffer.unknown_attribute} is not understood"
    if number in liveness.uses.escapes:
        return "it escapes, and may be freed elsewhere or need any alignment"
    if liveness.reallocated >> number & 1:
        return "it is allocated in a loop, and two trips may use it at once"
    return ""
