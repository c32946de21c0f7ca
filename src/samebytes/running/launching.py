"""Compiling a kernel for a device, and launching it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Protocol

from samebytes.errors import InputError
from samebytes.lowering import Compiled, Vulkan
from samebytes.lowering.compiler import lower_kernels, prepare
from samebytes.lowering.emit.sanitizer import FAULTS
from samebytes.lowering.target.dimensions import three_dimensions
from samebytes.lowering.target.interface import Global, Interface
from samebytes.lowering.target.log_format import LOG_WORDS
from samebytes.lowering.target.memref_types import least_bytes
from samebytes.lowering.target.value_types import INT
from samebytes.lowering.target.vulkan import MATRICES, SUBGROUP_SIZE, TYPE_FEATURES
from samebytes.program import Program
from samebytes.running import faults, log
from samebytes.running.arguments import Array, Buffer, constant_bytes
from samebytes.running.device import Device, Dispatch, Resident
from samebytes.running.requirements import required_subgroup_size, shortfalls, vulkan_of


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
    """An assertion of the kernel failed, or an access was out of bounds. `run` is what it left, and
    `line` and `column` are those of the access, or 0."""

    def __init__(self, message: str, run: Run, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.run = run
        self.line = line
        self.column = column


@dataclass(frozen=True)
class Launched:
    """`contents` are those of the buffers that were given as bytes. `run` has no arrays yet."""

    contents: list[bytes]
    run: Run
    fault: faults.Fault | None

    def finished(self, run: Run) -> Run:
        if self.fault is not None:
            raise KernelError(self.fault.message, run, self.fault.line, self.fault.column)
        return run


class Shaped(Protocol):
    """A memref, with its sizes, offset and strides by the names that push constants have."""

    @property
    def numbers(self) -> Mapping[str, int]: ...


def compile_for(
    device: Device,
    program: Program,
    workgroup_size: int | Sequence[int] | None = None,
    kernel: str | None = None,
    *,
    checks: bool = True,
) -> Compiled:
    """With all that the device has. One that needs more is compiled too, so that running it can say
    what is missing. If a `kernel` is named, the others are left out. With `checks`, it reports its
    accesses out of bounds, which takes time."""
    prepare(program)
    return lowered_for(device, program, workgroup_size, kernel, checks, no_alias=True)


def lowered_for(
    device: Device,
    prepared: Program,
    workgroup_size: int | Sequence[int] | None,
    kernel: str | None,
    checks: bool,
    no_alias: bool,
) -> Compiled:
    vulkan = vulkan_of(device, prepared)

    def with_features(features: list[str]) -> Compiled:
        target = Vulkan(vulkan.version, features, vulkan.subgroup_size)
        return lower_kernels(
            prepared,
            target,
            workgroup_size,
            no_alias=no_alias,
            checks_limits=False,
            checks_itself=checks,
            only=kernel,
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
    """One kernel alone. Each array has a buffer of its own, and is left as it is."""
    interface = _chosen(compiled, kernel)
    groups = groups_of(interface.name, interface.grid_size, grid)
    expect_count(interface.name, interface.argument_types, arguments)
    buffers: dict[int, Buffer] = {}
    for binding in interface.buffers:
        with about_argument(binding.argument, binding.type):
            buffers[binding.argument] = Buffer(arguments[binding.argument], binding.type)
    pushed = push_constants(interface, arguments, buffers)
    check_device(device, compiled, interface, groups, [each.size for each in buffers.values()])
    bound = [each.to_bytes() for each in buffers.values()]
    launched = launch(device, compiled, interface, groups, bound, pushed, {}, rounds)
    pairs = zip(buffers.values(), launched.contents, strict=False)
    arrays = [buffer.array_in(data) for buffer, data in pairs]
    warnings = launched.run.warnings + compiled.host_work
    return launched.finished(replace(launched.run, arrays=arrays, warnings=warnings))


def check_device(
    device: Device, compiled: Compiled, interface: Interface, groups: list[int], sizes: list[int]
) -> None:
    """`sizes` are those of the arguments' buffers."""
    longest = max([0, *sizes, *[least_bytes(each.type) for each in interface.globals]])
    if lacking := shortfalls(interface, compiled.features, groups, longest, device):
        raise InputError(
            f"{device.name} cannot run '{interface.name}', which " + "\n  and ".join(lacking)
        )


def launch(
    device: Device,
    compiled: Compiled,
    interface: Interface,
    groups: list[int],
    buffers: Sequence[bytes | Resident],
    pushed: bytes,
    globals: Mapping[str, Resident],
    rounds: int = 1,
) -> Launched:
    """A global that is not among `globals` starts from its initial value."""
    if rounds < 1:
        raise InputError("it needs at least one round")
    bound = {(b.set, b.binding): each for b, each in zip(interface.buffers, buffers, strict=True)}
    bound |= {(0, g.binding): globals.get(g.name) or _initial(g) for g in interface.globals}
    if interface.log_binding is not None:
        bound[0, interface.log_binding] = bytes(4 * LOG_WORDS)
    job = Dispatch(
        compiled.shader.spirv(),
        list(bound.values()),
        groups,
        interface.name,
        pushed,
        {place: number for number, place in enumerate(bound)},
        subgroup_size=required_subgroup_size(interface, compiled.features, device),
        has_full_subgroups=bool(interface.matrices) and "computeFullSubgroups" in device.features,
        rounds=rounds,
    )
    contents, seconds = device.dispatch(job)
    after, fault = dict(zip(bound, contents, strict=True)), None
    for each in [each for each in interface.globals if each.name == FAULTS]:
        fault = faults.first_in(after[0, each.binding], compiled, interface, groups, device.name)
    if interface.log_binding is None:
        return Launched(contents, Run([], "", seconds, compiled.warnings), fault)
    written, warnings = after[0, interface.log_binding], list(compiled.warnings)
    if log.is_full(written):
        warnings.append("warning: the kernel printed more than its log holds")
    if fault is None and (failure := log.failure_in(written, interface.messages)) is not None:
        fault = faults.Fault(f"an assertion of '{interface.name}' failed: {failure}")
    printed = log.printed_in(written, interface.messages)
    return Launched(contents, Run([], printed, seconds, warnings), fault)


def _chosen(compiled: Compiled, name: str | None) -> Interface:
    named = [each for each in compiled.interfaces if name in (None, each.name)]
    if len(named) != 1:
        names = ", ".join(each.name for each in compiled.interfaces)
        raise InputError(f"name one of its kernels with --kernel: {names}")
    if name is None and compiled.host_work:
        raise InputError(
            f"its host does more than launch '{named[0].name}'; call samebytes.run for all of "
            "it, or name the kernel to run that alone"
        )
    return named[0]


def groups_of(name: str, stated: list[int] | None, given: int | Sequence[int] | None) -> list[int]:
    if given is None and stated is None:
        raise InputError(f"'{name}' states no grid; give its workgroups with --grid X,Y,Z")
    groups = three_dimensions("a grid", stated if given is None else given)
    if stated not in (None, groups):
        raise InputError(f"'{name}' states the grid {stated}, not {groups}")
    return groups


def expect_count(name: str, types: Sequence[str], arguments: Sequence[object]) -> None:
    if len(arguments) != len(types):
        raise InputError(f"'{name}' takes ({', '.join(types)}), but got {len(arguments)} arguments")


def push_constants(
    interface: Interface, arguments: Sequence[object], memrefs: Mapping[int, Shaped]
) -> bytes:
    types, pushed = interface.argument_types, bytearray(interface.push_constant_bytes)
    for each in interface.push_constants:
        with about_argument(each.argument, types[each.argument]):
            if each.meaning == "value":
                data = constant_bytes(arguments[each.argument], types[each.argument], each.type)
            else:
                data = constant_bytes(memrefs[each.argument].numbers[each.meaning], "index", INT)
        pushed[each.offset : each.offset + len(data)] = data
    return bytes(pushed)


@contextmanager
def about_argument(argument: int, type: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"argument {argument + 1} is for {type}, but {error.message}") from None


def _initial(variable: Global) -> bytes:
    unit = bytes.fromhex(variable.initial or "00")
    return unit * (least_bytes(variable.type) // len(unit))
