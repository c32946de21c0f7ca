"""Registers and spills of Triton kernels by ptxas, before and after `normalize`. Needs no GPU.

    python benchmarks/triton_registers.py FOLDER

FOLDER holds `.ttir` files, as Triton's cache does. This Python needs `triton` and samebytes.
"""

import argparse
import contextlib
import io
import re
import statistics
import tempfile
from pathlib import Path

from measure import print_row
from prerequisites import leave_out

import samebytes

try:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.errors import PTXASError
except ImportError:
    raise SystemExit("this benchmark needs Triton: pip install triton") from None

TARGET = GPUTarget("cuda", 90, 32)
USUAL = {"num_warps": 4}
TIGHT = {"num_warps": 4, "maxnreg": 64}


def registers_and_spills(path: Path, options: dict[str, int]) -> tuple[int, int]:
    triton.knobs.compilation.always_compile = triton.knobs.nvidia.dump_ptxas_log = True
    with contextlib.redirect_stdout(io.StringIO()) as log:
        triton.compile(str(path), target=TARGET, options=options)
    (registers,) = re.findall(r"Used (\d+) registers", log.getvalue())
    return int(registers), sum(map(int, re.findall(r"(\d+) bytes spill stores", log.getvalue())))


def normalized(path: Path, folder: Path) -> Path:
    (output := folder / path.name).write_text(samebytes.optimize(path))
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.rglob("*.ttir"))
    if not paths:
        parser.error("found no .ttir file there; ~/.triton/cache has one for each compiled kernel")
    ratios, spills = [], []
    print_row("kernel", "registers", "bytes spilled at 64 registers")
    with tempfile.TemporaryDirectory() as folder:
        triton.knobs.cache.dir = folder
        for path in paths:
            pair = path, normalized(path, Path(folder))
            before, after = (registers_and_spills(each, USUAL)[0] for each in pair)
            try:
                spills.append([registers_and_spills(each, TIGHT)[1] for each in pair])
            except PTXASError:
                leave_out(f"the spills of {path.stem}, which cannot be built in so few registers")
                spills.append([0, 0])
            ratios.append(after / before)
            print_row(path.stem, f"{before} to {after}", "{} to {}".format(*spills[-1]))
    print(f"registers: geometric mean {statistics.geometric_mean(ratios):.3f}x", end=", ")
    print(f"at most {max(ratios):.2f}x, over {len(paths)} kernels")
    print("bytes spilled: {:,} to {:,}".format(*map(sum, zip(*spills, strict=True))))


if __name__ == "__main__":
    main()
