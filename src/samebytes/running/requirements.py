"""What a kernel needs, against what a device has."""

from collections.abc import Sequence
from math import prod

from samebytes.lowering import Vulkan
from samebytes.lowering.target.features import SUBGROUP_SIZE_CONTROL
from samebytes.lowering.target.interface import Interface, Matrix
from samebytes.lowering.target.limits import demands
from samebytes.lowering.target.vulkan import (
    BFLOAT_TYPE,
    MATRICES,
    ROTATE,
    SIGNED_REMAINDER,
    SUBGROUP_SIZE,
    SUBGROUP_SIZES,
)
from samebytes.program import Program
from samebytes.running.device import Device
from samebytes.running.fusing import fusing_features

# For each of `--enable`, all that a device must have.
ENABLED_BY = {
    "int8": "shaderInt8 storageBuffer8BitAccess",
    "int16": "shaderInt16 storageBuffer16BitAccess",
    "int64": "shaderInt64",
    "float16": "shaderFloat16",
    "float64": "shaderFloat64",
    BFLOAT_TYPE: "shaderBFloat16Type storageBuffer16BitAccess",
    SIGNED_REMAINDER: "maintenance8",
    SUBGROUP_SIZE: "subgroupSizeControl",
    ROTATE: "shaderSubgroupRotate shaderSubgroupRotateClustered",
    MATRICES: "cooperativeMatrix vulkanMemoryModel computeFullSubgroups",
}
_BASIC = "VK_SUBGROUP_FEATURE_BASIC_BIT"
_TRADING = [f"VK_SUBGROUP_FEATURE_{each}_BIT" for each in ("ARITHMETIC", "SHUFFLE", "CLUSTERED")]


def vulkan_of(device: Device, program: Program) -> Vulkan:
    """Later versions would let the size of a subgroup vary. Even in this one a driver may run fewer
    lanes than its `subgroupSize`, as Intel's does."""
    offered = set(device.features)
    features = [name for name, needed in ENABLED_BY.items() if offered.issuperset(needed.split())]
    size = device.limits["minSubgroupSize"] if offered.issuperset(_TRADING) else 0
    return Vulkan("vulkan1.1", features + fusing_features(device, program), size)


def required_subgroup_size(interface: Interface, features: list[str], device: Device) -> int | None:
    """What its pipeline must ask for, so that the lanes that run are those that the kernel sees.
    None if it has no use for subgroups, or the device leaves no choice."""
    limits = device.limits
    least, most, usual = (
        limits["minSubgroupSize"],
        limits["maxSubgroupSize"],
        limits["subgroupSize"],
    )
    if least == most or not (interface.matrices or _BASIC in features):
        return None
    needed = max(least, interface.least_subgroup_size)
    sizes = [
        size
        for size in SUBGROUP_SIZES
        if needed <= size <= most
        and prod(interface.workgroup_size) <= size * limits["maxComputeWorkgroupSubgroups"]
    ]
    if _is_stated(interface, features):
        return interface.subgroup_size if interface.subgroup_size in sizes else None
    return usual if usual in sizes else max(sizes, default=None)


def _is_stated(interface: Interface, features: list[str]) -> bool:
    """Whether the kernel relies on a size that it states."""
    return interface.subgroup_size is not None and SUBGROUP_SIZE_CONTROL in features


def shortfalls(
    interface: Interface, features: list[str], grid: Sequence[int], longest: int, device: Device
) -> list[str]:
    """Each is what the kernel needs and the device lacks. Its largest buffer is `longest`."""
    limits = dict(device.limits)
    least, most = limits["minSubgroupSize"], limits["maxSubgroupSize"]
    sure = least if least == most else required_subgroup_size(interface, features, device)
    limits["subgroupSize"] = sure or least
    found = [f"needs {each}, which it lacks" for each in features if each not in device.features]
    if longest > limits["maxStorageBufferRange"]:
        found.append(
            f"needs {longest:,} bytes in one buffer, but it has {limits['maxStorageBufferRange']:,}"
        )
    for each in demands(interface, Vulkan()):
        limit = limits[each.limit]
        if isinstance(limit, int) and each.amount > limit and each.limit != "maxStorageBufferRange":
            found.append(each.excess(f"it has {limit:,}"))
    for what, amounts, key in (
        ("threads", interface.workgroup_size, "maxComputeWorkGroupSize"),
        ("workgroups", grid, "maxComputeWorkGroupCount"),
    ):
        found += [
            f"needs {amount:,} {what} along {axis}, but it has {limit:,} ({key})"
            for axis, amount, limit in zip("xyz", amounts, limits[key], strict=True)
            if amount > limit
        ]
    if _is_stated(interface, features) and interface.subgroup_size != sure:
        found.append(
            f"needs subgroups of {interface.subgroup_size}, but it has those of {least} to {most}, "
            f"and at most {limits['maxComputeWorkgroupSubgroups']} of a size that is asked for"
        )
    full = sure or device.limits["subgroupSize"]
    if interface.matrices and interface.workgroup_size[0] % full:
        found.append(f"has matrices, so its threads along x must be a multiple of {full}")
    offered = [_matrices_of(*each) for each in device.products]
    for needed in interface.matrices if offered else []:
        if not any(_serves(each, needed) for each in offered):
            has = "; ".join(map(_spelled, offered))
            found.append(f"needs the matrices {_spelled(needed)}, but it has only {has}")
    return found


def _matrices_of(m: int, n: int, k: int, a: str, b: str, c: str) -> list[Matrix]:
    return [Matrix(m, k, a, "A"), Matrix(k, n, b, "B"), Matrix(m, n, c, "C")]


def _serves(offered: list[Matrix], needed: list[Matrix]) -> bool:
    """One that is not multiplied has no sign."""
    signless = [Matrix(e.rows, e.columns, e.type.lstrip("s"), e.use) for e in offered]
    return needed == offered or (len(needed) == 1 and needed[0] in signless)


def _spelled(matrices: list[Matrix]) -> str:
    return ", ".join(f"{each.rows}x{each.columns}x{each.type}" for each in matrices)
