"""The same bytes from every build, Python, hash seed and locale. `tools/test` makes the builds."""

import os
import sys
from pathlib import Path

import pytest

from tests.support import shaders, tools
from tests.support.programs import random_function
from tests.support.random_glsl import random_shader

SOURCE = str(tools.ROOT / "src")


def setting(name):
    return os.environ.get(name) or tools.missing(name)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    texts = [random_function(seed) for seed in range(30)] + [
        '"a.b"(%é',
        '"a.b"(%x, %y) : (i1, i1) -> ()',
    ]
    if corpus := os.environ.get("SAMEBYTES_CORPUS"):
        texts += [
            tools.generic(path.read_text())
            for path in sorted(Path(corpus).glob("mlir/projects/*.mlir"))
        ]
        texts += [
            path.read_text() for path in sorted(Path(corpus).glob("mlir/[jt]*/*.generic.mlir"))
        ]
    for number, text in enumerate(texts):
        (folder / f"{number}.mlir").write_text(text)
    for seed in range(6):
        binary = shaders.glsl(random_shader(seed, shared=seed < 4))
        (folder / f"shader{seed}.spv").write_bytes(
            shaders.spirv_opt(binary) if seed % 2 else binary
        )
    return sorted(folder.iterdir())


def test_every_build_gives_the_same_bytes(inputs):
    compiled, other_python = setting("SAMEBYTES_COMPILED"), setting("SAMEBYTES_OTHER_PYTHON")
    assert tools.output_of(other_python, "-V") != tools.output_of(sys.executable, "-V")
    passes = ["sort-commutative", "cse", "normalize,merge-shared-memory"]
    commands = [["opt", "--generic", "-p", name, *inputs] for name in passes]
    commands += [["hash", *inputs], ["diff", inputs[0], inputs[1]]]
    kernel = tools.generic((tools.ROOT / "examples/kernels/attention.mlir").read_text())
    (inputs[0].parent / "kernel").write_text(kernel.replace("math.exp", "math.erf"))
    commands += [["compile", inputs[0].parent / "kernel", "--explain"]]
    outcomes = []
    for python, path, build, seed, locale in [
        (sys.executable, compiled, "compiled", "0", "C.UTF-8"),
        (sys.executable, compiled, "compiled", "1", "C"),
        (sys.executable, SOURCE, "interpreted", "2", "C.UTF-8"),
        (other_python, SOURCE, "interpreted", "3", "C"),
    ]:
        env = {"PYTHONPATH": path, "PYTHONHASHSEED": seed, "LC_ALL": locale}
        assert f"({build})" in tools.output_of(python, "-m", "samebytes", "--version", env=env)
        results = [
            tools.run(python, "-m", "samebytes", *each, env=env, text=False) for each in commands
        ]
        outcomes.append([(each.returncode, each.stdout, each.stderr) for each in results])
    assert all(stdout for _, stdout, _ in outcomes[0])
    assert all(outcome == outcomes[0] for outcome in outcomes)
