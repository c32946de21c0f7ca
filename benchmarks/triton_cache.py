"""Hits, misses and their times, for edits to Triton kernels. Needs no GPU.

    python benchmarks/triton_cache.py [KERNELS.json] [--any-order] [--edits N] [--rounds N]

`triton_kernels.py` describes the list. This Python needs `triton` and samebytes.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from measure import print_row
from triton_kernels import Kernel, kernels, listed, triton

import samebytes.triton
from tests.plugins.triton import edits


def timed(kernel: Kernel, source: str, folder: str) -> tuple[float, Any]:
    """CPU time, that of ptxas included, from the source's change to the binary."""
    prepared, start = kernel.prepared(source, folder), seconds()
    result = triton.compile(prepared, kernels.HOPPER, kernel.options)
    return seconds() - start, result


def seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def times(kernel: Kernel, options: argparse.Namespace, folder: str) -> list[float]:
    """Stock, a miss, and a hit after a move. Each is the least of a few rounds."""
    rounds = []
    for _ in range(options.rounds):
        triton.knobs.cache.dir = tempfile.mkdtemp(dir=folder)
        row = [timed(kernel, kernel.source, folder)[0]]
        with samebytes.triton.enable(any_order=options.any_order):
            row += [timed(kernel, each + kernel.source, folder)[0] for each in ("", "\n")]
        rounds.append(row)
    return [min(each) for each in zip(*rounds, strict=True)]


def try_edits(kernel: Kernel, options: argparse.Namespace, folder: str) -> Counter[str]:
    """An edit may be to code that the constants leave out. That counts only if it is harmful, and
    stock's machine code then shows it."""
    name, source, tally = kernel.name, kernel.source, Counter[str]()
    with samebytes.triton.enable(any_order=options.any_order):
        first = timed(kernel, source, folder)[1]
        harmless = islice(edits.harmless(source, name, name), options.edits)
        for text, kind in {text: kind for kind, text in harmless}.items():
            misses = samebytes.triton.report().misses
            edited = timed(kernel, text, folder)[1]
            is_hit = edited.kernel == first.kernel and samebytes.triton.report().misses == misses
            if kind in edits.COSMETIC or kernels.front_end(edited) != kernels.front_end(first):
                tally[f"{kind}: {'hit' if is_hit else 'miss'}"] += 1
    seeds = range(options.edits // 6)
    for text in filter(None, [edits.harmful(source, name, seed) for seed in seeds]):
        try:
            with samebytes.triton.enable(any_order=options.any_order):
                is_same = timed(kernel, text, folder)[1].kernel == first.kernel
        except triton.CompilationError:  # Such as a pointer less a tensor.
            continue
        compiled = [timed(kernel, each, folder)[1] for each in (source, text) if is_same]
        codes = {kernels.machine_code(each) for each in compiled}
        tally["harmful: " + ("miss", "no change in stock's code", "WRONG HIT")[len(codes)]] += 1
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="?", type=Path)
    parser.add_argument("--any-order", action="store_true")
    parser.add_argument("--edits", type=int, default=24, help="for each kernel")
    parser.add_argument("--rounds", type=int, default=3, help="of each timing")
    options = parser.parse_args()
    rows, tally = [], Counter[str]()
    print_row("kernel", "stock", "a miss", "a hit")
    with tempfile.TemporaryDirectory() as folder:
        for kernel in listed(options.kernels):
            stock, miss, hit = times(kernel, options, folder)
            rows.append((miss / stock, stock / hit))
            print_row(
                kernel.title, f"{stock:.3f} s", f"{miss / stock:.2f}x", f"1/{stock / hit:.1f}"
            )
            tally += try_edits(kernel, options, folder)
    miss, hit = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{len(rows)} kernels: a miss takes {miss:.3f}x, and a hit is {hit:.1f} times as fast")
    print(*[f"{kind} {count}" for kind, count in sorted(tally.items())], sep="\n")


if __name__ == "__main__":
    main()
