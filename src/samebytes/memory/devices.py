"""The most shared memory that one workgroup can have, in KiB.

NVIDIA's are the opt-in limits that CCCL's architecture traits give, AMD's are those that LLVM's
AMDGPU back end enforces, and Vulkan's is the least that a device may offer.
"""

from samebytes.errors import InputError

_KIB = {
    "sm_60 sm_61 sm_62": 48,
    "sm_70": 96,
    "sm_75": 64,
    "sm_80 sm_87": 163,
    "sm_86 sm_88 sm_89 sm_120 sm_121": 99,
    "sm_90 sm_100 sm_103 sm_110": 227,
    "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1200 gfx1201": 64,
    "gfx950": 160,
    "vulkan": 16,
}

CAPACITIES = {name: kib * 1024 for names, kib in _KIB.items() for name in names.split()}


def capacity_of(gpu: str) -> int:
    """`sm_90a` is `sm_90` with more instructions."""
    name = gpu.lower()
    name = name.rstrip("af") if name.startswith("sm_") else name
    if name not in CAPACITIES:
        raise InputError(
            f"no GPU is called '{gpu}'; give --capacity, or one of {', '.join(CAPACITIES)}"
        )
    return CAPACITIES[name]
