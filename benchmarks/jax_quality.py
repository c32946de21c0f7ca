"""What XLA makes of programs with the plug-in, beside what it makes of them alone.

    python benchmarks/jax_quality.py [--run]

This Python needs `jax` and samebytes. With `--run` the programs run too, on whatever device JAX
has. The sharded ones need four, which a CPU is made to have.
"""

import argparse
import os
import statistics
import timeit
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from measure import print_row
from prerequisites import leave_out, modules_of

import samebytes.jax

os.environ["XLA_FLAGS"] = f"{os.getenv('XLA_FLAGS', '')} --xla_force_host_platform_device_count=4"
with modules_of(".tools/frameworks/bin/python", "tools/test-plugins"):
    import jax
    import numpy

    from tests.plugins.jax import jax_programs

MODES = {"stock": None, "plug-in": {}, "any order": {"any_order": True}}


def ran(function: Callable[..., Any], *arguments: Any) -> tuple[float, list[Any]]:
    """The least time, and the results."""
    jitted, placed = jax.jit(lambda *each: function(*each)), jax.device_put(arguments)
    results = [numpy.asarray(each, float) for each in jax.tree.leaves(jitted(*placed))]
    times = timeit.repeat(lambda: jax.block_until_ready(jitted(*placed)), number=1, repeat=100)
    return min(times), results


def in_each_mode(measure: Callable[..., Any], program: tuple[Any, ...]) -> list[Any]:
    found = []
    for options in MODES.values():
        with nullcontext() if options is None else samebytes.jax.enable(**options):
            found.append(measure(*program))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", action="store_true", help="also compare results and times")
    options = parser.parse_args()
    warnings.filterwarnings("error", "samebytes")
    programs = jax_programs.plain()
    if jax.device_count() == 4:
        programs |= jax_programs.sharded()
    else:
        leave_out("the sharded programs, which need four devices")
    memories, times, changed = [], [], 0
    print_row("program", *MODES)
    for name, program in programs.items():
        stock, *others = in_each_mode(jax_programs.compiled, program)
        memories.append(
            [(1 + each.temporary_bytes) / (1 + stock.temporary_bytes) for each in others]
        )
        cells = [f"memory {each:.3f}x" for each in memories[-1]]
        for at, each in enumerate(others):
            if (each.shardings, each.collectives) != (stock.shardings, stock.collectives):
                cells[at], changed = f"{cells[at]}, OTHER SHARDINGS OR COLLECTIVES", changed + 1
        if options.run:
            (seconds, expected), *runs = in_each_mode(ran, program)
            times.append([each / seconds for each, _ in runs])
            for at, (_, results) in enumerate(runs):
                pairs = zip(results, expected, strict=True)
                error = max(abs(a - b).max() / (abs(b).max() or 1) for a, b in pairs)
                cells[at] += f", time {times[-1][at]:.2f}x, error {error:.1g}"
        print_row(name, f"{stock.temporary_bytes:,} bytes", *cells)
    print(f"{len(programs)} programs; {changed} compiles with other shardings or collectives")
    for what, rows in ("memory", memories), ("time", times):
        for title, summary in ("geometric mean", statistics.geometric_mean), ("worst", max):
            if rows:
                columns = zip(*rows, strict=True)
                print_row(f"{what}, {title}", "", *[f"{summary(each):.3f}x" for each in columns])


if __name__ == "__main__":
    main()
