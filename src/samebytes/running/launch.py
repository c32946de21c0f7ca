"""Compiling a kernel for a device, and running it on arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral

from samebytes.errors import InputError
from samebytes.lowering import Compiled, Vulkan, compile_kernels
from samebytes.lowering.interface import Global, Interface
from samebytes.lowering.messages import LOG_WORDS
from samebytes.lowering.types import INT
from samebytes.lowering.views import least_bytes
from samebytes.lowering.vulkan import MATRICES, SUBGROUP_SIZE, TYPE_FEATURES
from samebytes.program import Program
from samebytes.running import log
from samebytes.running.arguments import Array, Buffer, constant_bytes
from samebytes.running.device import Device, Dispatch
from samebytes.running.requirements import shortfalls, vulkan_of


@dataclass(frozen=True)
class Run:
    """A sequence of the arrays afterwards. `seconds` is the device's time for the fastest round."""

    arrays: list[Array]
    printed: str
    seconds: float
    warnings: list[str]

    def __iter__(self) -> Iterator[Array]:
        return iter(self.arrays)

    def __getitem__(self, index: int) -> Array:
        return self.arrays[index]

    def __len__(self) -> int:
        return len(self.arrays)


class KernelError(Exception):
    """An assertion of the kernel failed. `run` is what it left."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def compile_for(
    device: Device,
    program: Program,
    workgroup_size: Sequence[int] | None = None,
    kernel: str | None = None,
) -> Compiled:
    """With all that the device has. One that needs more is compiled too, so that running it can say
    what is missing. If a `kernel` is named, the others are left out."""
    vulkan = vulkan_of(device)

    def with_features(features: list[str]) -> Compiled:
        target = Vulkan(vulkan.version, features, vulkan.subgroup_size)
        return compile_kernels(
            program, target, workgroup_size, no_alias=True, checks_limits=False, only=kernel
        )

    try:
        compiled = with_features(vulkan.features)
    except InputError:
        return with_features([*vulkan.features, *TYPE_FEATURES.values(), MATRICES, SUBGROUP_SIZE])
    least, most = device.limits["minSubgroupSize"], device.limits["maxSubgroupSize"]
    stated = [each.subgroup_size or least for each in compiled.interfaces]
    if "subgroupSizeControl" in compiled.features and not all(least <= n <= most for n in stated):
        with suppress(InputError):  # Shared memory may stand in for subgroups that it lacks.
            return with_features([each for each in vulkan.features if each != SUBGROUP_SIZE])
    return compiled


def run_compiled(
    device: Device,
    compiled: Compiled,
    arguments: Sequence[object],
    grid: int | Sequence[int] | None = None,
    kernel: str | None = None,
    rounds: int = 1,
) -> Run:
    """Each array has a buffer of its own, and is left as it is."""
    interface = _chosen(compiled, kernel)
    groups, (buffers, pushed) = _grid(interface, grid), _passed(interface, arguments)
    sizes = [each.size for each in buffers] + [least_bytes(each.type) for each in interface.globals]
    if lacking := shortfalls(interface, compiled.features, groups, max(sizes, default=0), device):
        raise InputError(
            f"{device.name} cannot run '{interface.name}', which " + "\n  and ".join(lacking)
        )
    if rounds < 1:
        raise InputError("it needs at least one round")
    bound = {
        (b.set, b.binding): each.to_bytes()
        for b, each in zip(interface.buffers, buffers, strict=True)
    }
    bound |= {(0, each.binding): _initial(each) for each in interface.globals}
    if interface.log_binding is not None:
        bound[0, interface.log_binding] = bytes(4 * LOG_WORDS)
    job = Dispatch(
        compiled.shader.spirv(),
        list(bound.values()),
        groups,
        interface.name,
        pushed,
        {place: number for number, place in enumerate(bound)},
        subgroup_size=interface.subgroup_size
        if "subgroupSizeControl" in compiled.features
        else None,
        has_full_subgroups=bool(interface.matrices) and "computeFullSubgroups" in device.features,
        rounds=rounds,
    )
    contents, seconds = device.dispatch(job)
    arrays = [each.array_in(data) for each, data in zip(buffers, contents, strict=False)]
    if interface.log_binding is None:
        return Run(arrays, "", seconds, compiled.warnings)
    lost = ["warning: the kernel printed more than its log holds"] * log.is_full(contents[-1])
    run = Run(
        arrays, log.printed_in(contents[-1], interface.messages), seconds, compiled.warnings + lost
    )
    if (failure := log.failure_in(contents[-1], interface.messages)) is not None:
        raise KernelError(f"an assertion of '{interface.name}' failed: {failure}", run)
    return run


def _chosen(compiled: Compiled, name: str | None) -> Interface:
    named = [each for each in compiled.interfaces if name in (None, each.name)]
    if len(named) != 1:
        names = ", ".join(each.name for each in compiled.interfaces)
        raise InputError(f"name one of its kernels with --kernel: {names}")
    return named[0]


def _grid(interface: Interface, given: int | Sequence[int] | None) -> list[int]:
    if given is None and interface.grid_size is None:
        raise InputError(
            f"'{interface.name}' states no grid; give its workgroups with --grid X,Y,Z"
        )
    counts = (interface.grid_size or []) if given is None else given
    numbers = list(counts) if isinstance(counts, Sequence) else [counts]
    if not 1 <= len(numbers) <= 3 or not all(isinstance(n, Integral) and n > 0 for n in numbers):
        raise InputError(f"a grid is one to three positive numbers, unlike {given}")
    groups = [*map(int, numbers), 1, 1][:3]
    if interface.grid_size not in (None, groups):
        raise InputError(f"'{interface.name}' states the grid {interface.grid_size}, not {groups}")
    return groups


def _passed(interface: Interface, arguments: Sequence[object]) -> tuple[list[Buffer], bytes]:
    types = interface.argument_types
    if len(arguments) != len(types):
        raise InputError(
            f"'{interface.name}' takes ({', '.join(types)}), but got {len(arguments)} arguments"
        )
    buffers, pushed = dict[int, Buffer](), bytearray(interface.push_constant_bytes)
    for binding in interface.buffers:
        with _about(binding.argument, binding.type):
            buffers[binding.argument] = Buffer(arguments[binding.argument], binding.type)
    for each in interface.push_constants:
        with _about(each.argument, types[each.argument]):
            if each.meaning == "value":
                data = constant_bytes(arguments[each.argument], types[each.argument], each.type)
            else:
                data = constant_bytes(buffers[each.argument].numbers[each.meaning], "index", INT)
        pushed[each.offset : each.offset + len(data)] = data
    return list(buffers.values()), bytes(pushed)


@contextmanager
def _about(argument: int, type: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"argument {argument + 1} is for {type}, but {error.message}") from None


def _initial(variable: Global) -> bytes:
    unit = bytes.fromhex(variable.initial or "00")
    return unit * (least_bytes(variable.type) // len(unit))
