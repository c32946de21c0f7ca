"""Every command of ours joins this test."""

import sys

import numpy as np
import pytest

from samebytes.check import Command, check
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
        ["races", "--json", "-", "--", "true"],
        ["enable", "--", "true"],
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
    if status := {"diff": 1, "races": 3}.get(arguments[0]):  # It would count as failing every time.
        command = ["sh", "-c", f'"$@"; test $? = {status}', "sh", *command]
    report = check(command)
    assert report.verdict == "no-difference", str(report)


def test_check_finds_no_difference_in_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in shaders.lavapipe_environment().items():
        monkeypatch.setenv(name, value)
    np.save("a.npy", np.linspace(0, 1, 512 * 1024, dtype="f4").reshape(512, 1024))
    np.save("b.npy", np.zeros((1024, 512), "f4"))
    kernel = str(tools.ROOT / "examples/kernels/transpose.mlir")
    arguments = ["run", kernel, "a.npy", "b.npy", "--grid", "64,32", "-o", "out.npz"]
    report = check(Command([sys.executable, "-m", "samebytes", *arguments], outputs=["out.npz"]))
    assert report.verdict == "no-difference", str(report)
