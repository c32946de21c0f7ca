"""A kernel's shared memory explained to a person, with no GPU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.dataflow import members
from samebytes.errors import InputError
from samebytes.memory.devices import CAPACITIES, NVIDIA_STATIC_BYTES, capacity_of
from samebytes.memory.sharing import Arena
from samebytes.planning import Plan, draw_plans
from samebytes.planning.explaining import TimeAxis, explain, told_apart
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TILELANG
from samebytes.tir.tilelang.layout.live_ranges import StepLiveness
from samebytes.tir.tilelang.merge import (
    Merge,
    fenced_and_synchronised,
    kernel_of,
    laid_out,
)
from samebytes.tir.tilelang.races import Doubt, Findings, Race, find_races
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.statements import nested
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.sync.barriers import unproved_pairs

_MOST_SHOWN = 5
_UNPROVED = "no run showed a race, but we cannot prove that none would"


@dataclass(frozen=True)
class KernelReport:
    """`stock_overlaps` are the buffers that TileLang overlaps although both may be live. The
    capacity of `plan` is what `static_bytes` leave. `why_live` is for the buffers of its peak."""

    plan: Plan
    bytes: int
    static_bytes: int
    barriers: int
    why_live: dict[str, str]
    races: list[Race]
    open_races: list[Doubt]
    stock_bytes: int
    stock_barriers: int
    stock_overlaps: list[tuple[str, str]]
    stock_races: list[Race]
    stock_open_races: list[Doubt]
    stock_is_aggressive: bool

    @property
    def fits(self) -> bool:
        return self.plan.fits and self.static_bytes <= NVIDIA_STATIC_BYTES

    def __str__(self) -> str:
        lines = [
            f"{name} is live at the peak because {why}." for name, why in self.why_live.items()
        ]
        if self.static_bytes:
            lines.append(f"Static shared memory takes {self.static_bytes:,} bytes more.")
        if self.static_bytes > NVIDIA_STATIC_BYTES:
            lines.append(f"That does not fit: the limit for it is {NVIDIA_STATIC_BYTES:,}.")
        lines += _verdict("With the plug-in", self.races, self.open_races)
        kind = "aggressive" if self.stock_is_aggressive else "default"
        lines += ["", f"TileLang's {kind} layout takes {self.stock_bytes:,} bytes."]
        harmed = [{each.buffer, each.other_buffer} for each in self.stock_races]
        for a, b in self.stock_overlaps:
            proof = "a race below shows it" if {a, b} in harmed else "we can show no harm"
            lines.append(f"It overlaps {a} and {b}, which may both be live: {proof}.")
        lines += _verdict("With TileLang alone", self.stock_races, self.stock_open_races)
        return f"{self.plan}\n" + "".join(f"{line}\n" for line in lines)


def _verdict(whose: str, races: list[Race], doubts: list[Doubt]) -> list[str]:
    def listed(heading: str, entries: Sequence[object]) -> list[str]:
        if not entries:
            return []
        lines = [heading, *[f"  {each}" for each in entries[:_MOST_SHOWN]]]
        if len(entries) > _MOST_SHOWN:
            lines.append(f"  and {len(entries) - _MOST_SHOWN} more")
        return lines

    lines = listed(f"{whose}, it races:", races) or [f"{whose}, we find no race."]
    return lines + listed("We can neither show nor rule out a race:", doubts)


@dataclass(frozen=True)
class MemoryReport:
    """One of `kernels` for each `T.Kernel`. The rest is of them all."""

    kernels: list[KernelReport]

    @property
    def fits(self) -> bool:
        return all(each.fits for each in self.kernels)

    @property
    def barriers(self) -> int:
        return sum(each.barriers for each in self.kernels)

    @property
    def stock_barriers(self) -> int:
        return sum(each.stock_barriers for each in self.kernels)

    @property
    def races(self) -> list[Race]:
        return [race for each in self.kernels for race in each.races]

    @property
    def stock_races(self) -> list[Race]:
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


class _MergeReachedError(Exception):
    def __init__(self, merge: Merge, module: Any) -> None:
        self.merge, self.module = merge, module


def report(
    function: Any, gpu: str = "sm_80", pass_configs: Mapping[str, Any] | None = None
) -> MemoryReport:
    """Lower a `T.prim_func` for `gpu`, with the plug-in and without."""
    TILELANG.require("report")
    if not isinstance(function, tir.PrimFunc):
        advice = "report(f.get_tir(...), pass_configs=f.pass_configs)"
        raise InputError(f"a report needs a T.prim_func; for a jit function f, call {advice}")
    gpus = [each for each in CAPACITIES if each.startswith("sm_")]
    if str(gpu).rstrip("af") not in gpus:
        raise InputError(f"no GPU is called {gpu!r}; give sm_90a or one of {', '.join(gpus)}")
    configs = {**function.attrs.get("tilelang_pass_configs", {}), **(pass_configs or {})}
    target = tvm.target.Target({"kind": "cuda", "arch": gpu})
    with tvm.transform.PassContext(opt_level=3, config=configs), target:
        merge, module = _lowered_to_the_merge(function, target)
        functions = sorted(module.functions.items(), key=lambda item: item[0].name_hint)
        kernels = [(name.name_hint, kernel_of(each)) for name, each in functions]
        return MemoryReport([_kernel_report(name, k, merge, gpu) for name, k in kernels if k])


def _lowered_to_the_merge(function: Any, target: Any) -> tuple[Merge, Any]:
    def stop(*options: Any, **named: Any) -> Any:
        def on(module: Any) -> Any:
            raise _MergeReachedError(Merge(*options, **named), module)

        return on

    try:
        with Patches([(tilelang.transform, "MergeSharedMemoryAllocations", stop)]):
            tilelang.lower(function, target=target)
    except _MergeReachedError as reached:
        return reached.merge, reached.module
    raise InputError("TileLang lowered it without its merge of shared memory")


def _kernel_report(title: str, kernel: TirKernel, merge: Merge, gpu: str) -> KernelReport:
    if not kernel.has_constant_sizes:
        raise InputError(f"{title} has a shared buffer whose size is not constant")
    liveness = StepLiveness(kernel)
    arena = merge.arena(liveness)
    stock = laid_out(fenced_and_synchronised(merge.stock(kernel.function)), kernel)
    ours = laid_out(merge.layout(kernel, arena).lowered(), kernel)
    theirs_found = _findings(stock)
    found = theirs_found if _shape(ours) == _shape(stock) else _findings(ours)
    plan, why_live = _plan(title, liveness, arena, merge.ban_on_sharing(), gpu)
    buffers = told_apart(list(arena.buffers.values()))
    offsets = [stock.buffers[number].offset or 0 for number in arena.buffers]
    pairs = [(buffers[a], buffers[b]) for a, b in arena.overlaps(offsets)]
    return KernelReport(
        plan,
        ours.arena_bytes or arena.layout.height,
        kernel.static_bytes,
        len(_barriers(ours)),
        why_live,
        found.shown,
        found.open,
        stock.arena_bytes or arena.layout.height,
        len(_barriers(stock)),
        [(a.name, b.name) for a, b in pairs if a.live & b.live],
        theirs_found.shown,
        theirs_found.open,
        merge.enable_aggressive_merge,
    )


def _findings(kernel: TirKernel) -> Findings:
    """Runs that show no race prove nothing of other trips and arguments."""
    found = find_races(kernel)
    if found.shown or found.open:
        return found
    doubts = [
        Doubt(
            _UNPROVED,
            tuple(dict.fromkeys(site.access.buffer.variable.name for site in sites)),
            tuple(dict.fromkeys(site.statement.text for site in sites)),
        )
        for sites in [(each.first, each.second) for each in unproved_pairs(kernel)]
    ]
    return Findings(open=list(dict.fromkeys(doubts)))


def _barriers(kernel: TirKernel) -> list[tuple[int, ...]]:
    statements = nested(kernel.body)
    return [s.path for s in statements if any(name == intrinsics.SYNC for name, _, _ in s.calls)]


def _shape(kernel: TirKernel) -> object:
    """What two merges of a kernel must agree on to have the same races."""
    return [each.offset for each in kernel.buffers], _barriers(kernel)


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
