"""A kernel's shared memory explained to a person, with no GPU."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.errors import InputError
from samebytes.memory.devices import capacity_of
from samebytes.memory.flow import runs
from samebytes.memory.problem import aligned
from samebytes.planning import Plan, draw_plans
from samebytes.tir.patches import Patches, is_tested
from samebytes.tir.tilelang.arena import Arena
from samebytes.tir.tilelang.installation import TESTED_VERSION
from samebytes.tir.tilelang.merge import (
    STOCK_PASS,
    MergeSharedMemoryAllocations,
    plan_arena,
    run_on,
    stock_layout,
)
from samebytes.tir.tilelang.statements import key_of

_BARRIER = re.compile(r"__syncthreads\(|__sync_thread_partial")
_ALIGNMENT = 16


@dataclass(frozen=True)
class KernelReport:
    """`stock_overlaps` are the buffers that TileLang overlaps although both may be live."""

    plan: Plan
    bytes: int
    stock_bytes: int
    stock_overlaps: list[tuple[str, str]]

    def __str__(self) -> str:
        lines = [f"TileLang's own layout takes {self.stock_bytes:,} bytes."]
        lines += [
            f"It overlaps {a} and {b}, which may both be live." for a, b in self.stock_overlaps
        ]
        if not self.stock_overlaps:
            lines.append("It overlaps no buffers that may both be live.")
        return f"{self.plan}\n" + "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Report:
    """One of `kernels` for each `T.Kernel` that has dynamic shared memory. The barriers are
    counted in the CUDA source of them all."""

    kernels: list[KernelReport]
    barriers: int
    stock_barriers: int

    @property
    def fits(self) -> bool:
        return all(each.plan.fits for each in self.kernels)

    def svg(self) -> str:
        return draw_plans([each.plan for each in self.kernels])

    def __str__(self) -> str:
        counts = f"{self.barriers} barriers, and with TileLang's layout {self.stock_barriers}"
        return "\n".join([*map(str, self.kernels), f"The source has {counts}.\n"])


def report(
    function: Any, gpu: str = "sm_80", pass_configs: Mapping[str, Any] | None = None
) -> Report:
    """`function` is a `T.prim_func`, or what `get_tir(...)` of a jit function gives. It is lowered
    for `gpu`, such as `sm_90a`, with our layout and with TileLang's under `pass_configs`."""
    if not is_tested("TileLang", tilelang.__version__, TESTED_VERSION):
        raise InputError(f"a report needs TileLang {TESTED_VERSION}")
    capacity, kernels = capacity_of(gpu), list[KernelReport]()
    configs = {**function.attrs.get("tilelang_pass_configs", {}), **(pass_configs or {})}

    def watched(**options: Any) -> Any:
        def merge(module: Any) -> Any:
            may_share = not (
                options["disable_reuse"] or configs.get("tl.disable_thread_storage_sync")
            )
            for name, each in sorted(module.functions.items(), key=lambda item: item[0].name_hint):
                if arena := plan_arena(each, _ALIGNMENT, may_share, least=1):
                    stock = run_on(STOCK_PASS(**options), each)
                    kernels.append(_kernel_report(name.name_hint, arena, stock, capacity))
            return STOCK_PASS(**options)(module)

        return merge

    barriers = []
    for factory in (MergeSharedMemoryAllocations, watched):
        target = tvm.target.Target({"kind": "cuda", "arch": gpu})
        with (
            Patches([(tilelang.transform, "MergeSharedMemoryAllocations", factory)]),
            tvm.transform.PassContext(opt_level=3, config=configs),
            target,
        ):
            barriers.append(
                len(_BARRIER.findall(tilelang.lower(function, target=target).kernel_source))
            )
    return Report(kernels, *barriers)


def _kernel_report(title: str, arena: Arena, stock: Any, capacity: int) -> KernelReport:
    names = [each.name for each in arena.buffers]
    names = [f"{name}#{n}" if names.count(name) > 1 else name for n, name in enumerate(names)]
    moments = [moment for moment in arena.liveness.moments if moment]
    lives = arena.lives(moments)

    def reason(positions: list[int]) -> str:
        common = [t for t in range(len(moments)) if all(lives[each] >> t & 1 for each in positions)]
        if common:
            return f"they are live at step {common[0]}"
        return "each two of them are live at a common step" if len(positions) > 2 else ""

    plan = Plan(
        title=title,
        buffers=[replace(each, name=name) for each, name in zip(arena.buffers, names, strict=True)],
        layout=arena.layout,
        capacity=capacity,
        spans=[runs(each) for each in lives],
        time_label="step: a statement that touches shared memory",
        reason=reason,
    )
    size = aligned(arena.layout.height, _ALIGNMENT)
    if len(arena.kernel.buffers) < 2:
        return KernelReport(plan, arena.layout.height, arena.layout.height, [])
    allocation, aliases = stock_layout(stock.body)
    variables = [arena.kernel.buffers[number].variable for number in arena.numbers]
    offsets = [int(aliases[key_of(each)].value.args[1]) for each in variables]
    wrong = [
        (names[a], names[b]) for a, b in arena.overlapping(offsets) if (a, b) in arena.conflicts
    ]
    return KernelReport(plan, size, int(allocation.buffer.shape[0]), wrong)
