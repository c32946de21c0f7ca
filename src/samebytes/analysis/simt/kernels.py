"""Kernels, their block sizes, and their shared buffers."""

from dataclasses import dataclass

from samebytes.hints import Final, final
from samebytes.ir import attributes, launch, syntax, walk
from samebytes.ir.attributes import alignment_in, number_in
from samebytes.ir.core import Block, Module, Operation, Value
from samebytes.ir.types import is_workgroup_space, parse_memref

ATTRIBUTION_COUNT: Final = "workgroup_attributions"
ATTRIBUTION_ATTRIBUTES: Final = "workgroup_attrib_attrs"

ALLOCATIONS: Final = ("memref.alloc", "memref.alloca")


@final
@dataclass(frozen=True)
class SharedBuffer:
    """An attribution, or else the result of an allocation. `size` is None if it is not static.
    `unknown_attribute` is one that a view of an arena could not be trusted to honour, or ""."""

    value: Value
    size: int | None
    space: str
    stated_alignment: int
    unknown_attribute: str = ""


@final
class Kernel:
    """A `gpu.launch`, or a function marked as a kernel. Any other function may be called twice,
    or by only some threads, so its barriers prove nothing."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.unit = walk.Unit(op)
        self.entry: Block = op.regions[0].blocks[0]
        self.is_launch = op.signature.name == "gpu.launch"
        self.block_size = launch.block_size(op)
        self.has_properties = attributes.has_properties(op.signature)
        self.first_attribution = launch.first_attribution(op)
        self.attributions = number_in(op.signature.attribute(ATTRIBUTION_COUNT)) or 0
        self.buffers = self._attributed() + self._allocated()

    def thread_ids(self) -> list[Value]:
        return self.entry.arguments[3:6] if self.is_launch else []

    def block_sizes(self) -> list[Value]:
        return self.entry.arguments[9:12] if self.is_launch else []

    def attribution_attributes(self) -> list[str]:
        stated = syntax.split_list(self.op.signature.attribute(ATTRIBUTION_ATTRIBUTES) or "[]")
        return stated + ["{}"] * (self.attributions - len(stated))

    def can_state_alignment(self) -> bool:
        """Of an attribution. MLIR before 17 would take the attribute, and pay it no heed."""
        return self.has_properties and not self.is_launch

    def _attributed(self) -> list[SharedBuffer]:
        values = self.entry.arguments[self.first_attribution :][: self.attributions]
        return [
            _buffer(value, syntax.entries(stated), "llvm.align")
            for value, stated in zip(values, self.attribution_attributes(), strict=False)
        ]

    def _allocated(self) -> list[SharedBuffer]:
        buffers = [
            _buffer(op.results[0], op.signature.entries(), "alignment")
            for op in self.unit.ops()
            if op.signature.name in ALLOCATIONS and op.results
        ]
        return [buffer for buffer in buffers if is_workgroup_space(buffer.space)]


def kernels(module: Module) -> list[Kernel]:
    ops = [op for op in walk.all_ops(module.root) if op.regions and op.regions[0].blocks]
    ops.sort(key=lambda op: op.position)
    return [Kernel(op) for op in ops if launch.is_kernel(op.signature)]


def _buffer(value: Value, stated: dict[str, str], alignment_key: str) -> SharedBuffer:
    memref, alignment = parse_memref(value.type), alignment_in(stated.get(alignment_key))
    if memref is None:
        return SharedBuffer(value, None, "", 1)
    known = attributes.spellings("operandSegmentSizes") + ([alignment_key] if alignment else [])
    unknown = min([key for key in stated if key not in known], default="")
    return SharedBuffer(value, memref.size(), memref.space, alignment or 1, unknown)
