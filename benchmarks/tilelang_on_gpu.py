"""Random TileLang kernels on a GPU, with the plug-in and without, against NumPy.

    .tools/tilelang/bin/python benchmarks/tilelang_on_gpu.py write FOLDER [--count N]
    python benchmarks/tilelang_on_gpu.py run FOLDER

The first needs TileLang and no GPU. The second needs only nvcc, CuPy and that folder.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from prerequisites import modules_of

ROUNDS = 50  # A race need not show every time.


def write(folder: Path, count: int) -> None:
    with modules_of(".tools/tilelang/bin/python", "tools/test-plugins"):
        import tilelang.env

        from tests.tir.tilelang.support import lowering, random_kernels

    for headers in tilelang.env.TILELANG_TEMPLATE_PATH, tilelang.env.CUTLASS_INCLUDE_DIR:
        shutil.copytree(headers, folder / "include", dirs_exist_ok=True)
    sizes = {}
    for seed in range(count):
        kernel = random_kernels.RandomKernel(seed)
        expected = [kernel.expected(each) for each in random_kernels.COUNTS]
        np.savez_compressed(folder / f"{seed}.npz", random_kernels.SOURCE, *expected)
        with tempfile.TemporaryDirectory() as scratch:
            function = kernel.function(Path(scratch))
        for name, lower in ("stock", lowering.stock), ("plug-in", lowering.ours):
            lowered = lower(function)
            (folder / f"{seed}.{name}.cu").write_text(lowered.source)
            sizes[f"{seed}.{name}.cu"] = lowered.bytes
    (folder / "shared_bytes.json").write_text(json.dumps(sizes))


def built(path: Path) -> Path:
    flags = ["-cubin", "-std=c++20", "-O3", "-arch=native", f"-I{path.parent / 'include'}", "-w"]
    subprocess.run(["nvcc", *flags, path, "-o", path.with_suffix(".cubin")], check=True)
    return path.with_suffix(".cubin")


def is_right(path: Path, cubin: Path, shared_bytes: int) -> bool:
    """NaN stands for what the kernel reads but never wrote."""
    import cupy

    name, parameters = re.findall(r"(\w+_kernel)\((.*)\)", path.read_text())[0]
    kernel = cupy.RawModule(path=str(cubin)).get_function(name)
    source, *results = np.load(path.with_name(f"{path.name.partition('.')[0]}.npz")).values()
    for count, expected in list(enumerate(results)) * ROUNDS:
        out = cupy.zeros(source.shape, "f4")
        given = {"source": cupy.asarray(source), "out": out, "count": np.int32(count)}
        arguments = tuple(given[each] for each in re.findall(r"\b(source|out|count)", parameters))
        kernel((1,), (128,), arguments, shared_mem=shared_bytes)
        if not np.all(np.isnan(expected) | (expected == out.get())):
            return False
    return True


def run(folder: Path) -> None:
    sizes, tally = json.loads((folder / "shared_bytes.json").read_text()), Counter[str]()
    paths = [folder / each for each in sizes]
    with ThreadPoolExecutor() as pool:
        for path, cubin in zip(paths, pool.map(built, paths), strict=True):
            verdict = "right" if is_right(path, cubin, sizes[path.name]) else "wrong"
            tally[f"{path.suffixes[0][1:]}: {verdict}"] += 1
    print(*[f"{outcome} {count}" for outcome, count in sorted(tally.items())], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    if options.step == "write":
        write(options.folder, options.count)
    else:
        run(options.folder)


if __name__ == "__main__":
    main()
