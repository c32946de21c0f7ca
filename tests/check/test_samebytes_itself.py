"""Every command of ours joins this test."""

import sys

import pytest

from samebytes.check import check
from tests.support import shaders, tools
from tests.support.programs import random_function
from tests.support.random_glsl import random_shader


@pytest.mark.parametrize(
    "arguments",
    [
        ["opt", "{example}"],
        ["opt", "{generic}", "-p", "sort-commutative,cse,normalize", "--statistics"],
        ["opt", "{kernel}", "-p", "normalize,merge-shared-memory,normalize"],
        ["compile", "{kernel}", "--explain"],
        ["plan", "{kernel}", "--svg", "-"],
        ["plan", "{table}", "-o", "-"],
        ["opt", "{shader}", "-p", "normalize,merge-shared-memory,normalize"],
        ["hash", "{generic}", "{shader}"],
        ["diff", "{generic}", "{other}"],
    ],
    ids=lambda arguments: " ".join(arguments[:2]),
)
def test_check_finds_no_difference(arguments, tmp_path):
    paths = {"example": tools.ROOT / "examples/saxpy.mlir"}
    paths["table"], paths["kernel"] = tools.ROOT / "examples/buffers.csv", tmp_path / "kernel"
    paths["kernel"].write_text(tools.generic((tools.ROOT / "examples/two_phase.mlir").read_text()))
    paths["shader"] = tmp_path / "shader.spv"
    paths["shader"].write_bytes(shaders.glsl(random_shader(0)))
    for seed, name in enumerate(["generic", "other"]):
        paths[name] = tmp_path / name
        paths[name].write_text(random_function(seed))
    command = [sys.executable, "-m", "samebytes", *(each.format(**paths) for each in arguments)]
    if arguments[0] == "diff":  # It exits 1 here, which would count as failing every time.
        command = ["sh", "-c", '"$@"; test $? = 1', "sh", *command]
    report = check(command)
    assert report.verdict == "no-difference", str(report)
