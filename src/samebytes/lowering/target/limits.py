"""How much of a device a kernel takes, beside what devices have."""

from dataclasses import dataclass
from math import prod
from typing import Final, final

from samebytes.ir.core import Module, Operation
from samebytes.ir.launch import TargetEnvironment
from samebytes.ir.syntax import unquoted_bytes
from samebytes.lowering.target.features import PRESERVING, ROUNDING
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.memref_types import least_bytes
from samebytes.lowering.target.vulkan import RELAXED_FLOATS, SPIRV_VERSIONS, Vulkan
from samebytes.spirv.dialect import items_of, shader_of
from samebytes.spirv.shader import Shader

_WORD: Final = (1 << 32) - 1


@final
@dataclass(frozen=True)
class Demand:
    """A kernel takes `amount` of `what`, which Vulkan calls `limit`. Every device has
    `guaranteed`, and none that we know of has over `ceiling`."""

    amount: int
    what: str
    limit: str
    guaranteed: int
    ceiling: int

    def excess(self, bound: str) -> str:
        return f"needs {self.amount:,} {self.what}, but {bound} ({self.limit})"


def demands(interface: Interface, vulkan: Vulkan) -> list[Demand]:
    is_new = vulkan.version >= "vulkan1.4"
    threads, pushed, sets = (256, 256, 7) if is_new else (128, 128, 4)
    size, buffers, grid = interface.workgroup_size, interface.buffers, interface.grid_size or [1]
    types = [each.type for each in buffers] + [each.type for each in interface.globals]
    longest = max([least_bytes(each) for each in types], default=0)
    bound = len(types) if interface.log_binding is None else len(types) + 1
    lanes = max(1, interface.subgroup_size or vulkan.subgroup_size)
    used_sets = max([each.set + 1 for each in buffers], default=0)
    shared, constants = interface.shared_bytes, interface.push_constant_bytes
    return [
        Demand(
            prod(size), "threads in a workgroup", "maxComputeWorkGroupInvocations", threads, 2048
        ),
        Demand(size[2], "threads along z", "maxComputeWorkGroupSize", 64, 2048),
        Demand(shared, "bytes of shared memory", "maxComputeSharedMemorySize", 1 << 14, 1 << 18),
        Demand(constants, "bytes of push constants", "maxPushConstantsSize", pushed, 4096),
        Demand(bound, "storage buffers", "maxPerStageDescriptorStorageBuffers", 4, 65_535),
        Demand(used_sets, "descriptor sets", "maxBoundDescriptorSets", sets, 32),
        Demand(longest, "bytes in one buffer", "maxStorageBufferRange", 1 << 27, _WORD),
        Demand(max(grid), "workgroups along one axis", "maxComputeWorkGroupCount", 65_535, _WORD),
        Demand(interface.least_subgroup_size, "threads in a subgroup", "subgroupSize", lanes, 128),
    ]


def beyond_environment(
    interface: Interface, capabilities: list[str], vulkan: Vulkan, stated: TargetEnvironment
) -> list[str]:
    """Where a shader asks for more than the kernel's `spirv.target_env` says that a device has."""
    found = []
    if vulkan.spirv > stated.version:
        targets = [name for name, each in SPIRV_VERSIONS.items() if each <= stated.version]
        remedy = f" (pass --target {max(targets)})" if targets else ""
        found.append(f"SPIR-V {vulkan.spirv}{remedy}")
    offered = list(stated.capabilities)
    if any(each.startswith("GroupNonUniform") for each in offered):
        offered.append("GroupNonUniform")  # Each of the others implies it.
    for each in capabilities:
        if each not in offered:
            is_for_floats = each in (PRESERVING, ROUNDING)
            remedy = f" (or pass --enable {RELAXED_FLOATS})" if is_for_floats else ""
            found.append(f"the capability {each}{remedy}")
    for key, amount in (
        ("max_compute_shared_memory_size", interface.shared_bytes),
        ("max_compute_workgroup_invocations", prod(interface.workgroup_size)),
    ):
        if amount > stated.limits.get(key, amount):
            found.append(f"a {key} of {amount:,}")
    return found


def shared_bytes(module: Module) -> dict[str, int]:
    """For each entry point of a shader that we assembled."""
    root = shader_of(module)
    assert root is not None
    shader = Shader(root, module.signatures)
    variables: dict[str, list[Operation]] = {}
    for op in shader.all("spv.EntryPoint"):
        name = unquoted_bytes(items_of(op.signature)[1]).decode(errors="surrogateescape")
        variables[name] = shader.workgroup_variables(op)
    if not any(variables.values()):
        return dict.fromkeys(variables, 0)
    from samebytes.analysis.shared_memory.shader_sizes import Shapes  # Slow to import.
    from samebytes.spirv.constants import Constants

    shapes = Shapes(shader, Constants(shader, {}))
    return {
        name: sum([shapes.footprint(each).size or 0 for each in its_variables])
        for name, its_variables in variables.items()
    }
