"""What the shim of `samebytes check` costs a compiler on a large input."""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

from measure import TIME, Command, Cost, median, print_row
from opt import kernels, write
from prerequisites import require

# Runs, by the names that `--replay` knows. Each is set against a plain one, which has no shim.
RUNS = ["held", "heap:1", "heap:2", "uninitialised:1", "threads:1"]


def cpp_program(functions: int) -> str:
    generator = random.Random(0)
    return "#include <map>\n#include <regex>\n#include <string>\n" + "".join(
        f"""struct K{n} {{ int v; bool operator<(K{n} o) const {{ return v < o.v; }} }};
        int f{n}(std::map<K{n}, std::string> &m, const std::string &s) {{
            m[{{{generator.randrange(99)}}}] += s;
            return std::regex_match(m.begin()->second, std::regex(s));
        }}"""
        for n in range(functions)
    )


def replayed(ours: str, run: str, compiler: Command, log: Path) -> list[Cost]:
    """The cost of a plain run and of `run`. GNU time goes inside, to leave out `check` itself."""
    log.write_text("")
    timed = [TIME, "--format=%U %S %M", "--append", f"--output={log}", *compiler]
    command = [ours, "check", "--replay", f"plain,{run}", "--", *timed]
    result = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stdout}{result.stderr}")
    rows = [map(float, line.split()) for line in log.read_text().splitlines()]
    return [Cost(user + system, kilobytes / 1024) for user, system, kilobytes in rows]


def compare(ours: str, compiler: Command, rounds: int, log: Path) -> None:
    plain_costs: list[Cost] = []
    costs: dict[str, list[Cost]] = {run: [] for run in RUNS}
    for run in RUNS * rounds:
        without_shim, with_shim = replayed(ours, run, compiler, log)
        plain_costs.append(without_shim)
        costs[run].append(with_shim)
    plain = median(plain_costs)
    ratios = [
        f"{cost.seconds / plain.seconds:.2f}x, {cost.megabytes / plain.megabytes:.2f}x"
        for cost in map(median, costs.values())
    ]
    print_row(compiler[0], plain, *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of any install")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    require(options.samebytes, "mlir-opt-22", "clang++-22", TIME)
    print_row("compiler", "plain", *RUNS)
    print_row(*["---"] * (2 + len(RUNS)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mlir, cpp = write(folder / "in.mlir", kernels(200_000)), folder / "in.cpp"
        cpp.write_text(cpp_program(20))
        pipeline = "--pass-pipeline=builtin.module(func.func(canonicalize,cse,convert-scf-to-cf))"
        compilers: list[Command] = [
            ["mlir-opt-22", pipeline, mlir],
            ["clang++-22", "-O2", "-S", "-o", "-", cpp],
        ]
        for compiler in compilers:
            compare(options.samebytes, compiler, options.rounds, folder / "costs")


if __name__ == "__main__":
    main()
