"""What each op may do to which shared buffers, through any chain of views."""

from samebytes.analysis.control_flow import ControlFlow
from samebytes.analysis.simt.kernels import Kernel
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.attributes import alignment_in
from samebytes.ir.core import Operation, Value
from samebytes.ir.facts import PINNED, READS, VIEWS_MEMORY
from samebytes.ir.types import element_size, parse_memref

ASYNC_COPY: Final = "nvgpu.device_async_copy"
ASYNC_WAIT: Final = "nvgpu.device_async_wait"

_SCALAR_ACCESSES: Final = ("affine.load", "affine.store", "memref.")
_VECTOR_ALIGNMENT: Final = 16  # What 128-bit loads, ldmatrix and cp.async need.
_MATRIX_ALIGNMENT: Final = 32  # What wmma needs.


@final
class Uses:
    """`escapes[b]` is an op after which anything may happen to buffer `b`. `carried` are the
    buffers that pass through a block argument, and so may outlive one trip of a loop."""

    def __init__(self, kernel: Kernel, control: ControlFlow) -> None:
        self.reads: dict[Operation, int] = {}
        self.accesses: dict[Operation, int] = {}
        self.escapes: dict[int, Operation] = {}
        self.deallocations: dict[int, list[Operation]] = {}
        self.alignments = [each.stated_alignment for each in kernel.buffers]
        self.carried = 0
        self._control = control
        users: dict[Value, list[tuple[Operation, int]]] = {}
        for op in kernel.unit.ops():
            for index, operand in enumerate(op.operands):
                users.setdefault(operand, []).append((op, index))
        self._unknown_region_op = _ops_in_unknown_regions(kernel)
        for number, buffer in enumerate(kernel.buffers):
            aliases, seen = [buffer.value], {buffer.value}
            for alias in aliases:  # Grows as it is read.
                self._align_for_elements(number, alias)
                for op, index in users.get(alias, []):
                    found = self._use(number, op, index, alias is buffer.value)
                    aliases += [each for each in found if each not in seen]
                    seen.update(found)

    def _use(self, number: int, op: Operation, index: int, is_direct: bool) -> list[Value]:
        """Record one use, and return the values that it makes aliases."""
        signature, bit = op.signature, 1 << number
        memory, is_copy = signature.facts.memory, signature.name == ASYNC_COPY
        alignment = alignment_in(signature.attribute("alignment"))
        self._align(number, alignment or 1)
        targets = self._control.targets.get((op, index))
        if op in self._unknown_region_op:
            self.escapes.setdefault(number, self._unknown_region_op[op])
        elif alignment is None:
            self.escapes.setdefault(number, op)
        elif targets is not None:
            self.carried |= bit if any(target.definer is None for target in targets) else 0
            return targets
        elif _is_view(op):
            return op.results
        elif signature.name == "memref.dealloc" and is_direct:
            self.deallocations.setdefault(number, []).append(op)
        elif is_copy or (memory.accesses and not _stores_address(op)):
            self.accesses[op] = self.accesses.get(op, 0) | bit
            if index not in ([0] if is_copy else memory.stores_to):
                self.reads[op] = self.reads.get(op, 0) | bit
            if not signature.name.startswith(_SCALAR_ACCESSES):
                is_matrix = "mma" in signature.name
                self._align(number, _MATRIX_ALIGNMENT if is_matrix else _VECTOR_ALIGNMENT)
        elif signature.name not in ("memref.dim", "memref.rank"):
            self.escapes.setdefault(number, op)
            self._align(number, _VECTOR_ALIGNMENT)
        return []

    def _align_for_elements(self, number: int, alias: Value) -> None:
        memref = parse_memref(alias.type)
        size = element_size(memref.element) if memref else None
        self._align(number, size & -size if size else _VECTOR_ALIGNMENT)

    def _align(self, number: int, alignment: int) -> None:
        self.alignments[number] = max(self.alignments[number], alignment)


def _is_view(op: Operation) -> bool:
    """A subview, cast, reshape or select. An unrealized cast could become anything."""
    signature = op.signature
    return (
        not signature.effects & (READS | PINNED | VIEWS_MEMORY)
        and not op.regions
        and len(op.results) == 1
        and op.results[0].type.startswith("memref<")
        and signature.name != "builtin.unrealized_conversion_cast"
    )


def _stores_address(op: Operation) -> bool:
    return any(each.count("memref<") > 1 for each in op.signature.operand_types)


def _ops_in_unknown_regions(kernel: Kernel) -> dict[Operation, Operation]:
    """Such a region may run at any later time. Gives the unknown op around each op in one."""
    around: dict[Operation, Operation] = {}
    for region_op in kernel.unit.region_ops[1:]:
        if region_op in around or region_op.signature.facts.effects.effect == "unknown":
            around.update(dict.fromkeys(walk.ops_of(region_op), around.get(region_op, region_op)))
    return around
