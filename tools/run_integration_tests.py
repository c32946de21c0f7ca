"""Run MLIR's integration tests on what `opt` makes of them, in both normal forms.

    .tools/venv/bin/python tools/run_integration_tests.py llvm-project/mlir/test/Integration

The tests must be those of MLIR 22. Each runs up to its first FileCheck. One that fails as it is,
as for want of a GPU, is left out.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from samebytes import InputError, Reader

LLVM = "/usr/lib/llvm-22"
FORMS = {"default": False, "any-order": True}


def script_of(text: str) -> str:
    """As lit expands it, for a machine with none of the features that it can ask for."""
    lines = re.findall(r"(?m)^\s*// *(RUN|DEFINE|REDEFINE): *(.*)", text)
    joined = re.sub(r"\\\n\w+:", " ", "\n".join(f"{kind}:{rest.rstrip()}" for kind, rest in lines))
    definitions: dict[str, str] = {}
    commands = []
    for kind, _, rest in [line.partition(":") for line in joined.splitlines()]:
        if kind != "RUN":
            name, _, value = rest.partition("=")
            definitions[name.strip()] = value.strip()
        elif not rest.startswith("%if"):
            for name in reversed(definitions):
                rest = rest.replace(name, definitions[name])
            commands.append(rest)
            if "FileCheck" in rest:
                return "\n".join(commands)
    return "false"


def passes(test: Path, program: Path, root: Path, folder: str) -> bool:
    script = re.sub(r"(FileCheck[^|\n]*)%s", rf"\1{test}", script_of(test.read_text()))
    script = re.sub(r"%(?:native_)?(mlir_\w+_(?:utils|runtime|wrappers))", _library, script)
    places = {"%s": program, "%t": Path(folder, "t"), "%p": test.parent, "%S": test.parent}
    for name, place in ({"%mlir_src_dir": root.parent.parent} | places).items():
        script = script.replace(name, str(place))
    environment = os.environ | {"PATH": f"{LLVM}/bin:{os.environ['PATH']}"}
    command = ["timeout", "120", "bash", "-eo", "pipefail", "-c", script.replace("%lli", "lli")]
    return not subprocess.run(command, env=environment, cwd=folder, capture_output=True).returncode


def _library(name: re.Match[str]) -> str:
    return f"{LLVM}/lib/lib{name[1]}.so"


def outcomes(root: Path, test: Path) -> list[str]:
    found = []
    with tempfile.TemporaryDirectory() as folder:
        if not passes(test, test, root, folder):
            return ["left out"]
        for form, any_order in FORMS.items():
            try:
                program = Reader(mlir_opt=f"{LLVM}/bin/mlir-opt").read(test)
            except InputError:
                return ["left out"]
            program.run("normalize", any_order=any_order)
            (output := Path(folder, test.name)).write_text(program.text())
            found.append(f"{form}: {'same' if passes(test, output, root, folder) else 'FAILED'}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    root = parser.parse_args().root.resolve()
    tests, tally = sorted(root.rglob("*.mlir")), Counter[str]()
    with ProcessPoolExecutor() as pool:
        for test, found in zip(tests, pool.map(partial(outcomes, root), tests), strict=True):
            tally.update(found)
            if any("FAILED" in each for each in found):
                print(test.relative_to(root), *found, flush=True)
    print(*[f"{outcome} {count}" for outcome, count in sorted(tally.items())], sep="\n")
    return int(any("FAILED" in each for each in tally))


if __name__ == "__main__":
    sys.exit(main())
