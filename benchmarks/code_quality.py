"""What Mesa's RADV makes of compute shaders before and after `normalize`. Needs no GPU.

    python benchmarks/code_quality.py [PROJECT.csv...] [--any-order] [--family F] [--driver ICD]

A CSV has the columns `file`, relative to it, and `constants`, such as `0=64 1=2`. Without one, the
corpus's compute shaders and the tests' own are measured.
"""

import argparse
import csv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import geometric_mean

from measure import print_row
from prerequisites import corpus_files, leave_out, modules_of

with modules_of(".tools/venv/bin/python", "tools/setup"):
    from tests.support import pressure, radv, shaders

FIGURES = ("registers", "instructions", "latency")
BATCH = 16  # Pipelines for each start of the driver.

Pipeline = tuple[bytes, dict[int, int]]
Pair = tuple[radv.Quality | None, radv.Quality | None]


def listed(path: Path) -> dict[str, Pipeline]:
    pipelines = {}
    for row in csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()):
        pairs = [each.split("=") for each in (row["constants"] or "").split()]
        constants = {int(key): int(value) for key, value in pairs}
        name = " ".join([row["file"], *map("=".join, pairs)])
        pipelines[name] = (path.parent / row["file"]).read_bytes(), constants
    return pipelines


def built_in() -> dict[str, Pipeline]:
    pipelines = {name: (pressure.shader(name), {}) for name in pressure.SOURCES}
    for path in corpus_files("spirv/**/*.comp.spv"):
        pipelines["/".join(path.parts[-3:])] = path.read_bytes(), {}
    return pipelines


def measured(options: argparse.Namespace, pipelines: list[Pipeline]) -> list[Pair]:
    """Of each input, and of its normal form."""
    passes = "normalize{any-order}" if options.any_order else "normalize"
    normal = [(shaders.optimized(binary, passes), constants) for binary, constants in pipelines]
    qualities = radv.measure(pipelines + normal, options.family, options.driver)
    return list(zip(qualities[: len(pipelines)], qualities[len(pipelines) :], strict=True))


def report(title: str, pairs: dict[str, Pair]) -> None:
    ratios, faults = [], 0
    for name, (before, after) in pairs.items():
        if before is None:
            leave_out(f"{name}, which the driver cannot compile")
            continue
        if after is None:
            raise SystemExit(f"the driver cannot compile the normal form of {name}")
        # An empty shader has a latency of 0.
        ratios.append([max(1, getattr(after, e)) / max(1, getattr(before, e)) for e in FIGURES])
        if worse := after.faults_beside(before):
            faults += 1
            cells = [f"{getattr(before, each)} to {getattr(after, each)}" for each in FIGURES]
            print_row(f"{name}: {', '.join(worse)}", *cells)
    columns = zip(*ratios, strict=True)
    cells = [f"{geometric_mean(each):.3f}x, at most {max(each):.2f}x" for each in columns]
    print_row(f"{title}: {len(ratios)} pipelines, of which the {faults} above are worse", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="*")
    parser.add_argument("--any-order", action="store_true")
    parser.add_argument("--family", default="navi21", help="as RADV_FORCE_FAMILY names it")
    parser.add_argument("--driver", type=Path, help="the ICD file of another Mesa")
    options = parser.parse_args()
    projects = {path.stem: listed(path) for path in options.projects} or {"built in": built_in()}
    print_row("pipeline", *FIGURES)
    with ProcessPoolExecutor() as pool:
        for title, pipelines in projects.items():
            jobs = list(pipelines.values())
            batches = [jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH)]
            pairs = chain.from_iterable(pool.map(partial(measured, options), batches))
            report(title, dict(zip(pipelines, pairs, strict=True)))


if __name__ == "__main__":
    main()
