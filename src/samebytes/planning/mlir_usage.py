"""What each kernel of an MLIR module uses of shared memory."""

from dataclasses import replace
from functools import partial

from samebytes.alignment import aligned
from samebytes.analysis.shared_memory.kernel_buffers import live_buffers, own_reason
from samebytes.analysis.shared_memory.liveness import Liveness
from samebytes.analysis.shared_memory.storage import (
    DYNAMIC,
    Storage,
    asked_for_by,
    captured_by,
    pointed_to,
    storage_of,
)
from samebytes.analysis.shared_memory.well_formed import check_forms
from samebytes.analysis.simt.kernels import Kernel, kernels
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.launch import LAUNCHES, dynamic_sizes
from samebytes.ir.symbols import SymbolTable
from samebytes.ir.types import parse_memref
from samebytes.memory.sharing import LiveBuffer, by_kind, choose_arenas, pack
from samebytes.planning.reach import Reach
from samebytes.planning.source_names import SourceNames, reference_to
from samebytes.planning.usage import Usage

_KERNEL_MARKS = ("gpu.kernel", "nvvm.kernel", "rocdl.kernel", "spirv.entry_point_abi")
_KERNEL_CONVENTIONS = ("ptx_kernel", "amdgpu_kernel", "spir_kernel")


class Functions:
    """With `is_spirv`, sizes are those of a shader, and only buffers of one type share bytes."""

    def __init__(
        self, module: Module, source_names: SourceNames, is_spirv: bool, steps: int
    ) -> None:
        self.module = module
        self.source_names = source_names
        self.is_spirv = is_spirv
        self.steps = steps
        self.symbols = SymbolTable(module.root)
        self.launches: dict[Operation, list[Operation]] = {}
        for op in self.symbols.ops:
            is_launch = op.signature.name in LAUNCHES
            if is_launch or op.signature.name in ("spirv.EntryPoint", "spv.EntryPoint"):
                for kernel in [op] if op.regions else self.symbols.used_by(op):
                    self.launches.setdefault(kernel, []).extend([op] if is_launch else [])

    def usages(self) -> list[Usage]:
        """Kernels that are already lowered are counted too, though no pass merges them."""
        merged = {kernel.op: kernel for kernel in kernels(self.module)}
        ops = [op for op in self.symbols.ops if op in merged or self._is_lowered_kernel(op)]
        return [self._usage(op, merged.get(op)) for op in sorted(ops, key=lambda o: o.position)]

    def _is_lowered_kernel(self, op: Operation) -> bool:
        signature = op.signature
        if not (op.regions and op.regions[0].blocks and signature.attribute("function_type")):
            return False
        return (
            op in self.launches
            or any(signature.attribute(mark) is not None for mark in _KERNEL_MARKS)
            or any(each in (signature.attribute("CConv") or "") for each in _KERNEL_CONVENTIONS)
        )

    def _usage(self, op: Operation, kernel: Kernel | None) -> Usage:
        title = reference_to(op) or self.source_names.describe(op)
        reach = Reach(op, self.symbols, self.module.signatures.facts, self.is_spirv)
        usage = partial(Usage, title, uncounted=reach.uncounted, position=op.position)
        if kernel is None:
            return usage(self._others(op, None, reach))
        check_forms(self.module, kernel)
        liveness = Liveness(kernel)
        problem = live_buffers(kernel, liveness)
        buffers = [self._own(kernel, liveness, n, each) for n, each in enumerate(problem)]
        if self.is_spirv:
            arenas = [pack(group, self.steps) for group in by_kind(dict(enumerate(buffers)))]
        else:
            arenas = choose_arenas(problem, self.steps)
        buffers += self._others(op, kernel, reach)
        return usage(buffers, arenas, liveness, needs_pass=not self.is_spirv)

    def _own(self, kernel: Kernel, liveness: Liveness, number: int, seen: LiveBuffer) -> LiveBuffer:
        """From how it is `seen` by the pass, which needs no name, nor a size that is not static."""
        value = kernel.buffers[number].value
        sizes = value.definer.operands if value.definer else []
        name, memref = self.source_names.name_of(value, kernel.op), parse_memref(value.type)
        buffer = _buffer(name, storage_of(value.type, sizes, self.is_spirv), seen.apart)
        if not self.is_spirv:
            return replace(buffer, live=seen.live, alignment=seen.alignment)
        kind = memref.element.replace("index", "i32") if memref else ""
        return replace(
            buffer, live=seen.live, kind=kind, apart=own_reason(kernel, liveness, number)
        )

    def _others(self, op: Operation, kernel: Kernel | None, reach: Reach) -> list[LiveBuffer]:
        """All that is not among the kernel's own buffers."""
        own = {each.value for each in kernel.buffers} if kernel else set()
        declared = kernel.entry.arguments[kernel.first_attribution :] if kernel else []
        buffers, found = [], dict(reach.storage)
        for value in op.regions[0].blocks[0].arguments + (captured_by(kernel) if kernel else []):
            origin, maker = self._origin(value)
            if maker is not None and (storage := asked_for_by(maker, self.is_spirv)):
                found[maker] = storage
            elif origin not in own and (storage := pointed_to(origin.type, self.is_spirv)):
                own.add(origin)
                buffer = _buffer(
                    self.source_names.name_of(origin, op), storage, "it is passed to the kernel"
                )
                buffers.append(replace(buffer, is_dynamic=origin not in declared))
        for maker, storage in found.items():
            if not storage.is_dynamic and not own.intersection(maker.results):
                buffers.append(self._made_by(maker, storage, op, reach))
        dynamic = self._dynamic(op, [each for each in found.values() if each.is_dynamic])
        if dynamic and dynamic[0].size:  # That is where the kernel's arguments lie.
            passed = sum(each.size for each in buffers if each.is_dynamic)
            buffers = [each for each in buffers if not each.is_dynamic]
            dynamic = [replace(dynamic[0], size=max(dynamic[0].size, passed))]
        return buffers + dynamic

    def _origin(self, value: Value) -> tuple[Value, Operation | None]:
        """The value that this is a view of, and the op or global that it comes from."""
        seen = {value}
        while (maker := value.definer) is not None:
            sources = [each for each in maker.operands if pointed_to(each.type)]
            if len(sources) != 1 or sources[0] in seen or asked_for_by(maker):
                return value, [*self.symbols.used_by(maker), maker][0]
            seen.add(value := sources[0])
        return value, None

    def _made_by(
        self, maker: Operation, storage: Storage, kernel: Operation, reach: Reach
    ) -> LiveBuffer:
        if not maker.results:
            return _buffer(reference_to(maker), storage, "it is a global")
        owner, copies = reach.owners.get(maker, kernel), reach.copies(maker)
        reason = f"it comes from {self.source_names.describe(maker)}"
        if owner is not kernel:
            reason = f"it is in {reference_to(owner)}"
        if copies is None:
            storage = Storage(0, storage.alignment, "calls that recurse lead to it")
        elif copies > 1:
            storage = replace(storage, size=aligned(storage.size, storage.alignment) * copies)
            reason += f", once for each of {copies} calls"
        return _buffer(self.source_names.name_of(maker.results[0], kernel), storage, reason)

    def _dynamic(self, kernel: Operation, uses: list[Storage]) -> list[LiveBuffer]:
        """A launch takes what it states whether or not the kernel uses it."""
        sizes = dynamic_sizes(self.launches.get(kernel, []))
        if not uses and all(size == 0 for size in sizes):
            return []
        why_open = ""
        if None in sizes or not sizes:
            why_open = "a launch computes its size" if sizes else "no launch states its size"
        size = 0 if why_open else max(each or 0 for each in sizes)
        alignment = max(each.alignment for each in [DYNAMIC, *uses])
        buffer = LiveBuffer("dynamic", size, alignment, why_open=why_open, is_dynamic=True)
        return [replace(buffer, apart="it is dynamic shared memory")]


def _buffer(name: str, storage: Storage, apart: str) -> LiveBuffer:
    return LiveBuffer(name, storage.size, storage.alignment, apart=apart, why_open=storage.why_open)
