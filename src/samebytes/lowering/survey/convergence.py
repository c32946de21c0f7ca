"""Which ops of a kernel, and of what it calls, all threads of a workgroup come to together."""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.simt.kernels import Kernel
from samebytes.analysis.simt.uniformity import Uniformity
from samebytes.ir import walk
from samebytes.ir.core import Operation


def convergent_ops(
    kernel: Kernel, callees: list[Operation], symbols: dict[Operation, Operation | str]
) -> set[Operation]:
    """An op of a callee is one only if every call that leads to it is."""
    convergent: set[Operation] = set()
    parted: list[Operation] = []
    for function in [kernel, *[_with_unknown_arguments(each) for each in callees]]:
        uniformity = Uniformity(function, ControlFlow(function.unit))
        for op in walk.all_ops(function.op):
            if uniformity.is_uniform(op):
                convergent.add(op)
            elif op in symbols:
                parted.append(op)
    for call in parted:  # Grows as it is read.
        if isinstance(callee := symbols.get(call), Operation):
            inside = [op for op in walk.all_ops(callee) if op in convergent]
            convergent.difference_update(inside)
            parted += inside
    return convergent


def _with_unknown_arguments(callee: Operation) -> Kernel:
    """As private attributions do, they may differ from thread to thread."""
    function = Kernel(callee)
    function.first_attribution = function.attributions = 0
    return function
