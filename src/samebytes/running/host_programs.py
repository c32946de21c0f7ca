"""Running what a file has: the function that launches its kernels, or else one kernel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.core import Operation
from samebytes.ir.symbols import symbol_name
from samebytes.lowering import Compiled
from samebytes.lowering.compiler import prepare
from samebytes.lowering.emit.sanitizer import FAULTS
from samebytes.lowering.prepare.hosts import Hosts
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.memref_types import (
    ranked_memref,
    static_layout,
    static_numbers,
    static_sizes,
)
from samebytes.program import Program
from samebytes.running import launching, memrefs, scalars
from samebytes.running.arguments import Array, Buffer, blank_array
from samebytes.running.device import Device, Resident
from samebytes.running.host import HostRun, check_runnable
from samebytes.running.launching import Launched, Run
from samebytes.running.memrefs import MemRef

Grid = int | Sequence[int] | None


def run_program(
    device: Device,
    program: Program,
    arguments: Sequence[object],
    name: str | None,
    grid: Grid,
    workgroup_size: int | Sequence[int] | None,
    rounds: int | None,
) -> Run:
    """`name` is that of a host or of a kernel. The results are those of a run with checks. If it
    is to be timed, that many `rounds` follow without them."""
    if rounds is not None and rounds < 1:
        raise InputError("it needs at least one round")
    prepare(program, outlines_all=True)
    hosts = Hosts(program.module)
    function = _chosen_host(hosts, name)
    if function is not None:
        check_runnable(program.module, hosts, function)
        checked = _Caller(device, program, hosts, grid, checks=True).call(function, arguments)
        timer = _Caller(device, program, hosts, grid, checks=False)
        times = [timer.call(function, arguments).seconds for _ in range(rounds or 0)]
        return replace(checked, seconds=min(times, default=checked.seconds))

    def run_kernel(checks: bool, count: int) -> Run:
        compiled = launching.lowered_for(
            device, program, workgroup_size, name, checks, no_alias=True
        )
        return launching.run_compiled(device, compiled, arguments, grid, name, count)

    checked = run_kernel(True, 1)
    return replace(checked, seconds=run_kernel(False, rounds).seconds) if rounds else checked


def _chosen_host(hosts: Hosts, name: str | None) -> Operation | None:
    """None if a kernel is named, or there is no host."""
    functions = [each for each in hosts.functions if each.signature.facts.symbols.defines]
    if name is not None:
        return next((each for each in functions if symbol_name(each) == name), None)
    outermost = [each for each in functions if each in hosts.outermost] or functions
    if len(outermost) > 1:
        names = ", ".join([symbol_name(each) for each in outermost])
        raise InputError(f"name one of its functions with --kernel: {names}")
    return outermost[0] if outermost else None


class _FaultError(Exception):
    def __init__(self, launched: Launched) -> None:
        self.launched = launched


class _Caller:
    """It compiles each kernel when it is first launched in some way."""

    def __init__(
        self, device: Device, prepared: Program, hosts: Hosts, grid: Grid, checks: bool
    ) -> None:
        self._device = device
        self._program = prepared
        self._hosts = hosts
        self._grid = grid
        self._checks = checks
        self._compiled: dict[object, Compiled] = {}

    def call(self, function: Operation, arguments: Sequence[object]) -> Run:
        """The arrays are its arguments afterwards, and then its results."""
        entry, runs = function.regions[0].blocks[0], list[Run]()
        types = [each.type for each in entry.arguments]
        launching.expect_count(symbol_name(function), types, arguments)

        def launcher(
            kernel: Operation, grid: list[int], size: list[int], passed: list[Any]
        ) -> float:
            if min(grid + size) == 0:
                return 0.0
            launched = self._launch(host, kernel, grid, size, passed)
            runs.append(launched.run)
            if launched.fault is not None:
                raise _FaultError(launched)
            return launched.run.seconds

        with HostRun(self._device, self._program.module, self._hosts, launcher) as host:
            values, given = list[Any](), list[tuple[Buffer, Resident]]()
            for number, (argument, type) in enumerate(zip(arguments, types, strict=True)):
                with launching.about_argument(number, type):
                    if not type.startswith("memref<"):
                        values.append(scalars.given(argument, type))
                        continue
                    buffer = Buffer(argument, type)
                given.append((buffer, host.buffer(buffer.size, buffer.to_bytes())))
                values.append(_as_memref(*given[-1], type))
            results, failed = [], None
            try:
                returned = zip(
                    host.call(function, values), entry.operations[-1].operands, strict=True
                )
                results = [self._array_of(each, value.type) for each, value in returned]
            except _FaultError as error:
                failed = error.launched
            arrays = [b.array_in(self._device.read(resident)) for b, resident in given]
        warnings = list(dict.fromkeys([warning for run in runs for warning in run.warnings]))
        run = Run(
            arrays + results, "".join([each.printed for each in runs]), host.seconds, warnings
        )
        return failed.finished(run) if failed else run

    def _launch(
        self, host: HostRun, kernel: Operation, grid: list[int], size: list[int], passed: list[Any]
    ) -> Launched:
        name = symbol_name(kernel)
        bound = {n: each.checked() for n, each in enumerate(passed) if isinstance(each, MemRef)}
        if min(grid + size) < 0:
            raise InputError(f"it cannot have {grid} workgroups of {size} threads")
        buffers = [each.buffer for each in bound.values()]
        compiled = self._compiled_as(name, size, no_alias=len(set(buffers)) == len(buffers))
        (interface,) = compiled.interfaces
        if interface.workgroup_size != size:
            raise InputError(f"it states the workgroup size {interface.workgroup_size}, not {size}")
        launching.groups_of(name, interface.grid_size, grid)
        launching.groups_of(name, grid, self._grid)
        launching.expect_count(name, interface.argument_types, passed)
        for binding in interface.buffers:
            with launching.about_argument(binding.argument, binding.type):
                _check_layout(bound[binding.argument], binding.type)
        pushed = launching.push_constants(interface, passed, bound)
        launching.check_device(self._device, compiled, interface, grid, [b.size for b in buffers])
        globals = self._globals(host, kernel, interface)
        if not set(buffers).isdisjoint(globals.values()):
            raise InputError("it is passed a global that it also names")
        return launching.launch(self._device, compiled, interface, grid, buffers, pushed, globals)

    def _compiled_as(self, name: str, size: list[int], no_alias: bool) -> Compiled:
        key = name, *size, no_alias
        if key not in self._compiled:
            self._compiled[key] = launching.lowered_for(
                self._device, self._program, size, name, self._checks, no_alias
            )
        return self._compiled[key]

    def _globals(
        self, host: HostRun, kernel: Operation, interface: Interface
    ) -> dict[str, Resident]:
        """They last from one launch to the next."""
        names = [each.name for each in interface.globals if each.name != FAULTS]
        neighbours = walk.ops_of(self._hosts.table.parents[kernel]) if names else []
        declared = {symbol_name(each): each for each in neighbours}
        return {name: host.global_memref(declared[name]).buffer for name in names}

    def _array_of(self, result: Any, type: str) -> Array:
        if not isinstance(result, MemRef):
            return np.asarray(result)
        blank = blank_array(result.sizes, ranked_memref(type).element)
        dense = Buffer(blank, f"memref<{'?x' * len(result.sizes)}{ranked_memref(type).element}>")
        return dense.array_in(memrefs.contents(self._device, result))


def _as_memref(buffer: Buffer, resident: Resident, type: str) -> MemRef:
    rank, numbers = len(static_sizes(type)), buffer.numbers
    sizes, strides = [[numbers[f"{kind} {n}"] for n in range(rank)] for kind in ("size", "stride")]
    return MemRef(resident, memrefs.item_size(type), numbers["offset"], sizes, strides)


def _check_layout(memref: MemRef, type: str) -> None:
    """A kernel takes for granted all that its type says."""
    expected = static_numbers(type)
    if static_layout(type) is None:
        expected = {
            **memrefs.row_major(memref.buffer, memref.item, memref.sizes).numbers,
            **expected,
        }
    idle = [f"stride {axis}" for axis, size in enumerate(memref.sizes) if size == 1]
    for key, number in expected.items():
        if number not in (None, memref.numbers[key]) and key not in idle and all(memref.sizes):
            raise InputError(f"its {key} is {memref.numbers[key]}")
