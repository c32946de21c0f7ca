"""CPU time to trace and compile a flax transformer's train step, each time in a new process.

    python benchmarks/jax_cache.py

This Python needs `jax`, `flax` and samebytes.
"""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import print_row

SCRIPT = Path(__file__).resolve().parent.parent / "tests/plugins/jax/train_step.py"
ROUNDS = 7
RUNS = [[], ["enable"], ["enable", "trace-others"]]


def seconds(layout: str, cache: str, flags: list[str]) -> float:
    environment = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    command = [sys.executable, "-P", str(SCRIPT), layout, cache, *flags]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return float(pickle.loads(output)["seconds"])


def main() -> None:
    print_row("step", "stock", "a miss", "a hit")
    for layout in ("plain", "sharded"):
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as cache:
                rounds.append([seconds(layout, cache, flags) for flags in RUNS])
        stock, miss, hit = map(statistics.median, zip(*rounds, strict=True))
        print_row(layout, f"{stock:.2f} s", f"{miss / stock:.2f}x", f"{hit / stock:.2f}x")


if __name__ == "__main__":
    main()
