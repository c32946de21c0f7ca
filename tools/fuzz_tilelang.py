"""Run random TileLang kernels on the CPU, with the plug-in and without, far more than the tests do.

    .tools/tilelang/bin/python tools/fuzz_tilelang.py 2000

With the plug-in each must be right. Without it, each that is wrong must have a race in its report,
and each such race must replay.
"""

import argparse
import sys
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    judge = import_module("tests.tir.tilelang.support.random_kernels").judge
    totals: Counter[str] = Counter()
    faults: dict[int, list[str]] = {}
    for seed in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as folder:
            facts, broken = judge(seed, Path(folder))
        totals.update(facts)
        faults |= {seed: broken} if broken else {}
        if (seed + 1) % 20 == 0:
            print(f"{seed + 1}: {dict(totals)}, faults {faults}", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
