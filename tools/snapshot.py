"""Record what every command and pass prints, to show that a refactor changes no byte.

    python tools/snapshot.py --write before.json examples "$SAMEBYTES_CORPUS"
    ...
    python tools/snapshot.py --against before.json examples "$SAMEBYTES_CORPUS"

It runs the samebytes that this Python imports, through the command line alone. `check` is left
out, since its output is that of another program.
"""

import argparse
import io
import json
import re
import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from hashlib import sha256
from pathlib import Path

from samebytes.cli.main import main as samebytes

PASSES = [
    "none",
    "sort-commutative",
    "cse",
    "normalize",
    "normalize{{any-order}}",
    "merge-shared-memory",
]
FEATURES = "int8,int16,int64,float16,float64"
PLANS = ["", "-o -", "--svg -", "--gpu sm_80", "--gpu vulkan"]

COMMANDS = {
    ".csv": [f"plan {{}} --steps 100000 {each}" for each in PLANS[:4]],
    ".spv": [f"opt {{}} -p {each} --statistics" for each in PASSES]
    + ["opt {} --generic", "opt {} --strip-debug", "hash {}", "diff {} {neighbour}"]
    + ["opt {} -p normalize,merge-shared-memory,normalize --explicit-layout"]
    + [f"plan {{}} {each}" for each in ("", "--explicit-layout --svg -")],
    ".mlir": [f"opt {{}} -p {each} --generic --statistics" for each in PASSES]
    + ["opt {} --locations", "opt {} --strip-debug", "hash {}", "diff {} {neighbour}"]
    + ["compile {} --interface - --explain"]
    + [f"compile {{}} --target vulkan1.3 --workgroup-size 32 --enable {FEATURES}"]
    + [f"plan {{}} {each}" for each in PLANS],
}


def command_lines(folders: list[Path]) -> Iterator[str]:
    for folder in folders:
        for suffix, commands in COMMANDS.items():
            paths = [shlex.quote(str(path)) for path in sorted(folder.rglob(f"*{suffix}"))]
            for path, neighbour in zip(paths, paths[1:] + paths[:1], strict=True):
                yield from (each.format(path, neighbour=neighbour) for each in commands)


def outcome(command_line: str) -> str:
    """The exit status, and a digest of each stream."""
    streams = io.BytesIO(), io.BytesIO()
    output, errors = (io.TextIOWrapper(each) for each in streams)
    with redirect_stdout(output), redirect_stderr(errors):
        status = samebytes(shlex.split(command_line))
    return " ".join([str(status), *[sha256(each.getvalue()).hexdigest()[:16] for each in streams]])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, help="of .mlir, .spv and .csv files")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--write", type=Path, metavar="JSON", help="record the outcomes")
    action.add_argument("--against", type=Path, metavar="JSON", help="list those that changed")
    parser.add_argument("--only", default="", metavar="REGEX", help="the command lines to run")
    parser.add_argument("--jobs", type=int, help="by default, one for each core")
    options = parser.parse_args()

    lines = [each for each in command_lines(options.folders) if re.search(options.only, each)]
    if not lines:
        parser.error("there is nothing to run")
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = dict(zip(lines, pool.map(outcome, lines, chunksize=20), strict=True))
    if options.write:
        options.write.write_text(json.dumps(outcomes, indent=0))
        return 0
    before = json.loads(options.against.read_text())
    changed = [line for line in lines if before.get(line) != outcomes[line]]
    for line in changed:
        print(f"samebytes {line}: {before.get(line, 'not recorded')} became {outcomes[line]}")
    print(f"{len(changed)} of {len(lines)} outcomes changed")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
