"""Planning all the shared memory of each kernel, as it will be on the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from samebytes.errors import InputError
from samebytes.memory.devices import capacity_of, static_capacity_of
from samebytes.memory.problem import MOST_BYTES
from samebytes.memory.sharing import LiveBuffer
from samebytes.passes.merge_shared_memory import MergeSharedMemory
from samebytes.planning.explaining import told_apart
from samebytes.planning.mlir_usage import Functions
from samebytes.planning.plan import Plan
from samebytes.planning.shader_usage import EntryPoints
from samebytes.planning.source_names import SourceNames
from samebytes.planning.usage import Usage
from samebytes.program import Program
from samebytes.spirv.dialect import shader_of


def plan_kernels(
    program: Program,
    text: str = "",
    capacity: int | None = None,
    steps: int | None = None,
    *,
    gpu: str | None = None,
    spec: Mapping[int, int] | None = None,
    sizes: Mapping[str, int] | None = None,
    explicit_layout: bool = False,
    workgroup_size: int | Sequence[int] | None = None,
) -> list[Plan]:
    """One plan for each kernel, with the layout that `merge-shared-memory` gives it, or `compile`
    if `gpu` is "vulkan". `capacity` is that of `gpu` unless it is given. `program` is not changed.

    If it was read from `text` with its locations, buffers get the names that they have there.
    `spec` has values of specialization constants by their ids, and `sizes` has the bytes of other
    open buffers, and of uncounted code, by their names. `workgroup_size` is as for
    `compile_kernels`.
    """
    module, root = program.module, shader_of(program.module)
    source_names, is_vulkan = SourceNames(module, text), (gpu or "").lower() == "vulkan"
    steps = MergeSharedMemory().steps if steps is None else steps
    capacity = capacity_of(gpu) if gpu and capacity is None else capacity
    if root is not None:
        usages = EntryPoints(module, root, spec or {}).merged(explicit_layout, steps)
    elif spec or explicit_layout:
        raise InputError("--spec and --explicit-layout are only for SPIR-V", module.source.name)
    else:
        usages = Functions(module, source_names, is_vulkan, steps).usages()
        if is_vulkan:
            from samebytes.planning.compiled import as_compiled  # Slow to import.

            usages = as_compiled(program, usages, workgroup_size)
    usages = [replace(each, buffers=told_apart(each.buffers)) for each in usages]
    usages = _with_sizes(usages, sizes or {}, module.source.name)
    static_capacity = static_capacity_of(gpu, root is not None) if gpu else None
    return [each.plan(source_names, capacity, static_capacity) for each in usages]


def _with_sizes(usages: list[Usage], sizes: Mapping[str, int], file: str) -> list[Usage]:
    names = [each.name for usage in usages for each in usage.buffers if _takes_size(each)]
    names += [name for usage in usages for name in usage.uncounted]
    for name, size in sizes.items():
        if name not in names:
            listed = f"; there are {', '.join(map(repr, dict.fromkeys(names)))}" if names else ""
            raise InputError(f"no buffer that needs a size is called {name!r}{listed}", file)
        if size < 0:
            raise InputError(f"the size of {name!r} is negative", file)

    def settled(buffer: LiveBuffer) -> LiveBuffer:
        if buffer.size > MOST_BYTES:
            message = f"{buffer.name!r} takes more than 2^60 bytes, which is the limit"
            raise InputError(message, file)
        if not _takes_size(buffer):
            return buffer
        if buffer.name in sizes:
            return replace(buffer, size=max(buffer.size, sizes[buffer.name]), why_open="")
        return replace(buffer, why_open=f"{buffer.why_open}; pass --size {buffer.name}=BYTES")

    counted = [_counted(each, sizes) for each in usages]
    return [replace(each, buffers=[*map(settled, each.buffers)]) for each in counted]


def _counted(usage: Usage, sizes: Mapping[str, int]) -> Usage:
    """With a buffer for all that each piece of uncounted code needs, if its size is given."""
    given = [
        LiveBuffer(name, sizes[name], 1, apart=why)
        for name, why in usage.uncounted.items()
        if sizes.get(name)
    ]
    uncounted = {name: why for name, why in usage.uncounted.items() if name not in sizes}
    return replace(usage, buffers=usage.buffers + given, uncounted=uncounted)


def _takes_size(buffer: LiveBuffer) -> bool:
    return bool(buffer.why_open) and not buffer.is_specialized
