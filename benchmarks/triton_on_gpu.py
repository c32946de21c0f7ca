"""Results and times of Triton kernels on a GPU: stock, with the plug-in, and with `any_order`.

    python benchmarks/triton_on_gpu.py

This Python needs PyTorch with CUDA, `triton`, `liger-kernel` and samebytes. Stock runs twice, which
shows the noise. A time is the device's own for the Triton kernels of one call, by the profiler.
"""

import multiprocessing
import os
import statistics
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from measure import print_row
from prerequisites import leave_out

MODES = {"stock": None, "stock again": None, "plug-in": {}, "any order": {"any_order": True}}
ROUNDS = 20


@dataclass(frozen=True)
class Outcome:
    microseconds: float
    samples: list[list[float]]  # Of each result.


def measured(work: Callable[[], list], names: set[str]) -> Outcome:
    """`names` grows as kernels are compiled."""
    import torch

    results = [each.detach().flatten() for each in work()]
    samples = [each[:: 1 + len(each) // 100_003].double().tolist() for each in results]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(ROUNDS):
            work()
        torch.cuda.synchronize()
    events = [each for each in profile.events() if each.name in names]
    return Outcome(sum(each.device_time for each in events) / ROUNDS, samples)


def run_all(options: dict[str, bool] | None, folder: str) -> dict[str, Outcome]:
    os.environ["TRITON_CACHE_DIR"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    import torch
    import triton
    from gpu_workloads import WORKLOADS

    import samebytes.triton

    warnings.filterwarnings("error", "samebytes")
    names, outcomes = set[str](), {}
    triton.knobs.compilation.listener = lambda *, src, **_: names.add(src.name)
    if options is not None:
        samebytes.triton.enable(**options)
    for name, prepare in WORKLOADS.items():
        torch.manual_seed(0)
        try:
            outcomes[name] = measured(prepare(), names)
        except Exception as error:
            leave_out(f"{name}, with {options}: {error!r:.200}")
    print(f"{options}: {len(names)} kernels, {samebytes.triton.report()}", flush=True)
    return outcomes


def error_of(ours: Outcome, stock: Outcome) -> float:
    """The largest difference in any result, over that result's largest magnitude."""
    return max(
        max(abs(a - b) for a, b in zip(mine, theirs, strict=True)) / (max(map(abs, theirs)) or 1)
        for mine, theirs in zip(ours.samples, stock.samples, strict=True)
    )


def main() -> None:
    runs = []
    for options in MODES.values():
        context = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
            runs.append(pool.submit(run_all, options, folder).result())
    stock, *others = runs
    print_row("workload", *MODES)
    ratios = []
    for name, before in stock.items():
        ratios.append([run[name].microseconds / before.microseconds for run in others])
        errors = [error_of(run[name], before) for run in others]
        cells = [f"{r:.3f}x, error {e:.1g}" for r, e in zip(ratios[-1], errors, strict=True)]
        print_row(name, f"{before.microseconds:.1f} us", *cells)
    for title, summary in ("geometric mean", statistics.geometric_mean), ("worst", max):
        print_row(title, "", *[f"{summary(each):.3f}x" for each in zip(*ratios, strict=True)])


if __name__ == "__main__":
    main()
