"""What a second compile costs, when an integer is no multiple of 16 or a kernel is renamed.

    python benchmarks/triton_variants.py KERNELS.json [--flips N] [--amd]

`triton_kernels.py` describes the list. It needs no GPU. This Python needs `triton` and samebytes.
"""

import argparse
import random
import re
import statistics
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from triton_cache import seconds
from triton_kernels import Kernel, kernels, listed, triton

import samebytes.triton


class Compiled(NamedTuple):
    seconds: float
    kernel: Any


def compile_all(sources: list[Any], target: Any, cache: Path, is_ours: bool) -> list[Compiled]:
    """In turn, from an empty cache. Each of `sources` makes one."""
    triton.knobs.cache.dir, results = tempfile.mkdtemp(dir=cache), []
    with samebytes.triton.enable() if is_ours else nullcontext():
        for make in sources:
            source, start = make(), seconds()
            kernel = triton.compile(source, target)
            results.append(Compiled(seconds() - start, kernel))
    return results


def variants(kernel: Kernel, flips: int, folder: str) -> list[Any]:
    """The kernel, the same under another name, and then without each of some hints."""

    def flipped(number: int) -> Any:
        source = kernel.prepared(kernel.source, folder)
        del source.attrs[number,]
        return source

    name = f"{kernel.name}_12"
    renamed = replace(kernel, name=name, source=re.sub(rf"\b{kernel.name}\b", name, kernel.source))
    integers = [n for n, type in enumerate(kernel.signature.values()) if type[0] == "i"]
    chosen = random.Random(kernel.name).sample(integers, min(flips, len(integers)))
    return [
        lambda: kernel.prepared(kernel.source, folder),
        lambda: renamed.prepared(renamed.source, folder),
        *[lambda number=number: flipped(number) for number in chosen],
    ]


def size_of_first(compiled: list[Compiled]) -> int:
    return sum(Path(each).stat().st_size for each in compiled[0].kernel.metadata_group.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path)
    parser.add_argument("--flips", type=int, default=2, help="for each kernel")
    parser.add_argument("--amd", action="store_true", help="compile for gfx942, not sm_90")
    options = parser.parse_args()
    target = kernels.RADEON if options.amd else kernels.HOPPER
    ratios: dict[str, list[float]] = {"a miss": [], "a new name": [], "a flip, same code": []}
    tally = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for kernel in listed(options.kernels):
            sources, cache = variants(kernel, options.flips, folder), Path(folder)
            compile_all(sources[:1], target, cache, True)  # To load all that either needs.
            stock = compile_all(sources, target, cache, False)
            ours = compile_all(sources, target, cache, True)
            alone = [compile_all([each], target, cache, True)[0] for each in sources[1:]]
            for each, fresh in zip(ours[1:], alone, strict=True):
                is_equal = each.kernel.kernel == fresh.kernel.kernel
                tally["equal to a fresh compile" if is_equal else "WRONG BINARY"] += 1
            entries = Path(triton.knobs.cache.dir).glob("*/*.samebytes")
            tally["our bytes"] += size_of_first(ours) + sum(e.stat().st_size for e in entries)
            tally["stock's bytes"] += size_of_first(stock)
            ratios["a miss"].append(ours[0].seconds / stock[0].seconds)
            ratios["a new name"].append(ours[1].seconds / stock[1].seconds)
            first = kernels.machine_code(stock[0].kernel)
            for theirs, each in zip(stock[2:], ours[2:], strict=True):
                if kernels.machine_code(theirs.kernel) == first:
                    ratios["a flip, same code"].append(each.seconds / theirs.seconds)
                elif each.kernel.kernel == ours[0].kernel.kernel:
                    tally[f"A HINT WAS LOST in {kernel.title}"] += 1
                else:
                    tally["flips with other code"] += 1
    for what, times in ratios.items():
        mean, quick = statistics.geometric_mean(times), sum(each <= 0.3 for each in times)
        print(
            f"{what}: {len(times)} take {mean:.3f}x, at most {max(times):.2f}x; {quick} within 0.3x"
        )
    print(*[f"{what}: {count}" for what, count in tally.items()], sep="\n")


if __name__ == "__main__":
    main()
