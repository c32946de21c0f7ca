"""samebytes on SPIR-V, beside MLIR's deserializer and spirv-opt."""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import TIME, Command, Cost, measure, once_per_file, print_row
from prerequisites import VULKAN_TOOLS, corpus_files, require

GLSLANG, SPIRV_DIS, SPIRV_OPT = (
    VULKAN_TOOLS / name for name in ("glslangValidator", "spirv-dis", "spirv-opt")
)
DESERIALIZE = ["mlir-translate-22", "--deserialize-spirv"]
READ = """import gc, os, pathlib, samebytes, sys
gc.disable()  # As the command line does.
program = samebytes.Reader().read(pathlib.Path(sys.argv[1]))
os._exit(0)"""


def large_module(path: Path, instructions: int) -> Path:
    """Loops and branches of the kinds that MLIR can read, 90 instructions a statement."""
    generator, functions, calls = random.Random(0), "", ""
    for number in range(-(-instructions // 900)):
        body = "".join(
            f"""for (int i = 0; i < d[{generator.randrange(99)}]; i++) {{
                if (x > d[i]) {{ x = x * {generator.randrange(99)} + d[i + y]; y -= x + i; }}
                else {{ if (y < i) d[x] = y * i + x;
                    y = (y + x) * (i - {generator.randrange(99)}); }}
                d[i] += x * y - d[y + 1] * (x + {generator.randrange(99)}); }}"""
            for _ in range(10)
        )
        functions += f"void f{number}() {{ int x = d[0], y = d[1]; {body} }}\n"
        calls += f"f{number}();"
    source = "#version 450\nlayout(binding = 0) buffer B { int d[]; };\n"
    command: Command = [GLSLANG, "-V", "--quiet", "--stdin", "-S", "comp"]
    text = f"{source}{functions}void main() {{ {calls} }}"
    subprocess.run([*command, "-o", path], input=text, text=True, check=True)
    return path


def print_costs(title: str, ours: Cost, mlir: Cost, khronos: Cost) -> None:
    others = [
        f"{each.seconds:.3f} s ({ours.seconds / each.seconds:.2f}x)" for each in (mlir, khronos)
    ]
    print_row(title, f"{ours.seconds:.3f} s", *others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", type=Path, help="the command of a compiled install")
    ours = parser.parse_args().samebytes
    python = ours.with_name("python")
    require(ours, python, DESERIALIZE[0], GLSLANG, SPIRV_DIS, SPIRV_OPT, TIME)
    corpus = corpus_files("spirv/*/*.spv")
    spirv_opt: Command = [SPIRV_OPT, "--skip-validation"]
    alike = [*spirv_opt, "--redundancy-elimination", "--eliminate-dead-code-aggressive"]

    with tempfile.TemporaryDirectory() as name:
        module, out = large_module(Path(name, "large.spv"), 30_000), Path(name, "out.spv")
        listing = subprocess.check_output([SPIRV_DIS, "--no-header", module])
        print(f"The module has {len(listing.splitlines()):,} instructions.\n", file=sys.stderr)
        print_row("job", "samebytes", "mlir-translate-22", "spirv-opt")
        print_row(*["---"] * 4)
        for title, command, peer in [
            ("read and structurize", [python, "-c", READ, module], spirv_opt),
            ("the same, and write", [ours, "opt", module, "-p", "none", "-o", out], spirv_opt),
            ("the same, and print", [ours, "opt", module, "-p", "none", "--generic"], spirv_opt),
            ("normalize", [ours, "opt", module, "-o", out], alike),
        ]:
            commands = [command, [*DESERIALIZE, module], [*peer, module, "-o", out]]
            print_costs(title, *measure(commands, 15))
        if corpus:
            commands = [[ours, "opt", *corpus, "-o", Path(name, "corpus")]]
            commands += [once_per_file(each, corpus) for each in (DESERIALIZE, alike)]
            print_costs(f"normalize {len(corpus)} shaders", *measure(commands, 1))


if __name__ == "__main__":
    main()
