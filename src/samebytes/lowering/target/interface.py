"""How a host calls a compiled kernel."""

from dataclasses import dataclass, field
from typing import final

from samebytes.alignment import aligned
from samebytes.ir.launch import Launch
from samebytes.ir.types import element, element_size
from samebytes.legalize import DeclinedError
from samebytes.lowering.target.memref_types import is_global, static_numbers
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, is_wide
from samebytes.lowering.target.vulkan import Vulkan


@final
@dataclass(frozen=True)
class Binding:
    """A storage buffer. If it has `no_alias`, no other argument may be the same buffer."""

    binding: int
    argument: int
    type: str
    set: int = 0
    no_alias: bool = False
    is_written: bool = False


@final
@dataclass(frozen=True)
class Global:
    """A storage buffer at set 0 that is no argument. It starts as the hexadecimal bytes `initial`,
    repeated."""

    binding: int
    name: str
    type: str
    initial: str


@final
@dataclass(frozen=True)
class Message:
    """A format with the types of its values, or the text of an assertion."""

    text: str
    types: list[str]


@final
@dataclass(frozen=True)
class Matrix:
    """`use` is A, B or C. A `type` such as `si8` is signed."""

    rows: int
    columns: int
    type: str
    use: str


@final
@dataclass(frozen=True)
class PushConstant:
    """`meaning` is "value" for a scalar, and for a memref "offset", or such as "size 0" or
    "stride 1". Those count elements."""

    offset: int
    type: str
    argument: int
    meaning: str


@final
@dataclass(frozen=True)
class Interface:
    """`shared_bytes` is the sum of the shader's own Workgroup variables, once they are merged.
    `subgroup_size` and `grid_size` are None unless the kernel states them. Each list of `matrices`
    must be part of a product that the device has."""

    name: str
    workgroup_size: list[int]
    buffers: list[Binding]
    push_constants: list[PushConstant]
    push_constant_bytes: int
    shared_bytes: int = 0
    subgroup_size: int | None = None
    grid_size: list[int] | None = None
    argument_types: list[str] = field(default_factory=list)
    least_subgroup_size: int = 1
    globals: list[Global] = field(default_factory=list)
    log_binding: int | None = None
    messages: list[Message] = field(default_factory=list)
    matrices: list[list[Matrix]] = field(default_factory=list)


def interface_of(
    name: str,
    launch: Launch,
    types: list[str],
    descriptors: dict[int, tuple[int, int]],
    apart: list[int],
    vulkan: Vulkan,
) -> Interface:
    """`descriptors` has the set and binding of each argument that states them, and `apart` those
    that no other is. Raises `DeclinedError` for an argument that Vulkan cannot pass."""
    memrefs = [argument for argument, type in enumerate(types) if type.startswith("memref<")]
    if descriptors and list(descriptors) != memrefs:
        raise DeclinedError("spirv.interface_var_abi must be on every memref, and on no scalar")
    if len(set(descriptors.values())) < len(descriptors):
        raise DeclinedError("two arguments have one binding")
    buffers: list[Binding] = []
    pushed: list[PushConstant] = []
    end = 0
    for argument, type in enumerate(types):
        if type.startswith("memref<"):
            if not is_global(type):
                raise DeclinedError(f"an argument must be in global memory, unlike {type}")
            group, binding = descriptors.get(argument, (0, len(buffers)))
            buffers.append(Binding(binding, argument, type, group, argument in apart))
            needed = [
                (INT, meaning) for meaning, size in static_numbers(type).items() if size is None
            ]
        elif (element(type) == BOOL and type != BOOL) or type.startswith("!") or is_wide(type):
            raise DeclinedError(f"an argument cannot be a {type}")
        else:
            needed = [({BOOL: INT, BFLOAT: SINGLE}.get(type) or vulkan.convert(type), "value")]
        for pushed_type, meaning in needed:
            size = element_size(pushed_type) or 1
            pushed.append(PushConstant(aligned(end, size), pushed_type, argument, meaning))
            end = pushed[-1].offset + size
    return Interface(
        name,
        launch.workgroup_size,
        buffers,
        pushed,
        aligned(end, 4),
        subgroup_size=launch.subgroup_size or None,
        grid_size=launch.grid_size or None,
        argument_types=types,
    )
