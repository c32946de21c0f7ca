"""Logs of `--mlir-print-ir-after-all`, from the real tool."""

import re

import pytest

from samebytes import InputError, diff
from tests.support import tools

PROGRAM = """
func.func private @external(i32)
func.func @folds(%a: i32) -> i32 {
  %0 = arith.constant 0 : i32  %1 = arith.addi %a, %0 : i32  %2 = arith.muli %1, %1 : i32
  call @external(%2) : (i32) -> ()  return %2 : i32 }
func.func @repeats(%a: i32) -> i32 {
  %k = arith.constant 7 : i32  %0 = arith.muli %a, %k : i32  %1 = arith.muli %a, %k : i32
  %2 = arith.shli %0, %1 : i32  %3 = call @folds(%2) : (i32) -> i32  return %3 : i32 }
"""

NESTED = "symbol-dce,func.func(cse,canonicalize),convert-arith-to-llvm"
WHOLE = "symbol-dce,cse,canonicalize,convert-arith-to-llvm"


def log(passes, *flags, program=PROGRAM, when="after"):
    command = [tools.require(tools.MLIR_OPT), f"--pass-pipeline=builtin.module({passes})"]
    result = tools.run(*command, f"--mlir-print-ir-{when}-all", *flags, input=program)
    assert result.returncode == 0, result.stderr
    return "warning: some noise\n" + result.stderr + result.stdout


def changers(text, **options):
    output = diff(text, **options)
    assert "as text" not in output
    return re.findall(r"(?m)^=== (.*), line", output)


@pytest.mark.parametrize(
    "flags",
    [[], ["--mlir-print-debuginfo"], ["--mlir-print-op-generic"], ["--mlir-print-ir-after-change"]],
)
def test_each_pass_that_changes_the_program_is_shown(flags):
    assert changers(log(WHOLE, *flags))[-2:] == ["Canonicalizer", "ArithToLLVMConversionPass"]
    assert "CSE" not in changers(log(WHOLE, *flags))


def test_without_normalising_cse_shows_too():
    assert changers(log(WHOLE), normalize=False)[0] == "CSE"
    assert changers(log(WHOLE, when="before"), normalize=False) == ["CSE", "Canonicalizer"]


@pytest.mark.parametrize("flags", [[], ["--mlir-print-debuginfo"], ["--mlir-print-op-generic"]])
def test_a_pass_on_one_function_is_shown_for_that_function(flags):
    assert changers(log(NESTED, *flags)) == ["Canonicalizer on @folds", "ArithToLLVMConversionPass"]
    assert "CSE on @repeats" in changers(log(NESTED, *flags), normalize=False)
    assert "addi" not in diff(log(NESTED, *flags)).rpartition("===")[2]


def test_two_logs_part_at_the_first_pass_that_differs():
    respelled = PROGRAM.replace("%a, %k", "%k, %a")
    assert diff(log(NESTED), log(NESTED, program=respelled)) == ""
    limited = log(NESTED.replace("canonicalize", "cse"))
    assert diff(log(NESTED), limited).startswith("=== they part at Canonicalizer on @")
    assert "only the first has ArithToLLVM" in diff(log(WHOLE), log(WHOLE.rpartition(",")[0]))


def test_the_command_takes_one_log_as_windows_saves_it(tmp_path):
    (path := tmp_path / "log").write_text("\ufeff" + log(WHOLE), newline="\r\n")
    result = tools.samebytes("diff", path)
    assert (result.returncode, result.stdout) == (1, diff(log(WHOLE)))


def test_what_mlir_cannot_read_is_compared_as_text():
    text = log(WHOLE).replace("arith.shli", "my.shift")
    assert re.search(r"as text, since .*\n(.*\n)*-.*arith.addi", diff(text))


def test_one_file_that_is_no_log_is_refused():
    with pytest.raises(InputError, match="no log of"):
        diff(PROGRAM)
