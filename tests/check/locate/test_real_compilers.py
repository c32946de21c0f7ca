"""Bugs in released compilers, and the dumps of each family."""

import sys
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import CASES
from tests.support import tools
from tests.support.first_pass import first_pass_of


def check_case(command_line, locate=True):
    program, *arguments = command_line.split()
    return check(Command([tools.require(program), *arguments], cwd=CASES), locate=locate)


@pytest.mark.parametrize(
    ("command_line", "cause", "first_pass", "frame", "loop"),
    [
        (
            "mlir-opt-15 pattern_tie_15.mlir --convert-math-to-spirv",
            "sort-ties",
            "ConvertMathToSPIRV",
            "mlir-opt+0x",
            "",
        ),
        (
            "opt-16 -S -passes=gvn-sink gvn_sink.ll",
            "heap",
            "GVNSinkPass",
            "llvm::LLParser::",
            "libLLVM-16",
        ),
        (
            "mlir-opt-22 sroa.mlir --pass-pipeline=builtin.module(llvm.func(cse,sroa,cse))",
            "heap",
            "SROA",
            "llvm::allocate_buffer",
            "AllocaOp::destructure",
        ),
        (
            "mlir-opt-22 bufferize.mlir --one-shot-bufferize=bufferize-function-boundaries",
            "heap",
            "OneShotBufferizePass",
            "mlir::Operation::create",
            "bufferizeModuleOp",
        ),
    ],
    ids=["pattern tie", "GVNSink", "SROA", "bufferize, with threads"],
)
def test_the_cause_the_pass_and_the_place(command_line, cause, first_pass, frame, loop):
    report = check_case(command_line)
    assert (report.causes, report.first_pass) == ([cause], first_pass), str(report)
    assert frame in report.locations[-1]
    assert loop in report.locations[0].partition(" <- ")[0]
    assert report.versions[0].startswith(command_line.split()[0])


@pytest.mark.parametrize(
    "command_line",
    [
        "mlir-opt-22 pattern_tie.mlir --convert-math-to-spirv",
        "opt-22 -S -passes=gvn-sink gvn_sink.ll",
    ],
)
def test_the_cured_versions(command_line):
    assert check_case(command_line).verdict == "no-difference"


def test_a_loop_whose_keys_were_allocated_in_two_places():
    file = tools.ROOT / "examples/findings/ref_counting.mlir"
    report = check_case(f"mlir-opt-22 --async-runtime-ref-counting {file}")
    assert report.causes == ["heap"]
    assert "OpToOpPassAdaptor::run" in report.locations[0]


def test_an_address_that_only_a_dump_prints_blames_no_pass():
    file = tools.ROOT / "examples/findings/debug_types.ll"
    flags = "-O0 -mtriple=spirv64-unknown-unknown --spv-emit-nonsemantic-debug-info -o -"
    words = [tools.require("llc-22"), *flags.split(), "--spirv-ext=+SPV_KHR_non_semantic_info"]
    assert "NonSemantic" in first_pass_of([*words, file])


def test_a_failure_that_blames_a_different_line():
    flags = "--allow-unregistered-dialect --test-legalize-type-conversion"
    report = check_case(f"mlir-opt-22 cast_error.mlir {flags}", locate=False)
    assert (report.summary, report.causes) == ("differs: only standard error", ["heap"])


def test_larks_lines():
    report = check([sys.executable, "-m", "lark.tools.standalone", CASES / "pairs.lark"])
    assert report.causes == ["heap", "hash-seed"]
    lines = {Path(location).name for location in report.locations}
    assert lines >= {"lalr_analysis.py:264", "lalr_analysis.py:270"}


def test_a_fault_in_clangs_front_end_is_blamed_on_no_pass():
    source = b"const char *built(void) { return __DATE__; }"
    command = [tools.require("clang-22"), "-O1", "-S", "-xc", "-", "-o", "-"]
    report = check(Command(command, stdin=source))
    assert report.causes == ["time"]
    assert report.first_pass == "front end"


@pytest.mark.parametrize(
    ("script", "first_pass"),
    [
        (
            "opt-22 -S gvn_sink.ll | opt-16 -S -passes=dce,gvn-sink 2>/dev/null | cksum",
            "GVNSinkPass",
        ),
        ("opt-22 -passes=print-callgraph -disable-output gvn_sink.ll 2>&1", "CallGraphPrinterPass"),
        ("mlir-opt-22 sroa.mlir --cse --sroa 2>&1 | sort; true", "SROA"),
        (
            'for a in 1 __DATE__; do echo "char *a = (char *)$a;" | clang-22 -S -xc - -o -; done',
            "front end",
        ),
    ],
    ids=["a pipeline", "a pass that prints", "mlir-opt", "the second compile"],
)
def test_the_pass_of_a_compiler_under_a_script(script, first_pass):
    assert first_pass_of(Command(["sh", "-c", script], cwd=CASES)) == first_pass


def wrapper(folder, name, command_line):
    """A program in which `$COIN` depends on the hash seed."""
    coin = f"{sys.executable} -S -c 'print(hash(\"a\") % 2)'"
    (folder / name).write_text(f"#!/bin/sh\nCOIN=$({coin})\nexec {command_line}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_spirv_opt_dumps_before_each_pass_and_the_right_one_is_named(tmp_path):
    passes = "--eliminate-dead-functions --set-spec-const-default-value=0:$COIN --strip-debug"
    source = """OpCapability Shader  OpCapability Linkage  OpMemoryModel Logical GLSL450
        OpDecorate %size SpecId 0  %int = OpTypeInt 32 1  %size = OpSpecConstant %int 7"""
    tools.output_of(tools.require("spirv-as"), "-", "-o", tmp_path / "in.spv", input=source)
    program = wrapper(tmp_path, "spirv-opt", f'{tools.require("spirv-opt")} {passes} "$@"')
    report = check([program, tmp_path / "in.spv", "-o", "-"])
    assert report.first_pass == "set-spec-const-default-value", str(report)


def test_samebytes_is_a_family_too(tmp_path):
    (tmp_path / "0.toml").write_text("")
    (tmp_path / "1.toml").write_text('["my.op"]\neffect = "none"')
    program = wrapper(
        tmp_path, "samebytes", f'{sys.executable} -m samebytes "$@" --facts $COIN.toml'
    )
    arguments = [program, "opt", "-", "-p", "sort-commutative,cse,normalize"]
    report = check(Command(arguments, stdin=b'"my.op"() : () -> ()', cwd=tmp_path))
    assert report.first_pass == "cse", str(report)
