"""The real tools that judge our output."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
VULKAN = ROOT / ".tools/vulkan"
MLIR_OPT = "mlir-opt-22"

# Tests, their scripts and the product all find these tools, whatever else is installed.
os.environ["PATH"] = os.pathsep.join([str(VULKAN / "bin"), os.environ.get("PATH", os.defpath)])

_TO_LLVM = [
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def missing(what):
    """CI installs everything, so there a missing tool is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; run tools/test")


def require(program):
    return shutil.which(program) or missing(program)


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    return subprocess.run([str(part) for part in command], check=False, **options)


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def samebytes(*arguments, **options):
    return run(sys.executable, "-m", "samebytes", *arguments, **options)


def mlir_opt(text, *flags):
    return output_of(require(MLIR_OPT), "--allow-unregistered-dialect", *flags, input=text)


def generic(text):
    return mlir_opt(text, "--mlir-print-op-generic")


def run_main(text):
    """Compile and run `@main`."""
    runner = Path(require("mlir-runner-22")).resolve()
    library = next(runner.parent.parent.glob("lib/libmlir_c_runner_utils.so.*"))
    flags = ["--entry-point-result=void", "-O0", f"--shared-libs={library}"]
    return run(runner, *flags, input=mlir_opt(text, *_TO_LLVM))


def op_names(generic_text):
    return re.findall(r'^\s*(?:%[^=\n]*= )?"([^"]+)"\(', generic_text, re.MULTILINE)
