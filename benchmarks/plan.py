"""`samebytes plan` beside MiniMalloc, on the corpus that SAMEBYTES_CORPUS names."""

import argparse
import os
import random
import tempfile
from pathlib import Path

from measure import measure, print_row


def many_buffers(path: Path, count: int, longest: int) -> Path:
    generator = random.Random(0)
    rows = [
        f"{n},{n},{n + generator.randint(1, longest)},{generator.randint(1, 4096)}\n"
        for n in range(count)
    ]
    path.write_text("id,lower,upper,size\n" + "".join(rows))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of a compiled install")
    parser.add_argument("minimalloc", help="an optimised build of MiniMalloc")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    corpus, ours = Path(os.environ["SAMEBYTES_CORPUS"], "memory"), [options.samebytes, "plan"]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "out.csv"
        print_row("problem", "samebytes", "MiniMalloc")
        print_row(*["---"] * 3)
        totals = [0.0, 0.0]
        for path in sorted(corpus.glob("minimalloc/*.csv")):
            limit = f"--capacity={path.name.split('.')[1]}"
            peer = [options.minimalloc, limit, f"--input={path}", f"--output={out}"]
            costs = measure([[*ours, path, limit, "-o", out], peer], options.rounds)
            totals = [total + cost.seconds for total, cost in zip(totals, costs, strict=True)]
            print_row(path.name[0], *(f"{cost.seconds:.2f} s" for cost in costs))
        print_row("all", f"{totals[0]:.2f} s ({totals[0] / totals[1]:.3f}x)", f"{totals[1]:.2f} s")

        kernels = [[*ours, path] for path in corpus.glob("tilelang/*.sm_*.csv")]
        slowest = max(cost.seconds for cost in measure(kernels, 3))
        print(f"\nThe slowest of {len(kernels)} TileLang problems takes {slowest:.3f} s.\n")

        for lifetimes, longest in [("up to 20", 20), ("up to 500", 500), ("of any length", 0)]:
            paths = [many_buffers(folder / f"{n}.csv", n, longest or n) for n in (6_000, 60_000)]
            small, large = measure([[*ours, path, "-o", out] for path in paths], 3)
            ratio = large.seconds / small.seconds
            print(f"60,000 buffers with lifetimes {lifetimes}: {large}, {ratio:.1f}x 6,000.")


if __name__ == "__main__":
    main()
