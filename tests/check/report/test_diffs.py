"""The two results, and their diff."""

import os
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import NUMBER, SHADER, check_shell
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")


def test_both_results_are_kept_and_nothing_is_overwritten():
    script = f"cat; mkdir -p out; echo {NUMBER} > out/a"
    for _ in range(2):
        check_shell(script, "--output", "out", "--keep", "kept/here", input="source")
    assert sorted(os.listdir("kept/here")) == ["first", "first-2", "second", "second-2"]
    first, second = Path("kept/here/first"), Path("kept/here/second")
    assert (first / "files/out/a").read_text() != (second / "files/out/a").read_text()
    assert [(first / name).read_text() for name in ("stdin", "stdout")] == ["source"] * 2


def test_nothing_is_kept_of_a_clean_command():
    assert check(["echo", "code"], keep="kept").kept == []
    assert not os.listdir()


@pytest.mark.parametrize(
    ("script", "tool", "line"),
    [
        (f'echo "@g = global i32 {NUMBER}" | llvm-as-22 -o -', "llvm-dis", "@g = global i32 1"),
        (f'echo "{SHADER} {NUMBER}" | spirv-as - -o -', "spirv-dis", "OpConstant %int 1"),
        (
            f'echo "int f(void) {{ return {NUMBER}; }}" | cc -xc -c - -o $TMPDIR/a; cat $TMPDIR/a',
            "objdump",
            "mov",
        ),
    ],
    ids=["bitcode", "SPIR-V", "object file"],
)
def test_binaries_are_diffed_through_their_disassemblers(script, tool, line):
    tools.require(tool if tool != "llvm-dis" else "llvm-dis-22")
    heading, old, new, *_ = check(["sh", "-c", script], locate=False).diff
    assert f"through {tool}" in heading
    assert (old[0], new[0], line in old, line in new) == ("-", "+", True, True)


def test_a_path_in_an_object_file_is_shown_as_the_path(tmp_path):
    (tmp_path / "a.c").write_text("int f(void) { return 1; }")
    report = check(Command(["gcc", "-g", "-c", "a.c"], outputs=["a.o"], cwd=tmp_path), locate=False)
    assert report.diff[:2] == ["a.o, in the paths that it holds:", f"-{tmp_path}"]
    assert report.versions[0].startswith("gcc: gcc ")
