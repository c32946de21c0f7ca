"""A kernel's shared memory explained to a person, with no GPU."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tilelang import tvm

from samebytes.dataflow import members
from samebytes.errors import InputError
from samebytes.memory.devices import NVIDIA_STATIC_BYTES, capacity_of, check_name
from samebytes.memory.sharing import Arena
from samebytes.planning import Plan, draw_plans
from samebytes.planning.explaining import TimeAxis, explain, told_apart
from samebytes.plugins.releases import TILELANG
from samebytes.races.findings import Doubt, Fault, Findings
from samebytes.tir.tilelang.examination import Examination, barriers_of, module_of, passes_for
from samebytes.tir.tilelang.layout.live_ranges import StepLiveness
from samebytes.tir.tilelang.read.versions import tir


@dataclass(frozen=True)
class KernelReport:
    """`stock_overlaps` are the buffers that TileLang overlaps although both may be live. The
    capacity of `plan` is what `static_bytes` leave. `why_live` is for the buffers of its peak. The
    plug-in may compile it `without` one of TileLang's transforms."""

    plan: Plan
    bytes: int
    static_bytes: int
    barriers: int
    why_live: dict[str, str]
    findings: Findings
    without: str
    stock_bytes: int
    stock_barriers: int
    stock_overlaps: list[tuple[str, str]]
    stock_findings: Findings
    stock_is_aggressive: bool

    @property
    def fits(self) -> bool:
        return self.plan.fits and self.static_bytes <= NVIDIA_STATIC_BYTES

    @property
    def races(self) -> list[Fault]:
        return self.findings.races

    @property
    def stock_races(self) -> list[Fault]:
        return self.stock_findings.races

    @property
    def open_races(self) -> list[Doubt]:
        return self.findings.open

    @property
    def stock_open_races(self) -> list[Doubt]:
        return self.stock_findings.open

    def __str__(self) -> str:
        lines = [
            f"{name} is live at the peak because {why}." for name, why in self.why_live.items()
        ]
        if self.static_bytes:
            lines.append(f"Static shared memory takes {self.static_bytes:,} bytes more.")
        if self.static_bytes > NVIDIA_STATIC_BYTES:
            lines.append(f"That does not fit: the limit for it is {NVIDIA_STATIC_BYTES:,}.")
        if self.without:
            lines.append(f"The plug-in compiles it without TileLang's {self.without}.")
        lines.append(self.findings.told("With the plug-in, it"))
        kind = "aggressive" if self.stock_is_aggressive else "default"
        lines += ["", f"TileLang's {kind} layout takes {self.stock_bytes:,} bytes."]
        harmed = [{each.buffer, each.other_buffer} for each in self.stock_races]
        for a, b in self.stock_overlaps:
            proof = "a race below shows it" if {a, b} in harmed else "we can show no harm"
            lines.append(f"It overlaps {a} and {b}, which may both be live: {proof}.")
        lines.append(self.stock_findings.told("With TileLang alone, it"))
        return f"{self.plan}\n" + "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class MemoryReport:
    """One of `kernels` for each `T.Kernel`. The rest is of them all."""

    kernels: list[KernelReport]

    @property
    def fits(self) -> bool:
        return all(each.fits for each in self.kernels)

    @property
    def findings(self) -> Findings:
        return Findings.of_all([each.findings for each in self.kernels])

    @property
    def stock_findings(self) -> Findings:
        return Findings.of_all([each.stock_findings for each in self.kernels])

    @property
    def barriers(self) -> int:
        return sum(each.barriers for each in self.kernels)

    @property
    def stock_barriers(self) -> int:
        return sum(each.stock_barriers for each in self.kernels)

    @property
    def races(self) -> list[Fault]:
        return [race for each in self.kernels for race in each.races]

    @property
    def stock_races(self) -> list[Fault]:
        return [race for each in self.kernels for race in each.stock_races]

    @property
    def open_races(self) -> list[Doubt]:
        return [doubt for each in self.kernels for doubt in each.open_races]

    @property
    def stock_open_races(self) -> list[Doubt]:
        return [doubt for each in self.kernels for doubt in each.stock_open_races]

    def svg(self) -> str:
        return draw_plans([each.plan for each in self.kernels])

    def __str__(self) -> str:
        counts = f"{self.barriers} barriers, and with TileLang alone {self.stock_barriers}"
        return "\n".join([*map(str, self.kernels), f"The source has {counts}.\n"])


def report(
    function: Any, gpu: str = "sm_80", pass_configs: Mapping[str, Any] | None = None
) -> MemoryReport:
    """Lower a `T.prim_func` for `gpu`, with the plug-in and without."""
    TILELANG.require("report")
    if not isinstance(function, tir.PrimFunc):
        advice = "report(f.get_tir(...), pass_configs=f.pass_configs)"
        raise InputError(f"a report needs a T.prim_func; for a jit function f, call {advice}")
    check_name(gpu, ("sm_",))
    configs = {**function.attrs.get("tilelang_pass_configs", {}), **(pass_configs or {})}
    target = tvm.target.Target({"kind": "cuda", "arch": gpu})
    with tvm.transform.PassContext(opt_level=3, config=configs), target:
        examination = Examination(module_of(function), passes_for(target))
        return MemoryReport(
            [_kernel_report(each, examination, gpu) for each in examination.kernels]
        )


def _kernel_report(name: str, examination: Examination, gpu: str) -> KernelReport:
    theirs = examination.kernels[name]
    if not theirs.kernel.has_constant_sizes:
        raise InputError(f"{name} has a shared buffer whose size is not constant")
    ours = examination.mended.kernels[name]
    plan, why_live = _plan(name, ours.liveness, ours.arena, ours.merge.ban_on_sharing(), gpu)
    buffers = told_apart(list(theirs.arena.buffers.values()))
    offsets = [theirs.stock.buffers[number].offset or 0 for number in theirs.arena.buffers]
    pairs = [(buffers[a], buffers[b]) for a, b in theirs.arena.overlaps(offsets)]
    return KernelReport(
        plan,
        ours.ours.arena_bytes or ours.arena.layout.height,
        ours.kernel.static_bytes,
        len(barriers_of(ours.ours)),
        why_live,
        examination.findings(name, with_plugin=True),
        examination.remedy.transform if examination.remedy else "",
        theirs.stock.arena_bytes or theirs.arena.layout.height,
        len(barriers_of(theirs.stock)),
        [(a.name, b.name) for a, b in pairs if a.live & b.live],
        examination.findings(name, with_plugin=False),
        theirs.merge.enable_aggressive_merge,
    )


def _plan(
    title: str, liveness: StepLiveness, arena: Arena, ban: str, gpu: str
) -> tuple[Plan, dict[str, str]]:
    buffers, numbers = told_apart(list(arena.buffers.values())), list(arena.buffers)
    steps = TimeAxis(
        label="step: a statement that touches shared memory",
        length=len(liveness.moments),
        common="at a common step",
        why_live=lambda _, common: f"they are live at step {common[0]}",
    )
    capacity = max(0, capacity_of(gpu) - liveness.kernel.static_bytes)
    plan = explain(title, buffers, arena.layout, capacity, steps)
    if ban:
        return replace(plan, reason=lambda _: ban), {}
    peak = arena.layout.peak

    def crowd(time: int) -> int:
        return sum(buffers[each].live >> time & 1 for each in peak)

    times = {each: max(members(buffers[each].live), key=crowd) for each in peak}
    return plan, {buffers[n].name: liveness.why_live(numbers[n], time) for n, time in times.items()}
