"""A plain command line is read without argparse, and means the same."""

import random
import sys

import pytest

from samebytes.cli import compile, opt, plan
from tests.support import tools

WORDS = """a.mlir b.mlir - -- -o -p cse --generic --mlir-print-op-generic --any-order --strip-debug
    --facts --mlir-opt -j 2 --target --gpu --capacity --explain --svg --steps --repack""".split()


@pytest.mark.parametrize("command", [opt, compile, plan])
def test_a_plain_line_means_what_argparse_makes_of_it(command):
    generator, parser, plain_lines = random.Random(0), command._parser(), 0
    full = parser.full()
    for _ in range(3000):
        line = generator.choices(WORDS, k=generator.randint(1, 4))
        if (plain := parser._parse_plain(line)) is not None:
            plain_lines += 1
            assert vars(plain) == vars(full.parse_intermixed_args(line)), line
    assert plain_lines > 100


@pytest.mark.parametrize("command", ["opt", "hash"])
def test_a_small_file_needs_none_of_the_slow_imports(command, tmp_path):
    (path := tmp_path / "a.mlir").write_text(tools.generic("func.func @f() { return }"))
    script = f"""import sys; before = set(sys.modules); from samebytes.cli.main import main
status = main([{command!r}, {str(path)!r}]); print(status, *set(sys.modules) - before)"""
    status, *imported = tools.output_of(sys.executable, "-c", script).splitlines()[-1].split()
    assert status == "0"
    assert not {"argparse", "dataclasses", "json", "typing"} & set(imported)
