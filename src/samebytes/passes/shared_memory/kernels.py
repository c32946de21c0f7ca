"""Kernels, their block sizes, and their shared buffers."""

import re
from dataclasses import dataclass
from typing import Final, final

from samebytes.ir import attributes, walk
from samebytes.ir.core import Block, Module, Operation, Value
from samebytes.ir.flow import operand_segments
from samebytes.ir.types import parse_memref

ATTRIBUTION_COUNT: Final = "workgroup_attributions"
ATTRIBUTION_ATTRIBUTES: Final = "workgroup_attrib_attrs"

_ALLOCATIONS: Final = ("memref.alloc", "memref.alloca")
_WORKGROUP_SPACE: Final = re.compile(
    r"3( : i\d+)?|#gpu[.<]address_space[< ]workgroup>|#spirv\.storage_class<Workgroup>"
    r"|#nvvm\.memory_space<shared>"
)

# The arguments of a gpu.launch: block ids, thread ids, grid sizes, block sizes, then clusters.
_LAUNCH_ARGUMENTS: Final = 12
_CLUSTER_ARGUMENTS: Final = 6


@final
@dataclass(frozen=True)
class SharedBuffer:
    """An attribution, or else the result of an allocation. `size` is None if it is not static."""

    value: Value
    size: int | None
    space: str
    stated_alignment: int


@final
class Kernel:
    """A `gpu.launch`, or a function marked as a kernel. Any other function may be called twice,
    or by only some threads, so its barriers prove nothing."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.unit = walk.Unit(op)
        self.entry: Block = op.regions[0].blocks[0]
        self.is_launch = op.signature.name == "gpu.launch"
        self.block_size = _launch_block_size(op) if self.is_launch else _declared_block_size(op)
        if self.is_launch:
            has_clusters = sum(operand_segments(op)[7:10]) > 0
            self.first_attribution = _LAUNCH_ARGUMENTS + _CLUSTER_ARGUMENTS * has_clusters
        else:
            function_type = op.signature.attribute("function_type") or "()"
            self.first_attribution = len(attributes.split_list(function_type))
        self.attributions = integer(op.signature.attribute(ATTRIBUTION_COUNT)) or 0
        self.buffers = self._attributed() + self._allocated()

    def thread_ids(self) -> list[Value]:
        return self.entry.arguments[3:6] if self.is_launch else []

    def block_sizes(self) -> list[Value]:
        return self.entry.arguments[9:12] if self.is_launch else []

    def attribution_attributes(self) -> list[str]:
        stated = attributes.split_list(self.op.signature.attribute(ATTRIBUTION_ATTRIBUTES) or "[]")
        return stated + ["{}"] * (self.attributions - len(stated))

    def may_use_other_memory(self) -> bool:
        """Whether a global, a callee or dynamic shared memory may lie beside its buffers."""
        for block in self.unit.blocks:
            for op in block.operations:
                signature = op.signature
                if signature.name in ("memref.get_global", "gpu.dynamic_shared_memory"):
                    if is_workgroup_space(_buffer(op.results[0], None).space):
                        return True
                elif "@" in signature.properties + signature.attributes:
                    return True
        return False

    def _attributed(self) -> list[SharedBuffer]:
        values = self.entry.arguments[self.first_attribution :][: self.attributions]
        return [
            _buffer(value, attributes.entries(stated).get("llvm.align"))
            for value, stated in zip(values, self.attribution_attributes(), strict=False)
        ]

    def _allocated(self) -> list[SharedBuffer]:
        buffers = [
            _buffer(op.results[0], op.signature.attribute("alignment"))
            for block in self.unit.blocks
            for op in block.operations
            if op.signature.name in _ALLOCATIONS
        ]
        return [buffer for buffer in buffers if is_workgroup_space(buffer.space)]


def kernels(module: Module) -> list[Kernel]:
    ops = [op for block in walk.all_blocks(module.root) for op in block.operations if op.regions]
    return [Kernel(op) for op in sorted(ops, key=lambda op: op.position) if _is_kernel(op)]


def _is_kernel(op: Operation) -> bool:
    signature = op.signature
    if signature.name in ("gpu.func", "func.func") and op.regions[0].blocks:
        marks = ("gpu.kernel", "kernel", "spirv.entry_point_abi")
        return any(signature.attribute(mark) is not None for mark in marks)
    return signature.name == "gpu.launch" and bool(op.regions[0].blocks)


def _buffer(value: Value, alignment: str | None) -> SharedBuffer:
    memref = parse_memref(value.type)
    if memref is None:
        return SharedBuffer(value, None, "", 1)
    return SharedBuffer(value, memref.size(), memref.space, max(1, integer(alignment) or 1))


def is_workgroup_space(space: str) -> bool:
    return _WORKGROUP_SPACE.fullmatch(space) is not None


def integer(attribute: str | None) -> int | None:
    """The number in `4 : i64`."""
    match = re.fullmatch(r"(-?\d{1,20})(?: : (?:i\d+|index))?", attribute or "")
    return int(match[1]) if match else None


def constant_of(value: Value) -> int | None:
    definer = value.definer
    is_constant = definer is not None and definer.signature.facts.constant
    return integer(definer.signature.attribute("value")) if definer and is_constant else None


def _declared_block_size(op: Operation) -> list[int] | None:
    signature = op.signature
    stated = signature.attribute("known_block_size") or signature.attribute("gpu.known_block_size")
    abi = re.search(
        r"workgroup_size = \[(.*?)]", signature.attribute("spirv.entry_point_abi") or ""
    )
    sizes = attributes.integer_array(stated or (f": {abi[1]}" if abi else ""))
    return sizes if len(sizes) == 3 else None


def _launch_block_size(op: Operation) -> list[int] | None:
    first = operand_segments(op)[0] + 3
    sizes = [constant_of(each) or 0 for each in op.operands[first : first + 3]]
    return sizes if len(sizes) == 3 and min(sizes) > 0 else None
