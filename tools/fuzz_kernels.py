"""Run random kernels on the CPU, far more than the tests do, and judge what we say of them.

    .tools/tilelang/bin/python tools/fuzz_kernels.py tilelang 2000
    .tools/frameworks/bin/python tools/fuzz_kernels.py triton 2000

None that goes wrong may be called proved, and each witness must replay. With the TileLang plug-in,
each must be right.
"""

import argparse
import sys
import tempfile
from collections import Counter
from importlib import import_module
from pathlib import Path

JUDGES = {
    "tilelang": "tests.tir.tilelang.support.random_kernels",
    "triton": "tests.plugins.triton.races.random_kernels",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", choices=JUDGES)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    judge = import_module(JUDGES[options.compiler]).judge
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
