"""Hits, misses and their times, for edits to Triton kernels. Needs no GPU.

    python benchmarks/triton_cache.py [KERNELS.json] [--edits N]

The file lists kernels as {"file": ..., "name": ..., "signature": {...}, "constants": {...}}.
Without it, the tests' own are taken. This Python needs `triton` and samebytes.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from measure import print_row

import samebytes.triton

sys.path.append(str(Path(__file__).resolve().parent.parent))
try:
    import triton
    from triton.compiler import ASTSource

    from tests.frameworks import edits, kernels
except ImportError:
    raise SystemExit("this benchmark needs Triton: pip install triton") from None

ROUNDS = 3


def timed(kernel: dict[str, Any], source: str, folder: str) -> tuple[float, Any]:
    """CPU time, that of ptxas included, from the source's change to the binary."""
    function = kernels.loaded(source, folder, kernel["name"])
    aligned = {
        (n,): [["tt.divisibility", 16]]
        for n, each in enumerate(kernel["signature"].values())
        if each[0] in "*i"
    }
    start = seconds()
    result = triton.compile(
        ASTSource(function, kernel["signature"], kernel["constants"], aligned), kernels.HOPPER
    )
    return seconds() - start, result


def seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def times(kernel: dict[str, Any], source: str, folder: str) -> list[float]:
    """Stock, a miss, and hits after a move and after a swap. Each is the least of a few rounds."""
    edited = edits.harmless(source, kernel["name"], 0)
    swapped = next(text for kind, text in edited if kind == "swap_operands")
    rounds, sources = [], [source, "\n" + source, swapped]
    for _ in range(ROUNDS):
        triton.knobs.cache.dir = tempfile.mkdtemp(dir=folder)
        row = [timed(kernel, source, folder)[0]]
        with samebytes.triton.enable():
            row += [timed(kernel, each, folder)[0] for each in sources]
        rounds.append(row)
    return [min(each) for each in zip(*rounds, strict=True)]


def try_edits(
    kernel: dict[str, Any], source: str, count: int, folder: str, tally: Counter[str]
) -> None:
    """A harmful edit may be to code that the constants leave out, which stock's PTX then shows."""
    name = kernel["name"]
    with samebytes.triton.enable():
        binary = timed(kernel, source, folder)[1].kernel
        distinct = {text: kind for kind, text in islice(edits.harmless(source, name, name), count)}
        for text, kind in distinct.items():
            misses = samebytes.triton.report().misses
            is_same = timed(kernel, text, folder)[1].kernel == binary
            is_hit = is_same and samebytes.triton.report().misses == misses
            tally[f"{kind}: {'hit' if is_hit else 'miss'}"] += 1
            if not is_hit:
                print(f"{kind} missed\n{samebytes.triton.why()[:1500]}", file=sys.stderr)
    for text in filter(None, [edits.harmful(source, name, seed) for seed in range(count // 6)]):
        try:
            with samebytes.triton.enable():
                is_same = timed(kernel, text, folder)[1].kernel == binary
        except triton.CompilationError:  # Such as a pointer less a tensor.
            continue
        codes = {
            kernels.machine_code(timed(kernel, each, folder)[1])
            for each in (source, text)
            if is_same
        }
        tally["harmful: " + ("miss", "no change in stock's code", "WRONG HIT")[len(codes)]] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="?", type=Path)
    parser.add_argument("--edits", type=int, default=24, help="for each kernel")
    options = parser.parse_args()
    own = {"name": "kernel", "signature": kernels.SIGNATURE, "constants": {"BLOCK": 64}}
    cases = [(own, each) for each in (kernels.PRODUCTS, kernels.MOMENTS, kernels.MATMUL)]
    if options.kernels:
        cases = [
            (each, Path(each["file"]).read_text())
            for each in json.loads(options.kernels.read_text())
        ]
    rows, tally = [], Counter[str]()
    print_row("kernel", "stock", "a miss", "a hit after a move", "after a swap")
    with tempfile.TemporaryDirectory() as folder:
        for kernel, source in cases:
            stock, miss, *hits = times(kernel, source, folder)
            rows.append((miss / stock, *[stock / hit for hit in hits]))
            print_row(
                kernel["name"],
                f"{stock:.3f} s",
                f"{miss / stock:.2f}x",
                *[f"1/{stock / hit:.1f}" for hit in hits],
            )
            try_edits(kernel, source, options.edits, folder, tally)
    miss, moved, swapped = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{len(rows)} kernels: a miss takes {miss:.3f}x", end=", ")
    print(f"and a hit is {moved:.1f} times as fast after a move, {swapped:.1f} after a swap")
    print(*[f"{kind} {count}" for kind, count in sorted(tally.items())], sep="\n")


if __name__ == "__main__":
    main()
