"""The most shared memory that one workgroup can have, in KiB.

NVIDIA's are the opt-in limits that CCCL's architecture traits give, AMD's are those that LLVM's
AMDGPU back end enforces, and Vulkan's is the least that a device may offer. The limits on static
shared memory are those that ptxas enforces.
"""

import re

from samebytes.errors import InputError

_KIB = {
    "sm_60 sm_61 sm_62": 48,
    "sm_70 sm_72": 96,
    "sm_75": 64,
    "sm_80": 163,
    "sm_86": 99,
    "sm_87": 163,
    "sm_88 sm_89": 99,
    "sm_90 sm_100 sm_103 sm_110": 227,
    "sm_120 sm_121": 99,
    "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1200 gfx1201": 64,
    "gfx950": 160,
    "vulkan": 16,
}

CAPACITIES = {name: kib * 1024 for names, kib in _KIB.items() for name in names.split()}

# Of each kind's best known model.
_PROCESSORS = {"sm_80": 108, "sm_86": 82, "sm_89": 128, "sm_100": 148, "sm_120": 170, "gfx942": 304}

NVIDIA_STATIC_BYTES = 48 * 1024


def capacity_of(gpu: str) -> int:
    """`sm_90a` is `sm_90` with more instructions."""
    name = gpu.lower()
    name = re.sub(r"^(sm_(?:90|1\d\d))[af]$", r"\1", name)
    if name not in CAPACITIES:
        raise InputError(
            f"no GPU is called '{gpu}'; give --capacity, or one of {', '.join(CAPACITIES)}"
        )
    return CAPACITIES[name]


def processors_of(gpu: str) -> int:
    """An H100's, unless we know better."""
    return _PROCESSORS.get(gpu if gpu.startswith("gfx") else gpu.rstrip("af"), 132)


def check_name(gpu: str, prefixes: tuple[str, ...]) -> None:
    """Raises `InputError` unless it is one of the GPUs whose names begin so."""
    gpus = [each for each in CAPACITIES if each.startswith(prefixes)]
    if re.sub(r"^(sm_\d+)[af]$", r"\1", str(gpu)) not in gpus:
        raise InputError(f"no GPU is called {gpu!r}; give sm_90a or one of {', '.join(gpus)}")


def static_capacity_of(gpu: str, is_shader: bool = False) -> int | None:
    """How much of that a kernel can declare, unless it is all. The rest is for dynamic shared
    memory, except in code for one architecture alone, such as `sm_90a`. A shader is never that."""
    name, capacity = gpu.lower(), capacity_of(gpu)
    is_limited = name.startswith("sm_") and (is_shader or not name.endswith("a"))
    return NVIDIA_STATIC_BYTES if is_limited and capacity > NVIDIA_STATIC_BYTES else None
