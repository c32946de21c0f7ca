"""`samebytes opt` beside `mlir-opt-22`, on the same files in the same run."""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

from measure import TIME, Cost, measure, print_row
from prerequisites import require

PEER = ["mlir-opt-22", "--mlir-disable-threading"]

_INTEGER = ["addi", "muli", "subi", "xori", "andi", "maxsi"]
_FLOAT = ["addf", "mulf", "subf", "maximumf"]


def kernels(ops: int) -> str:
    """Functions of up to 1,000 ops: loops of index arithmetic, loads, float arithmetic and
    guarded stores. Nothing is dead, and about one op in seven is a duplicate."""
    generator = random.Random(0)
    lines: list[str] = []
    while ops > 0:
        name = f"kernel{len(lines)}"
        lines += [
            f"func.func @{name}(%m: memref<?xf32>, %n: index, %a: index, %x: f32) {{",
            "%zero = arith.constant 0 : index",
            "%one = arith.constant 1 : index",
        ]
        budget = min(ops, 1000) - 4
        ops -= budget + 4
        while budget > 1:
            pairs = max(1, (min(budget, 100) - 7) // 2)
            lines += _loop(generator, pairs)
            budget -= 2 * pairs + 7
        lines += ["return", "}"]
    return "\n".join(lines)


def _loop(generator: random.Random, pairs: int) -> list[str]:
    lines = ["scf.for %i = %zero to %n step %one {"]
    indices, floats = ["%a", "%i"], ["%x"]
    for step in range(0, pairs * 2, 2):
        first, second = f"%v{step}", f"%v{step + 1}"
        kind = generator.random()
        if kind < 0.3:
            constant = generator.randrange(2, 64)
            lines.append(f"{first} = arith.constant {constant} : index")
            lines.append(
                f"{second} = arith.{generator.choice(_INTEGER)} {first}, {indices[-1]} : index"
            )
            indices.append(second)
            continue
        if kind < 0.6:
            lines.append(f"{first} = memref.load %m[{generator.choice(indices)}] : memref<?xf32>")
        else:
            operands = f"{generator.choice(floats)}, {generator.choice(floats)}"
            lines.append(f"{first} = arith.{generator.choice(_FLOAT)} {operands} : f32")
        lines.append(f"{second} = arith.{generator.choice(_FLOAT)} {floats[-1]}, {first} : f32")
        floats.append(second)
    return [
        *lines,
        f"%inside = arith.cmpi ult, {indices[-1]}, %n : index",
        "scf.if %inside {",
        f"%root = math.sqrt {floats[-1]} : f32",
        f"memref.store %root, %m[{indices[-1]}] : memref<?xf32>",
        "}",
        "}",
    ]


def ladder(ops: int) -> str:
    lines = [f"%v{i} = arith.addi %v{i - 1}, %v{i - 2} : i32" for i in range(2, ops + 2)]
    return "\n".join(
        ["func.func @f(%v0: i32, %v1: i32) -> i32 {", *lines, f"return %v{ops + 1} : i32", "}"]
    )


def weights(megabytes: int) -> str:
    """A model's constants in generic form, of 2 MB of text each."""
    generator, shape, lines = random.Random(0), "<500x500xf32>", []
    for number in range(megabytes // 2):
        value = f'dense<"0x{generator.randbytes(10**6).hex().upper()}"> : tensor{shape}'
        properties = f'initial_value = {value}, sym_name = "w{number}", type = memref{shape}'
        lines.append(f'"memref.global"() <{{{properties}}}> : () -> ()\n')
    return "".join(lines)


def write(path: Path, custom: str, generic: bool = True) -> Path:
    command = [*PEER, "-o", str(path)] + ["--mlir-print-op-generic"] * generic
    subprocess.run(command, input=custom, text=True, check=True)
    return path


def compare(case: str, ours: Cost, peer: Cost) -> None:
    time, memory = ours.seconds / peer.seconds, ours.megabytes / peer.megabytes
    print_row(case, ours, peer, f"{time:.3g}x", f"{memory:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of a compiled install")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    require(options.samebytes, PEER[0], TIME)
    ours, rounds = [options.samebytes, "opt"], options.rounds
    cse = [*PEER, "--cse"]

    print_row("input", "samebytes", "mlir-opt-22", "time", "memory")
    print_row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as folder:
        path, huge = Path(folder, "input.mlir"), Path(folder, "huge.mlir")
        for case, ops, generic, repeats in [
            ("100,000 ops, generic", 100_000, True, rounds),
            ("100,000 ops, custom syntax", 100_000, False, rounds),
            ("20 ops, generic", 20, True, rounds * 10),
            ("20 ops, custom syntax", 20, False, rounds * 5),
        ]:
            write(path, kernels(ops), generic)
            compare(case, *measure([[*ours, path], [*cse, path]], repeats))

        for case, generic in (("generic", True), ("custom syntax", False)):
            write(path, kernels(100_000), generic)
            costs = measure([[options.samebytes, "hash", path], [*cse, path]], rounds)
            compare(f"`hash` of 100,000 ops, {case}", *costs)

        write(path, kernels(100_000))
        costs = measure([[*ours, "--any-order", path], [*cse, path]], rounds)
        compare("`--any-order`, 100,000 ops, generic", *costs)

        write(huge, weights(100))
        costs = measure([[options.samebytes, "hash", huge], [*cse, huge]], 1 + rounds // 2)
        compare("`hash` of 100 MB of weights, generic", *costs)

        write(path, ladder(10_000))
        sorter = [*PEER, "--test-commutativity-utils", path]
        compare("ladder of 10,000, generic", *measure([[*ours, path], sorter], 1 + rounds // 4))

        write(path, kernels(100_000))
        write(huge, kernels(1_000_000))
        commands = [[*ours, huge], [*cse, huge], [*ours, path]]
        large, peer, small = measure(commands, 1 + rounds // 2)
        compare("1,000,000 ops, generic", large, peer)
        print(f"\n1,000,000 ops take {large.seconds / small.seconds:.1f}x our time for 100,000.")


if __name__ == "__main__":
    main()
