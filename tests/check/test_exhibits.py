"""The two results, their diff, and a smaller input."""

import os
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import check_shell
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")

CASES = Path(__file__).parent / "cases"
NUMBER = "$(perl -e '%numbers = map { $_, 1 } 100..199; print((keys %numbers)[0])')"
SHADER = """OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
    %int = OpTypeInt 32 1 %size = OpConstant %int"""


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


def test_llvm_reduce_leaves_the_bug_and_the_users_file():
    filler = "".join(f"define i32 @other{n}() {{ ret i32 {n} }}\n" for n in range(50))
    source = (CASES / "gvn_sink.ll").read_text() + filler
    Path("in.ll").write_text(source)
    words = [tools.require("opt-16"), "-S", "-passes=gvn-sink"]
    report = check([*words, "in.ll"], reduce="in.ll", locate=False)
    assert (report.reduced, Path("in.ll").read_text()) == (os.path.abspath("in.reduced.ll"), source)
    assert "@other" not in Path("in.reduced.ll").read_text()
    assert check([*words, "in.reduced.ll"], locate=False).causes == ["heap"]


def test_reducing_leaves_an_output_as_it_was():
    Path("in.ll").write_text((CASES / "gvn_sink.ll").read_text())
    Path("out.ll").write_text("precious")
    words = [tools.require("opt-16"), "-S", "-passes=gvn-sink", "in.ll", "-o", "out.ll"]
    check(Command(words, outputs=["out.ll"]), reduce="in.ll", locate=False)
    assert sorted(os.listdir()) == ["in.ll", "in.reduced.ll", "out.ll"]
    assert Path("out.ll").read_text() == "precious"


def test_spirv_reduce():
    declarations = " ".join(f"%c{n} = OpConstant %int {n}" for n in range(200, 220))
    tools.output_of("spirv-as", "-", "-o", "in.spv", input=f"{SHADER} 7 {declarations}")
    script = f"spirv-dis in.spv | grep -q 'OpConstant %int 7$' && echo {NUMBER}"
    report = check(["sh", "-c", script], reduce="in.spv", locate=False)
    assert tools.output_of("spirv-dis", report.reduced).count("OpConstant") == 1


def test_cvise_reduces_any_text_and_undoes_what_its_trials_write():
    tools.require("cvise")
    Path("my input.txt").write_text("".join(f"line {n}\n" for n in range(30)) + "bug\n")
    script = f'cp "$0" copy; grep -q bug "$0" && echo {NUMBER}'
    report = check(["sh", "-c", script, "my input.txt"], reduce="my input.txt", keep="kept")
    assert (report.reduced, Path(report.reduced).read_text().strip()) == (
        "kept/my input.reduced.txt",
        "bug",
    )
    assert Path("copy").read_text() == Path("my input.txt").read_text()


def test_a_file_that_the_command_does_not_name_is_refused():
    Path("in.ll").touch()
    result = check_shell("make", "--reduce", "in.ll")
    assert (result.returncode, "must name the file" in result.stderr) == (2, True)


def test_a_clean_command_gets_no_reduced_file():
    Path("in.ll").write_text("")
    assert check(Command(["cat", "in.ll"]), reduce="in.ll").reduced is None
    assert os.listdir() == ["in.ll"]
