"""The same bytes from every build, Python, hash seed and locale. `tools/test` makes the builds."""

import os
import sys

import pytest

from tests.support import shaders, tools
from tests.support.corpus import corpus_files
from tests.support.programs import random_function
from tests.support.random_glsl import random_shader

SOURCE = str(tools.ROOT / "src")
PIPELINES = ["sort-commutative", "cse", "normalize,merge-shared-memory"]
MALFORMED = ['"a.b"(%é', '"a.b"(%x, %y) : (i1, i1) -> ()']

COLLECT_EACH_ERROR = """
import gc, importlib, pathlib, samebytes
root = pathlib.Path(samebytes.__file__).parent
for path in sorted(root.rglob("*.cpython-*.so")):
    parts = path.relative_to(root.parent).parts
    if not path.name.startswith("_") and "tir" not in parts:  # That needs TVM.
        importlib.import_module(".".join([*parts[:-1], parts[-1].partition(".")[0]]))
for kind in samebytes.InputError.__subclasses__():
    print(kind.__qualname__, flush=True)
    error = kind.__new__(kind)
    error.cycle = error
    del error
    gc.collect()
"""


def setting(name):
    return os.environ.get(name) or tools.missing(name)


@pytest.fixture(scope="module")
def builds():
    """For each, the command that starts it and its environment."""
    compiled, other_python = setting("SAMEBYTES_COMPILED"), setting("SAMEBYTES_OTHER_PYTHON")
    assert tools.output_of(other_python, "-V") != tools.output_of(sys.executable, "-V")
    found = []
    for python, path, kind, seed, locale in [
        (sys.executable, compiled, "compiled", "0", "C.UTF-8"),
        (sys.executable, compiled, "compiled", "1", "C"),
        (sys.executable, SOURCE, "interpreted", "2", "C.UTF-8"),
        (other_python, SOURCE, "interpreted", "3", "C"),
    ]:
        command = [python, "-m", "samebytes"]
        env = {"PYTHONPATH": path, "PYTHONHASHSEED": seed, "LC_ALL": locale}
        assert f"({kind})" in tools.output_of(*command, "--version", env=env)
        found.append((command, env))
    return found


def assert_all_agree(builds, *arguments, status=0):
    results = [tools.run(*command, *arguments, env=env, text=False) for command, env in builds]
    first, *others = [(each.returncode, each.stdout, each.stderr) for each in results]
    assert results[0].returncode == status, results[0].stderr
    assert results[0].stdout
    assert all(each == first for each in others), arguments[:4]


def assert_all_agree_on_passes_and_hashes(builds, paths, status=0):
    for pipeline in PIPELINES:
        assert_all_agree(builds, "opt", "--generic", "-p", pipeline, *paths, status=status)
    assert_all_agree(builds, "hash", *paths, status=status)


def written(folder, suffix, contents):
    paths = [folder / f"{number}{suffix}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def test_no_error_crashes_the_garbage_collector():
    """A subclass of InputError would if it were compiled: see INTERPRETED in setup.py."""
    env = {"PYTHONPATH": setting("SAMEBYTES_COMPILED")}
    result = tools.run(sys.executable, "-c", COLLECT_EACH_ERROR, env=env)
    assert result.returncode == 0, (result.stdout.split()[-1:], result.stderr)
    assert result.stdout


def test_random_functions_and_malformed_files(builds, tmp_path):
    paths = written(tmp_path, ".mlir", [random_function(seed) for seed in range(30)] + MALFORMED)
    assert_all_agree_on_passes_and_hashes(builds, paths, status=2)
    assert_all_agree(builds, "diff", *paths[:2], status=1)


def test_random_shaders(builds, tmp_path):
    binaries = [shaders.glsl(random_shader(seed, shared=seed < 4)) for seed in range(6)]
    binaries[1::2] = map(shaders.spirv_opt, binaries[1::2])
    assert_all_agree_on_passes_and_hashes(builds, written(tmp_path, ".spv", binaries))


def test_a_compiled_kernel(builds, tmp_path):
    kernel = tools.generic((tools.ROOT / "examples/kernels/attention.mlir").read_text())
    (path,) = written(tmp_path, ".mlir", [kernel.replace("math.exp", "math.erf")])
    assert_all_agree(builds, "compile", path, "--explain")


@pytest.mark.parametrize("folder", corpus_files("mlir"))
def test_the_corpus(builds, folder, tmp_path):
    custom = [path.read_text() for path in sorted(folder.glob("projects/*.mlir"))]
    marker = "// next file"  # Some have the usual one in their comments.
    flags = [f"--split-input-file={marker}", f"--output-split-marker={marker}"]
    generic = tools.mlir_opt(f"\n{marker}\n".join(custom), *flags, "--mlir-print-op-generic")
    texts = generic.split(marker)
    assert len(texts) == len(custom)
    paths = written(tmp_path, ".mlir", texts) + sorted(folder.glob("*/*.generic.mlir"))
    assert_all_agree_on_passes_and_hashes(builds, paths)
