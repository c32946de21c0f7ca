"""A kernel's shared memory explained to a person, with no GPU."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.errors import InputError
from samebytes.memory.devices import CAPACITIES, NVIDIA_STATIC_BYTES, capacity_of
from samebytes.memory.problem import aligned
from samebytes.planning import Plan, draw_plans
from samebytes.planning.explaining import TimeAxis, explain, told_apart
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TILELANG
from samebytes.tir.tilelang.arena import arena_of
from samebytes.tir.tilelang.liveness import StepLiveness
from samebytes.tir.tilelang.merge import (
    STOCK_PASS,
    MergeSharedMemoryAllocations,
    ban_on_sharing,
    kernel_of,
    run_on,
    stock_layout,
)
from samebytes.tir.tilelang.nodes import key_of
from samebytes.tir.tilelang.statements import TirKernel

_BARRIER = re.compile(r"__syncthreads\(|__sync_thread_partial")
_ALIGNMENT = 16


@dataclass(frozen=True)
class KernelReport:
    """`stock_overlaps` are the buffers that TileLang overlaps although both may be live. The
    capacity of `plan` is what `static_bytes` leave."""

    plan: Plan
    bytes: int
    static_bytes: int
    stock_bytes: int
    stock_overlaps: list[tuple[str, str]]
    stock_is_aggressive: bool

    @property
    def fits(self) -> bool:
        return self.plan.fits and self.static_bytes <= NVIDIA_STATIC_BYTES

    def __str__(self) -> str:
        kind = "aggressive" if self.stock_is_aggressive else "default"
        lines = [f"TileLang's {kind} layout takes {self.stock_bytes:,} bytes."]
        lines += [
            f"It overlaps {a} and {b}, which may both be live." for a, b in self.stock_overlaps
        ]
        if not self.stock_overlaps:
            lines.append("It overlaps no buffers that may both be live.")
        if self.static_bytes:
            lines.append(f"Static shared memory takes {self.static_bytes:,} bytes more.")
        if self.static_bytes > NVIDIA_STATIC_BYTES:
            lines.append(f"That does not fit: the limit for it is {NVIDIA_STATIC_BYTES:,}.")
        return f"{self.plan}\n" + "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Report:
    """One of `kernels` for each `T.Kernel`. The barriers are those in the whole source."""

    kernels: list[KernelReport]
    barriers: int
    stock_barriers: int

    @property
    def fits(self) -> bool:
        return all(each.fits for each in self.kernels)

    def svg(self) -> str:
        return draw_plans([each.plan for each in self.kernels])

    def __str__(self) -> str:
        counts = f"{self.barriers} barriers, and with TileLang's layout {self.stock_barriers}"
        return "\n".join([*map(str, self.kernels), f"The source has {counts}.\n"])


def report(
    function: Any, gpu: str = "sm_80", pass_configs: Mapping[str, Any] | None = None
) -> Report:
    """Lower a `T.prim_func` for `gpu`, with our layout and with TileLang's."""
    TILELANG.require("report")
    if not isinstance(function, tvm.tirx.PrimFunc):
        advice = "report(f.get_tir(...), pass_configs=f.pass_configs)"
        raise InputError(f"a report needs a T.prim_func; for a jit function f, call {advice}")
    gpus = [each for each in CAPACITIES if each.startswith("sm_")]
    if str(gpu).rstrip("af") not in gpus:
        raise InputError(f"no GPU is called {gpu!r}; give sm_90a or one of {', '.join(gpus)}")
    kernels: list[KernelReport] = []

    def watched(**options: bool) -> Any:
        def merge(module: Any) -> Any:
            for name, each in sorted(module.functions.items(), key=lambda item: item[0].name_hint):
                if kernel := kernel_of(each):
                    kernels.append(_kernel_report(name.name_hint, each, kernel, gpu, options))
            return STOCK_PASS(**options)(module)

        return merge

    configs = {**function.attrs.get("tilelang_pass_configs", {}), **(pass_configs or {})}
    passes = (MergeSharedMemoryAllocations, watched)
    return Report(kernels, *[_barriers_with(each, function, gpu, configs) for each in passes])


def _barriers_with(merge: Any, function: Any, gpu: str, configs: dict[str, Any]) -> int:
    target = tvm.target.Target({"kind": "cuda", "arch": gpu})
    patches = Patches([(tilelang.transform, "MergeSharedMemoryAllocations", merge)])
    with patches, tvm.transform.PassContext(opt_level=3, config=configs), target:
        return len(_BARRIER.findall(tilelang.lower(function, target=target).kernel_source))


def _kernel_report(
    title: str, function: Any, kernel: TirKernel, gpu: str, options: dict[str, bool]
) -> KernelReport:
    if not kernel.has_constant_sizes:
        raise InputError(f"{title} has a shared buffer whose size is not constant")
    ban = ban_on_sharing(options["disable_reuse"])
    liveness = StepLiveness(kernel)
    arena = arena_of(function, liveness, _ALIGNMENT, may_share=not ban)
    buffers = told_apart(list(arena.buffers.values()))
    steps = TimeAxis(
        label="step: a statement that touches shared memory",
        length=len(liveness.moments),
        common="at a common step",
        why_live=lambda _, common: f"they are live at step {common[0]}",
    )
    capacity = max(0, capacity_of(gpu) - kernel.static_bytes)
    plan = explain(title, buffers, arena.layout, capacity, steps)
    if ban:
        plan = replace(plan, reason=lambda _: ban)
    size = stock_size = arena.layout.height
    wrong = []
    if len(kernel.buffers) > 1:
        allocation, aliases = stock_layout(run_on(STOCK_PASS(**options), function).body)
        size, stock_size = aligned(size, _ALIGNMENT), int(allocation.buffer.shape[0])
        variables = [kernel.buffers[number].variable for number in arena.buffers]
        offsets = [int(aliases[key_of(each)].value.args[1]) for each in variables]
        pairs = [(buffers[a], buffers[b]) for a, b in arena.overlaps(offsets)]
        wrong = [(a.name, b.name) for a, b in pairs if a.live & b.live]
    is_aggressive = options["enable_aggressive_merge"]
    return KernelReport(plan, size, kernel.static_bytes, stock_size, wrong, is_aggressive)
