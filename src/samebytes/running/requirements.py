"""What a kernel needs, against what a device has."""

from collections.abc import Sequence

from samebytes.lowering import Vulkan
from samebytes.lowering.interface import Interface, Matrix
from samebytes.lowering.limits import demands
from samebytes.lowering.vulkan import BFLOAT_TYPE, MATRICES, ROTATE, SIGNED_REMAINDER, SUBGROUP_SIZE
from samebytes.running.device import Device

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
    ROTATE: "shaderSubgroupRotateClustered",
    MATRICES: "cooperativeMatrix vulkanMemoryModel",
}
_TRADING = [f"VK_SUBGROUP_FEATURE_{each}_BIT" for each in ("ARITHMETIC", "SHUFFLE", "CLUSTERED")]


def vulkan_of(device: Device) -> Vulkan:
    """Later versions would let the size of a subgroup vary."""
    offered = set(device.features)
    features = [name for name, needed in ENABLED_BY.items() if offered.issuperset(needed.split())]
    size = device.limits["subgroupSize"] if offered.issuperset(_TRADING) else 0
    return Vulkan("vulkan1.1", features, size)


def shortfalls(
    interface: Interface, features: list[str], grid: Sequence[int], longest: int, device: Device
) -> list[str]:
    """Each is what the kernel needs and the device lacks. Its largest buffer is `longest`."""
    limits = dict(device.limits)
    lanes = limits["subgroupSize"] = interface.subgroup_size or limits["subgroupSize"]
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
    least, most = limits["minSubgroupSize"], limits["maxSubgroupSize"]
    if "subgroupSizeControl" in features and not least <= lanes <= most:
        found.append(f"needs subgroups of {lanes}, but it has those of {least} to {most}")
    if interface.matrices and interface.workgroup_size[0] % lanes:
        found.append(f"has matrices, so its threads along x must be a multiple of {lanes}")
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
