"""Examining every kernel that a command compiles."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from samebytes.memory.devices import check_nvidia_name
from samebytes.plugins.children import run_with_hooks
from samebytes.races.suite import ExaminedKernel, RacesReport, read_known

GPU_VARIABLE = "SAMEBYTES_STAND_IN_GPU"


def find_races(
    command: Sequence[str],
    *,
    gpu: str | None = None,
    known: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    stdout: int | None = None,
) -> RacesReport:
    """With a `gpu`, such as "sm_90a", kernels are compiled for that, and launches do nothing."""
    hooks, variables = {"tilelang": "samebytes.tir.tilelang.watching"}, {}
    if gpu is not None:
        check_nvidia_name(gpu)
        hooks["torch"] = "samebytes.plugins.stand_in_gpu"
        variables = {GPU_VARIABLE: gpu, "TILELANG_DISABLE_CACHE": "1"}
    accepted = frozenset() if known is None else read_known(known)
    kernels: dict[tuple[str, int, str], ExaminedKernel] = {}

    def on_line(line: bytes) -> None:
        digest, _, data = line.partition(b" ")
        kernel = ExaminedKernel.from_line(data)
        key = kernel.file, kernel.line, f"{replace(kernel, seconds=0)} {digest.decode()}"
        if kernels.setdefault(key, kernel) is kernel:
            progress(f"kernel {len(kernels)}, {kernel.title}: {kernel.findings.verdict}")

    status = run_with_hooks(command, hooks, variables, on_line, stdout)
    return RacesReport([kernels[key] for key in sorted(kernels)], status, accepted)
