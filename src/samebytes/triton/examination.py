"""The races of one Triton kernel, for any launch, and what to change."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triton._C import libtriton

from samebytes.errors import InputError
from samebytes.ir.core import Module, Operation
from samebytes.mlir import triton_modules
from samebytes.program import Reader
from samebytes.races.findings import IN_FLIGHT, MOVED, Doubt, Fault, Findings
from samebytes.races.suite import ExaminedKernel
from samebytes.races.tiles.verdicts import Race, examine
from samebytes.triton.ttgir.elements import ThreadDependentError
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.inputs import Inputs
from samebytes.triton.ttgir.launches import Launch
from samebytes.triton.ttgir.layouts import UnknownLayoutError
from samebytes.triton.ttgir.lowering import AddedWaits
from samebytes.triton.ttgir.ops import points_somewhere
from samebytes.triton.ttgir.steps import Description

READER = Reader(locations=True)

_UNFOLLOWED = {
    ThreadDependentError: "an address or a branch depends on a thread's number",
    UnknownLayoutError: "it has a layout that we do not know",
}
_NO_NAMES = "its arguments have lost their names, so a launch says nothing: use `line_info=True`"


def module_of(text: str) -> Module:
    """Of what Triton has printed."""
    module = triton_modules.parse(text.encode(), triton_modules.new_context(libtriton))
    return READER.read(triton_modules.printed(module, generic=True, locations=True)).module


class Examination:
    """`mended_before` has, for each fault of the latest findings that a barrier mends, the op that
    comes first and the one to put the barrier before. Of two ops that race in both orders it has
    only the first order, since one barrier may mend both."""

    def __init__(self, module: Module, ttir: Callable[[], Module | None]) -> None:
        self.ttgir = Ttgir(module, ttir)
        self.mended_before: list[tuple[Operation, Operation]] = []
        self._waits = AddedWaits(self.ttgir)
        self._earlier: list[tuple[Launch, Inputs]] = []

    @staticmethod
    def of(kernel: Any) -> "Examination":
        """Of a compiled kernel. One of Gluon has no TTIR."""
        ttir = kernel.asm.get("ttir")
        return Examination(
            module_of(kernel.asm["ttgir"]), lambda: module_of(ttir) if ttir else None
        )

    def findings(self, launch: Launch | None = None) -> Findings:
        self.mended_before = []
        if launch and launch.grid and 0 in launch.grid:
            return Findings()
        try:
            description = Description(self.ttgir, self._waits, launch or Launch())
            verdict = examine(description.kernel)
        except (ThreadDependentError, UnknownLayoutError) as error:
            return Findings(open=[Doubt(_UNFOLLOWED[type(error)])])
        self._earlier.append((launch or Launch(), description.inputs))
        faults = [self._advised(each, description) for each in verdict.races]
        self._keep_safe_places(description, verdict.doubts)
        is_lost = launch is not None and launch.pointers and not self._has_names(launch)
        doubts = [*verdict.doubts, Doubt(_NO_NAMES)] if is_lost else verdict.doubts
        return Findings(faults, doubts, verdict.notes)

    def is_new(self, launch: Launch) -> bool:
        """Whether it differs from each earlier one in something that counted."""
        return not any(
            launch.pointers == earlier.pointers
            and (launch.grid == earlier.grid or not inputs.uses_grid)
            and inputs.asked.items() <= launch.numbers.items()
            for earlier, inputs in self._earlier
        )

    def entry(self, findings: Findings, seconds: float) -> ExaminedKernel:
        kernel, place = self.ttgir, self.ttgir.place(self.ttgir.entry)
        return ExaminedKernel(kernel.name, place.file, place.line, kernel.gpu, findings, seconds)

    def _keep_safe_places(self, description: Description, doubts: list[Doubt]) -> None:
        """Under a condition that may itself race, a barrier could hang."""
        places = {place for each in doubts for place in each.places}
        accesses = description.accesses.ops.items() if places and self.mended_before else ()
        loads = [op for each, op in accesses if not each.is_write and each.origin.place in places]
        self.mended_before = [
            (first, second)
            for first, second in self.mended_before
            if not any(description.uses.steers(load, second) for load in loads)
        ]

    def _has_names(self, launch: Launch) -> bool:
        pointers = filter(points_somewhere, self.ttgir.arguments)
        return any(self.ttgir.argument_name(each) in launch.pointers for each in pointers)

    def _advised(self, race: Race, description: Description) -> Fault:
        fault, ops = race.fault, description.accesses.ops
        first, second = race.first, race.second
        write = second if fault.kind == MOVED else first
        if write.is_bulk and write.is_write and fault.kind in (MOVED, IN_FLIGHT):
            cause = "Triton's pipeliner lets a descriptor's store go on, even past a barrier."
            return replace(fault, cause=cause, advice="Give the loop `num_stages=1`.")
        if fault.kind == MOVED:
            self.mended_before.append((ops[second], ops[first]))
            barrier = f"Put `tl.debug_barrier()` before {fault.places[0].position}"
            advice = f"{barrier}, or give the loop `num_stages=1`."
            return replace(fault, cause="Triton's pipeliner made this.", advice=advice)
        if first is second and fault.trips[0] == fault.trips[1]:
            advice = "Give each element an address of its own, or mask all but one."
            return replace(fault, cause="One store has an address twice.", advice=advice)
        if (ops[second], ops[first]) not in self.mended_before:
            self.mended_before.append((ops[first], ops[second]))
        here, there = [each.position for each in fault.places]
        advice = f"Put `tl.debug_barrier()` before {there}."
        if here == there and fault.trips[0] == fault.trips[1] and not first.is_write:
            advice = f"Split {there}, and put `tl.debug_barrier()` between the two."
        cause = "Triton makes no thread wait for another's accesses to global memory."
        if fault.kind == IN_FLIGHT:
            cause = "Triton's pipeliner lets the first go on."
        return replace(fault, cause=cause, advice=advice)


def launch_of(kernel: Any, arguments: Any, grid: Any) -> Launch:
    """`arguments` are those of a call of the compiled `kernel`, with its constants or without."""
    signature = getattr(kernel.src, "signature", {})
    names = list(signature)
    if len(names) != len(arguments):
        names = [name for name, kind in signature.items() if kind != "constexpr"]
    if len(names) != len(arguments):
        raise InputError(f"{kernel.name} takes {len(names)} arguments, not {len(arguments)}")
    return Launch.of(dict(zip(map(str, names), arguments, strict=True)), grid)
