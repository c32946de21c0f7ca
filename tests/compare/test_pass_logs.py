"""Logs of `--mlir-print-ir-after-all`, from the real tool."""

import re

import pytest

from samebytes import InputError, Reader, diff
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


def test_a_summary_comes_first_and_one_pass_can_be_chosen(tmp_path):
    (file := tmp_path / "log").write_text(log(WHOLE))
    summary, _, diffs = diff(file).partition("\n\n")
    sizes = dict(re.findall(r"(?m)^(\w+), line \d+: (.*)", summary))
    assert list(sizes) == changers(file)
    chosen = tools.samebytes("diff", file, "--pass", "canonicalizer")
    assert chosen.returncode == 1
    assert chosen.stdout.count("=== ") == 1 and chosen.stdout in diffs
    added, removed = chosen.stdout.count("\n+"), chosen.stdout.count("\n-")
    assert sizes["Canonicalizer"] == f"+{added} -{removed}"
    assert diff(file, only_pass="CSE") == ""
    with pytest.raises(InputError, match="is called 'cs'; it has SymbolDCE, CSE"):
        diff(file, only_pass="cs")
    with pytest.raises(InputError, match="only in one log"):
        diff(file, file, only_pass="CSE")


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


def chain(length):
    """Each function calls the next, and has something to fold."""
    function = """func.func @g{0}(%a: i32) -> i32 {{
        %z = arith.constant 0 : i32  %b = arith.addi %a, %z : i32
        %c = func.call @g{1}(%b) : (i32) -> i32  return %c : i32 }}\n"""
    functions = [function.format(n, n + 1) for n in range(length)]
    return "".join(functions) + f"func.func private @g{length}(i32) -> i32"


class CountingReader(Reader):
    characters = 0

    def read(self, source, *place):
        self.characters += len(source)
        return super().read(source, *place)


@pytest.mark.parametrize("flags", [[], ["--mlir-print-debuginfo"], ["--mlir-print-op-generic"]])
def test_what_is_read_grows_as_the_log_does(flags):
    readers = {5: CountingReader(), 25: CountingReader()}
    for length, reader in readers.items():
        text = log("symbol-dce,func.func(canonicalize),symbol-dce", *flags, program=chain(length))
        assert len(changers(text, reader=reader)) == length
    assert readers[25].characters < 6 * readers[5].characters


CALLERS = {
    "func.func": """
        memref.global "private" constant @table : memref<2xi32> = dense_resource<blob>
        func.func private @inner(%a: memref<4xi32, affine_map<(i) -> (i * 2)>>) { return }
        func.func @f(%a: memref<4xi32, affine_map<(i) -> (i * 2)>>, %i: index) -> i32 {
          call @inner(%a) : (memref<4xi32, affine_map<(i) -> (i * 2)>>) -> ()
          %t = memref.get_global @table : memref<2xi32>  %x = memref.load %t[%i] : memref<2xi32>
          %y = arith.subi %x, %x : i32  %z = arith.addi %x, %y : i32  return %z : i32 }
        {-# dialect_resources: { builtin: { blob: "0x040000000100000002000000" } } #-}""",
    "llvm.func": """
        llvm.func internal fastcc @inner(%a: i32) -> i32 attributes {no_inline} {
          llvm.return %a : i32 }
        llvm.func @f(%a: i32) -> i32 {
          %x = llvm.call fastcc @inner(%a) : (i32) -> i32
          %y = arith.subi %x, %x : i32  %z = arith.addi %x, %y : i32  llvm.return %z : i32 }""",
}


@pytest.mark.parametrize("flags", [[], ["--mlir-print-debuginfo"], ["--mlir-print-op-generic"]])
@pytest.mark.parametrize("function", CALLERS)
def test_a_function_is_read_with_what_it_names(function, flags):
    passes = f"symbol-dce,{function}(canonicalize),symbol-dce"
    assert changers(log(passes, *flags, program=CALLERS[function])) == ["Canonicalizer on @f"]


def test_a_tool_that_fails_is_no_answer(tmp_path):
    (path := tmp_path / "passes.log").write_text(log(WHOLE))
    for tool in ("false", tmp_path / "missing-opt"):
        result = tools.samebytes("diff", path, "--mlir-opt", tool)
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.startswith(f"{path}:")


def test_a_missing_package_names_the_log(tmp_path):
    (first := tmp_path / "first.log").write_text(log(WHOLE))
    (second := tmp_path / "second.log").write_text(log(WHOLE).replace("func.func", "tt.func"))
    with pytest.raises(InputError, match="pip install triton") as caught:
        diff(first, second)
    assert caught.value.file == str(second)


@pytest.mark.parametrize("other", ["", "the compiler was not found\n", PROGRAM])
def test_the_file_that_is_no_log_is_named(other, tmp_path):
    (good := tmp_path / "good.log").write_text(log(WHOLE))
    (bad := tmp_path / "bad.log").write_text(other)
    for pair in ((good, bad), (bad, good)):
        with pytest.raises(InputError, match="no log of") as caught:
            diff(*pair)
        assert caught.value.file == str(bad)


def test_a_program_may_mention_a_header():
    header = "// -----// IR Dump After CSE (cse) //----- //\n"
    assert diff(f"// CHECK: {header}" * 2 + PROGRAM, f"// CHECK: {header}" + PROGRAM) == ""
    assert diff(header + PROGRAM, PROGRAM) == ""
