"""A smaller input that shows the same difference."""

import os
import shutil
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import CASES, NUMBER, SHADER, check_shell
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")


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


def test_a_reducer_that_might_have_cut_more_is_named(monkeypatch):
    Path("bin").mkdir()
    Path("bin/mlir-reduce").symlink_to(tools.require("mlir-reduce-22"))
    for program in ("sh", "perl"):
        shutil.copy(tools.require(program), "bin")
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    Path("in.mlir").write_text("not MLIR")
    report = check(["sh", "-c", f"echo {NUMBER}", "in.mlir"], reduce="in.mlir")
    assert "Nothing could be cut. Install cvise, and try again." in report.notes
