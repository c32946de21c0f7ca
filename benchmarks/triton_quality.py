"""What Triton makes of kernels with the plug-in, beside what it makes of them alone. Needs no GPU.

    python benchmarks/triton_quality.py [KERNELS.json] [--any-order] [--target sm_90]

`triton_kernels.py` describes the list. This Python needs `triton` and samebytes.
"""

import argparse
import contextlib
import io
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from measure import print_row
from prerequisites import leave_out
from triton_kernels import Kernel, kernels, listed, triton

import samebytes.triton

TARGETS = {
    "sm_90": kernels.HOPPER,
    "sm_100": kernels.GPUTarget("cuda", 100, 32),
    "gfx942": kernels.RADEON,
}
BARRIERS = r"\b(?:bar\.sync|barrier\.sync|mbarrier\.try_wait|s_barrier)\b"


@dataclass(frozen=True)
class Quality:
    registers: int
    spills: int
    barriers: int
    shared: int

    def faults_beside(self, stock: "Quality") -> list[str]:
        limits = vars(stock) | {"registers": 1.1 * stock.registers}
        worse = [name for name, value in vars(self).items() if value > limits[name]]
        return [f"{name} {getattr(stock, name)} to {getattr(self, name)}" for name in worse]


def quality_of(kernel: Kernel, target: str, folder: str) -> Quality:
    source = kernel.prepared(kernel.source, folder)
    with contextlib.redirect_stdout(io.StringIO()) as log:
        compiled = triton.compile(source, TARGETS[target], kernel.options)
    if code := compiled.asm.get("amdgcn"):
        registers = re.findall(r"\.vgpr_count: +(\d+)", code)
        spills = re.findall(r"\.[sv]gpr_spill_count: +(\d+)", code)
    else:
        code = compiled.asm["ptx"]
        registers = re.findall(r"Used (\d+) registers", log.getvalue())
        spills = re.findall(r"(\d+) bytes spill stores", log.getvalue())
    barriers = len(re.findall(BARRIERS, code))
    return Quality(int(registers[0]), sum(map(int, spills)), barriers, compiled.metadata.shared)


def compared(target: str, any_order: bool, kernel: Kernel) -> tuple[float, list[str]] | None:
    """The ratio of registers, and what got worse. None if Triton alone cannot compile it."""
    triton.knobs.nvidia.dump_ptxas_log = True
    with tempfile.TemporaryDirectory() as folder:
        triton.knobs.cache.dir = folder
        try:
            stock = quality_of(kernel, target, folder)
        except RuntimeError:
            return None
        failures = samebytes.triton.report().failures
        with samebytes.triton.enable(any_order=any_order):
            ours = quality_of(kernel, target, folder)
    faults = ours.faults_beside(stock)
    if samebytes.triton.report().failures > failures:
        faults.append("fell back")
    return ours.registers / stock.registers, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="?", type=Path)
    parser.add_argument("--any-order", action="store_true")
    parser.add_argument("--target", choices=TARGETS, action="append", help="by default all")
    options = parser.parse_args()
    cases = listed(options.kernels)
    with ProcessPoolExecutor() as pool:
        for target in options.target or TARGETS:
            found = pool.map(partial(compared, target, options.any_order), cases)
            rows = {each.title: row for each, row in zip(cases, found, strict=True) if row}
            if len(rows) < len(cases):
                leave_out(f"{len(cases) - len(rows)}, which Triton alone cannot compile")
            worse = {title: faults for title, (_, faults) in rows.items() if faults}
            for title, faults in worse.items():
                print_row(title, ", ".join(faults))
            ratios = [ratio for ratio, _ in rows.values()]
            print_row(
                f"{target}: {len(rows)} kernels, of which the {len(worse)} above are worse",
                f"registers {geometric_mean(ratios):.3f}x, at most {max(ratios):.2f}x",
            )


if __name__ == "__main__":
    main()
