"""Examining every kernel that a command compiles."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from samebytes.memory.devices import check_name
from samebytes.plugins.children import RACES, run_with_hooks, send
from samebytes.plugins.releases import Release
from samebytes.races.findings import Doubt, Findings
from samebytes.races.suite import ExaminedKernel, RacesReport, read_known

GPU_VARIABLE = "SAMEBYTES_STAND_IN_GPU"

_PROVISIONAL = b"provisional"


def find_races(
    command: Sequence[str],
    *,
    gpu: str | None = None,
    known: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    stdout: int | None = None,
) -> RacesReport:
    """With a `gpu`, such as "sm_90a", kernels are compiled for that, and launches do nothing."""
    hooks = {
        "tilelang": "samebytes.tir.tilelang.watching",
        "triton": "samebytes.triton.watching",
        "torch._inductor.compile_fx": "samebytes.triton.watching_inductor",
    }
    variables = {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0"}  # That one goes around Triton's.
    if gpu is not None:
        check_name(gpu, ("sm_", "gfx"))
        hooks["torch"] = "samebytes.plugins.stand_in_gpu"
        variables |= {GPU_VARIABLE: gpu, "TILELANG_DISABLE_CACHE": "1"}
    accepted = frozenset() if known is None else read_known(known)
    kernels: dict[bytes, ExaminedKernel] = {}
    settled: set[bytes] = set()

    def on_line(line: bytes) -> None:
        digest, standing, data = line.split(b" ", 2)
        kernel, earlier = ExaminedKernel.from_line(data), kernels.get(digest)
        if digest in settled and earlier:
            if standing == _PROVISIONAL:
                return
            kernel = earlier.joined(kernel)
        elif standing != _PROVISIONAL:
            settled.add(digest)
        kernels[digest] = kernel
        if earlier is None or earlier.findings.verdict != kernel.findings.verdict:
            number = list(kernels).index(digest) + 1
            progress(f"kernel {number}, {kernel.title}: {kernel.findings.verdict}")

    status = run_with_hooks(RACES, command, hooks, variables, on_line, stdout)
    ordered = sorted(kernels.values(), key=lambda e: (e.file, e.line, str(replace(e, seconds=0))))
    return RacesReport(ordered, status, accepted)


def report_kernel(digest: str, kernel: ExaminedKernel, is_provisional: bool = False) -> None:
    """From a process of the command. What is provisional holds only until a launch is reported."""
    standing = _PROVISIONAL.decode() if is_provisional else "settled"
    send(RACES, f"{digest} {standing} {kernel.to_line()}")


def report_mismatch(release: Release) -> bool:
    """Whether there is one."""
    if reason := release.mismatch():
        found = Findings(open=[Doubt(reason)])
        report_kernel(release.title, ExaminedKernel("every kernel", "", 0, "any GPU", found, 0))
    return bool(reason)
