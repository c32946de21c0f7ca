"""The plug-in beside TileLang alone: arenas, barriers, races, and the CPU time of lowering.

Each file holds a kernel as JSON: under `ir` what `tvm.ir.save_json` gives, under `arch` its target,
and under `config` its pass configuration. Compare the last column of two runs to see that the
sources repeat.
"""

import argparse
import gc
import hashlib
import json
import time
import warnings
from pathlib import Path

from measure import print_row
from prerequisites import modules_of

with modules_of(".tools/tilelang/bin/python", "tools/test-plugins"):
    from tilelang import tvm

    from samebytes.races.findings import Findings
    from samebytes.tir.tilelang import report
    from tests.tir.tilelang.support.lowering import ours, stock


def verdict(findings: Findings) -> str:
    return " and ".join(dict.fromkeys(each.kind for each in findings.shown)) or findings.verdict


def compare(path: Path) -> None:
    saved = json.loads(path.read_text())
    results, seconds = [], []
    for work in (stock, ours, report):
        gc.collect()
        gc.freeze()  # Or one of the three would pay for a walk through all of PyTorch.
        kernel, start = tvm.ir.load_json(saved["ir"]), time.process_time()
        results.append(work(kernel, saved["arch"], saved["config"]))
        seconds.append(time.process_time() - start)
    theirs, mended, found = results
    print_row(
        path.stem,
        f"{theirs.bytes:,} to {mended.bytes:,}",
        f"{found.stock_barriers} to {found.barriers}",
        f"{verdict(found.stock_findings)} to {verdict(found.findings)}",
        f"{seconds[0]:.3f}",
        *[f"{each / seconds[0]:.2f}x" for each in seconds[1:]],
        hashlib.sha256(mended.source.encode()).hexdigest()[:12],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, nargs="*", metavar="KERNEL.json")
    paths = parser.parse_args().kernels
    if not paths or not all(map(Path.is_file, paths)):
        parser.error(f"name files of saved kernels; a clone has none.\n\n{__doc__}")
    warnings.simplefilter("ignore")
    print_row("kernel", "bytes", "barriers", "verdict", "its s", "lowering", "report", "source")
    print_row(*["---"] * 8)
    for path in paths:
        compare(path)


if __name__ == "__main__":
    main()
