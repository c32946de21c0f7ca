"""One function for each command, but for `check`, which has a package of its own."""

from collections.abc import Iterable, Mapping, Sequence

from samebytes import files
from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING
from samebytes.program import Input, Reader
from samebytes.program.reader import contents_of

if TYPE_CHECKING:  # These are slow to import, so each function imports what it needs.
    from samebytes.lowering import Compiled
    from samebytes.planning import Plan
    from samebytes.running import Device, Run


def optimize(
    source: Input, passes: str = "normalize", *, generic: bool = False, any_order: bool = False
) -> str:
    """What `samebytes opt` prints. SPIR-V comes out as text; `Program.spirv` gives the binary."""
    if passes == "normalize":
        return Reader().normal_form(source, "", 1, any_order).text(generic=generic)
    program = Reader().read(source)
    program.run(passes, any_order=any_order)
    return program.text(generic=generic)


def fingerprint(source: Input, *, any_order: bool = False) -> str:
    """What `samebytes hash` prints before the file's name."""
    return Reader(strip_debug=True).fingerprint(source, "", any_order)


def diff(
    old: Input,
    new: Input | None = None,
    *,
    normalize: bool = True,
    any_order: bool = False,
    only_pass: str | None = None,
    reader: Reader | None = None,
) -> str:
    """What `samebytes diff` prints, for two programs, or for one or two logs of passes. Of one log,
    it can show `only_pass`."""
    from samebytes.mlir.dumps import are_logs

    if only_pass is not None and new is not None:
        raise InputError("a pass can be chosen only in one log, not in two files")
    reader = reader or Reader(locations=True)
    inputs = [contents_of(each, "") for each in (old, new) if each is not None]
    if new is not None and not are_logs(inputs):
        first, second = [reader.read(*each) for each in inputs]
        return first.diff(second, normalize=normalize, any_order=any_order)

    from samebytes.program.pass_logs import LogComparer, states_of

    comparer, logs = (
        LogComparer(reader, normalize, any_order),
        [states_of(*each) for each in inputs],
    )
    if only_pass is not None:
        return comparer.changes_of(only_pass, logs[0])
    return comparer.changes(logs[0]) if new is None else comparer.parting(*logs)


def compile_shader(
    source: Input,
    target: str = "vulkan1.1",
    features: Iterable[str] = (),
    workgroup_size: int | Sequence[int] | None = None,
    *,
    no_alias: bool = False,
    subgroup_size: int = 0,
    explain: bool = False,
    any_order: bool = False,
    reader: Reader | None = None,
) -> "Compiled":
    """What `samebytes compile` makes."""
    from samebytes.lowering import Vulkan, compile_kernels

    vulkan = Vulkan(target, features, subgroup_size)
    program = (reader or Reader(locations=True)).read(source)
    return compile_kernels(
        program, vulkan, workgroup_size, explain=explain, no_alias=no_alias, any_order=any_order
    )


def run(
    source: Input,
    *arguments: object,
    grid: int | Sequence[int] | None = None,
    kernel: str | None = None,
    workgroup_size: int | Sequence[int] | None = None,
    rounds: int | None = None,
    device: "Device | str" = "",
    reader: Reader | None = None,
) -> "Run":
    """What `samebytes run` does, on NumPy arrays and numbers. `device` is one that is open, or a
    part of the name of one. With `rounds`, it is timed that often with no checks."""
    from contextlib import nullcontext

    from samebytes.running import Device, run_program

    program = (reader or Reader(locations=True)).read(source)
    with Device(device) if isinstance(device, str) else nullcontext(device) as opened:
        return run_program(opened, program, arguments, kernel, grid, workgroup_size, rounds)


def plan(
    source: Input,
    capacity: int | None = None,
    *,
    gpu: str | None = None,
    steps: int | None = None,
    spec: Mapping[int, int] | None = None,
    sizes: Mapping[str, int] | None = None,
    explicit_layout: bool = False,
    workgroup_size: int | Sequence[int] | None = None,
    repack: bool = False,
    reader: Reader | None = None,
) -> "list[Plan]":
    """What `samebytes plan` works out: one plan for a CSV, or one for each kernel."""
    from samebytes.memory.devices import capacity_of
    from samebytes.memory.table import is_table
    from samebytes.planning import plan_kernels, plan_table

    capacity = capacity_of(gpu) if gpu and capacity is None else capacity
    data, name = contents_of(source, "")
    text = data.decode("utf-8-sig", errors="replace")
    if is_table(name, text):
        if spec or sizes or explicit_layout:
            raise InputError("--spec, --size and --explicit-layout are only for kernels", name)
        return [plan_table(files.decode(data, name), name, capacity, steps, repack=repack)]
    return plan_kernels(
        (reader or Reader(locations=True)).read(data, name),
        text,
        capacity,
        steps,
        gpu=gpu,
        spec=spec,
        sizes=sizes,
        explicit_layout=explicit_layout,
        workgroup_size=workgroup_size,
    )
