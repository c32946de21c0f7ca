"""What a kernel, and the modules around it, state about how it is run."""

import re
from dataclasses import dataclass

from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.ir.attributes import (
    SpellingError,
    attribute,
    constant_of,
    is_for_the_workgroup,
    misspelled,
    operand_segments,
    parse_integer,
    parse_integers,
    spellings,
)
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.ir.types import is_workgroup_space
from samebytes.patterns import lazy_pattern

_BINDING: Final = lazy_pattern(r"#spi?r?v\.interface_var_abi<\((\d{1,9}), ?(\d{1,9})\)>")
_INDEX_WIDTH: Final = lazy_pattern(r"\bindex(?:,| =) (\d+)")

# Which group of operands has the dynamic size, by how many there are. Clusters came in between.
_GROUP_OF_SIZE: Final = {"gpu.launch": {8: 7, 11: 10}, "gpu.launch_func": {9: 7, 10: 7, 13: 10}}
LAUNCHES: Final = tuple(_GROUP_OF_SIZE)


@final
@dataclass(frozen=True)
class Launch:
    """What a kernel states about how it is run. What it leaves open is empty, or 0.
    `exact_width` is that of the floats whose NaNs, infinities and -0 must be kept."""

    workgroup_size: list[int]
    grid_size: list[int]
    subgroup_size: int
    exact_width: int


def launch_of(kernel: Signature) -> Launch:
    abi = _parameters("spirv.entry_point_abi", attribute(kernel, "spirv.entry_point_abi"))
    known = _three("known_block_size", attribute(kernel, "known_block_size"))
    wanted = _three("workgroup_size", abi.pop("workgroup_size", abi.pop("local_size", None)))
    if known and wanted and known != wanted:
        raise SpellingError(f"it states two workgroup sizes, {known} and {wanted}")
    if _three("known_cluster_size", kernel.attribute("known_cluster_size")) not in ([], [1, 1, 1]):
        raise SpellingError("Vulkan has no clusters")
    grid = _three("known_grid_size", attribute(kernel, "known_grid_size"))
    subgroup, width = [
        parse_integer(key, abi.pop(key, "0")) for key in ("subgroup_size", "target_width")
    ]
    if abi:
        raise misspelled("spirv.entry_point_abi", ", ".join(abi))
    return Launch(known or wanted, grid, subgroup, width)


def is_kernel(signature: Signature) -> bool:
    if signature.name not in ("gpu.func", "func.func"):
        return signature.name == "gpu.launch"
    return (
        signature.attribute("gpu.kernel") is not None
        or (signature.name == "gpu.func" and signature.attribute("kernel") in ("", "unit"))
        or attribute(signature, "spirv.entry_point_abi") is not None
    )


def block_size(kernel: Operation) -> list[int] | None:
    """None unless it is known. A launch's first indices are the sizes of the grid and a block."""
    if kernel.signature.name == "gpu.launch":
        sizes = [constant_of(each) or 0 for each in kernel.operands if each.type == "index"][3:6]
        return sizes if len(sizes) == 3 and min(sizes) > 0 else None
    try:
        if (stated := attribute(kernel.signature, "known_block_size")) is None:
            return launch_of(kernel.signature).workgroup_size or None
        sizes = parse_integers("known_block_size", stated)
    except SpellingError:
        return None
    return sizes if len(sizes) == 3 else None


def dynamic_sizes(launches: list[Operation]) -> list[int | None]:
    """Of dynamic shared memory, for each launch that may state one. None is no constant."""
    sizes: list[int | None] = []
    for launch in launches:
        groups = operand_segments(launch)
        group = _GROUP_OF_SIZE[launch.signature.name].get(len(groups))
        if group is None or min(groups) < 0 or sum(groups) != len(launch.operands):
            if any(each.type == "i32" for each in launch.operands):
                sizes.append(None)
        elif groups[group]:
            size = constant_of(launch.operands[sum(groups[:group])])
            sizes.append(None if size is None or size < 0 else size)
    return sizes


@final
@dataclass(frozen=True)
class LaunchOperands:
    tokens: list[Value]
    grid: list[Value]
    block: list[Value]
    arguments: list[Value]


def launched_with(launch: Operation) -> LaunchOperands:
    """Of a `gpu.launch_func`, or of a `gpu.launch`, which passes no arguments."""
    counts, groups, start = operand_segments(launch), list[list[Value]](), 0
    for count in counts:
        groups.append(launch.operands[start : start + count])
        start += count
    size = _GROUP_OF_SIZE[launch.signature.name].get(len(counts))
    if size is None or counts[1:7] != [1] * 6 or start != len(launch.operands):
        raise SpellingError("its operands must be a grid and a block, as its segments say")
    if any(counts[7:size]):
        raise SpellingError("Vulkan has no clusters")
    sizes = [each[0] for each in groups[1:7]]
    arguments = groups[size + 1] if size + 1 < len(groups) else []
    return LaunchOperands(groups[0], sizes[:3], sizes[3:], arguments)


def first_attribution(kernel: Operation) -> int:
    """Among its block arguments. How many ids and sizes a launch has varies with the version."""
    if kernel.signature.name != "gpu.launch":
        return len(syntax.split_list(kernel.signature.attribute("function_type") or "()"))
    is_index = [each.type == "index" for each in kernel.regions[0].blocks[0].arguments]
    return [*is_index, False].index(False)


def orders_workgroup_memory(barrier: Signature) -> bool:
    """Newer MLIR can limit a barrier to some memory spaces, or to some threads."""
    if not barrier.facts.memory.barrier or barrier.operand_types:
        return False
    if any("." not in key and key not in ("address_spaces", "scope") for key in barrier.entries()):
        return False
    spaces = barrier.attribute("address_spaces")
    if spaces is not None and not any(map(is_workgroup_space, syntax.split_list(spaces))):
        return False
    try:
        return is_for_the_workgroup(barrier)
    except SpellingError:
        return False


def _three(key: str, text: str | None) -> list[int]:
    sizes = [] if text is None else parse_integers(key, text)
    if text is not None and (len(sizes) != 3 or min(sizes) < 1):
        raise SpellingError(f"its {key} must be three positive numbers")
    return sizes


def _parameters(key: str, text: str | None) -> dict[str, str]:
    """Those of such as `#spirv.entry_point_abi<a = 1, b = [2]>`."""
    if text is None:
        return {}
    match = re.fullmatch(r"#spi?r?v\.\w+<(.*)>", text)
    if match is None:
        raise misspelled(key, text)
    pairs = [each.partition("=") for each in syntax.split_list(f"[{match[1]}]")]
    return {name.strip(): value.strip() for name, _, value in pairs}


def descriptor(argument: dict[str, str]) -> tuple[int, int] | None:
    """The set and binding that the attributes of an argument state."""
    for key in spellings("spirv.interface_var_abi"):
        if key in argument:
            match = _BINDING.fullmatch(argument[key])
            if match is None:
                raise misspelled(key, argument[key])
            return int(match[1]), int(match[2])
    return None


@final
@dataclass(frozen=True)
class TargetEnvironment:
    """`limits` go by MLIR's names, and are only those that are stated."""

    version: str
    capabilities: list[str]
    limits: dict[str, int]


def target_environment(scope: Signature) -> TargetEnvironment | None:
    text = attribute(scope, "spirv.target_env")
    if text is None:
        return None
    match = re.search(r"\.vce<v(\d\.\d), ?\[([^]]*)]", text)
    if match is None:
        raise misspelled("spirv.target_env", text)
    limits = re.findall(r"\b(max_compute_\w+|subgroup_size) ?= ?(\d{1,10})\b", text)
    capabilities = match[2].replace(",", " ").split()
    return TargetEnvironment(match[1], capabilities, {key: int(n) for key, n in limits})


def index_width(scope: Signature) -> int | None:
    """What the data layout of a module says."""
    match = _INDEX_WIDTH.search(scope.attribute("dlti.dl_spec") or "")
    return int(match[1]) if match else None
