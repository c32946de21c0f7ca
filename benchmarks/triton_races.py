"""The verdicts on Triton's kernels, and their CPU time beside that of compiling.

Each file holds a kernel as JSON: its `ttir`, the fields of its `target`, its `options`, and those
of a `Launch` under `launch`, or null. The compile starts from TTIR, so it lacks Triton's front end.
"""

import argparse
import gc
import json
import os
import resource
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

from measure import print_row
from prerequisites import modules_of

with modules_of(".tools/frameworks/bin/python", "tools/test-plugins"):
    import triton
    from triton.backends.compiler import GPUTarget

    from samebytes.triton.examination import Examination
    from samebytes.triton.ttgir.launches import Launch


def cpu_seconds() -> float:
    """With those of the assembler."""
    gc.collect()
    gc.freeze()
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(each.ru_utime + each.ru_stime for each in usages)


def measure(path: Path, folder: Path) -> tuple[str, float, float]:
    """Its verdict, and the seconds of the compile and of that."""
    saved = json.loads(path.read_text())
    (source := folder / "kernel.ttir").write_text(saved["ttir"])
    launch = saved["launch"] and Launch(**saved["launch"])
    start = cpu_seconds()
    kernel = triton.compile(str(source), GPUTarget(*saved["target"]), saved["options"])
    middle = cpu_seconds()
    verdict = Examination.of(kernel).findings(launch).verdict
    return verdict, middle - start, cpu_seconds() - middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, nargs="*", metavar="KERNEL.json")
    paths = parser.parse_args().kernels
    if not paths or not all(map(Path.is_file, paths)):
        parser.error(f"name files of saved kernels; a clone has none.\n\n{__doc__}")
    warnings.simplefilter("ignore")
    print_row("kernel", "verdict", "compile s", "verdict's time")
    print_row(*["---"] * 4)
    verdicts, ratios = Counter[str](), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"TRITON_CACHE_DIR": folder, "TRITON_ALWAYS_COMPILE": "1"}
        measure(paths[0], Path(folder))  # Both sides import more as they go.
        for path in paths:
            verdict, theirs, ours = measure(path, Path(folder))
            verdicts[verdict] += 1
            ratios.append(ours / theirs)
            print_row(path.stem, verdict, f"{theirs:.3f}", f"{ratios[-1]:.2f}x")
    gc.unfreeze()  # Or Triton's bindings report leaks at exit.
    print(f"\n{dict(verdicts)}: {geometric_mean(ratios):.2f}x, and at most {max(ratios):.2f}x")


if __name__ == "__main__":
    main()
