"""Run random programs before and after `normalize`, far more of them than the tests do.

    .tools/venv/bin/python tools/fuzz.py mlir 100000

MLIR runs under mlir-runner, shaders on lavapipe, and StableHLO under the JAX that
tools/test-plugins installs. Every tenth program is scrambled first, and must give the same bytes.
"""

import argparse
import pickle
import random
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from samebytes import Reader

ROOT = Path(__file__).resolve().parent.parent
BATCH = 100


def support(name: str) -> Any:
    return import_module(f"tests.support.{name}")


def normal_form(source: str | bytes, any_order: bool) -> Any:
    program = Reader(strip_debug=True).read(source)
    program.run("normalize{verify}", any_order=any_order)
    return program.spirv() if isinstance(source, bytes) else program.text()


def mlir(seed: int) -> Any:
    return support("random_programs").random_program(seed, f"f{seed}")


def stablehlo(seed: int) -> Any:
    return support("random_stablehlo").random_stablehlo(seed)


def shader(seed: int) -> Any:
    source = support("random_glsl").random_shader(seed, seed % 3 == 0, aggregates=seed % 2)
    return support("shaders").glsl(source, target="vulkan1.2")


def run_mlir(programs: dict[int, Any]) -> Any:
    """Stripped, they would all have the same private names."""
    functions = ""
    for seed, text in programs.items():
        lines = text.splitlines(keepends=True)
        inside = "".join(lines[1:-1]) if text.startswith('"builtin.module"') else text
        functions += inside.replace("@private", f"@f{seed}_").replace(
            'name = "private', f'name = "f{seed}_'
        )
    main = support("programs").with_main(functions, [f"f{seed}" for seed in programs])
    return support("tools").run_main(main).stdout.splitlines()


def run_stablehlo(programs: dict[int, Any]) -> Any:
    command = [ROOT / ".tools/frameworks/bin/python", "-P", ROOT / "tests/support/jax_runner.py"]
    texts = pickle.dumps(list(programs.values()))
    return pickle.loads(support("tools").output_of(*command, input=texts, text=False))


def run_shaders(programs: dict[int, Any]) -> Any:
    shaders, data = support("shaders"), random.Random(0).randbytes(192)
    return shaders.run([shaders.job(each, [data], (3, 1, 1)) for each in programs.values()])


KINDS: dict[str, tuple[Callable[[int], Any], Callable[[dict[int, Any]], Any], str]] = {
    "mlir": (mlir, run_mlir, "scramble"),
    "stablehlo": (stablehlo, run_stablehlo, "scramble"),
    "shaders": (shader, run_shaders, "scramble_spirv"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("count", type=int)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--any-order", action="store_true")
    options = parser.parse_args()
    sys.path.append(str(ROOT))
    generate, run, scrambler = KINDS[options.kind]
    wrong: list[int] = []
    missed: list[int] = []
    end = options.start + options.count
    for start in range(options.start, end, BATCH):
        before = {seed: generate(seed) for seed in range(start, min(end, start + BATCH))}
        after = {seed: normal_form(each, options.any_order) for seed, each in before.items()}
        for seed in list(before)[::10]:
            respelled = support(scrambler).scramble(before[seed], seed, any_order=options.any_order)
            other = normal_form(respelled, options.any_order)
            if other != after[seed]:
                missed.append(seed)
            after[seed] = other
        results = zip(before, run(before), run(after), strict=True)
        wrong += [seed for seed, old, new in results if old != new]
        print(f"{start + len(before)}: other results {wrong}, other bytes {missed}", flush=True)
    return int(bool(wrong or missed))


if __name__ == "__main__":
    sys.exit(main())
