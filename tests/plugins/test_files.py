"""Triton's and JAX's own files, and Triton's logs, with no flag."""

import io
import os
import re
import sys
from pathlib import Path

import iree.compiler
import jax
import jax.numpy as jnp
import numpy
import pytest
import triton
from jax.interpreters import mlir
from jaxlib.mlir import ir

from samebytes import InputError, Reader, diff, fingerprint, optimize
from tests.plugins.triton import kernels
from tests.plugins.triton.kernels import MATMUL, MOMENTS, compiled
from tests.support import docs, shaders, tools


@pytest.mark.parametrize("target", [kernels.HOPPER, kernels.RADEON])
@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_triton_compiles_what_opt_writes(stage, target, tmp_path):
    (path := tmp_path / f"k.{stage}").write_text(compiled(MATMUL, tmp_path, target).asm[stage])
    key = fingerprint(path)
    assert tools.samebytes("opt", path, "-o", path).stderr == ""
    assert "tt.func public @kernel" in path.read_text()
    assert fingerprint(path) == key == fingerprint(optimize(path, generic=True))
    assert triton.compile(str(path), target=target).kernel


def test_a_mistake_in_tritons_syntax_has_its_line(capfd):
    with pytest.raises(InputError, match=r"<string>:3:\d+: error: use of undeclared"):
        Reader().read("module {\n tt.func @f() {\n tt.return %nothing : i32 }}")
    assert capfd.readouterr().err == ""


def test_a_diff_keeps_layouts_short(tmp_path):
    old, new = [
        compiled(each, tmp_path).asm["ttgir"]
        for each in (MOMENTS, MOMENTS.replace("x * x", "x / x"))
    ]
    legend, hunks = diff(old, new).split("--- ")
    assert legend.startswith("#blocked = #ttg.blocked<{sizePerThread")
    assert "tensor<32xf32, #blocked>" in hunks
    assert "sizePerThread" not in hunks


def test_tritons_log_shows_each_pass_and_where_two_part(tmp_path):
    def log(source, warps):
        script = "import sys; from tests.plugins.triton.kernels import compiled\n"
        script += f"compiled(sys.argv[1], sys.argv[2], num_warps={warps})"
        environment = os.environ | {"MLIR_ENABLE_DUMP": "1"}
        return tools.run(
            sys.executable, "-c", script, source, tmp_path, env=environment, cwd=tools.ROOT
        ).stderr

    first, second = log(kernels.PRODUCTS, 4), log(kernels.PRODUCTS.replace("x + y", "y + x"), 2)
    passes, unnormalized = [
        re.findall(r"(?m)^=== (\w+)", diff(first, normalize=each)) for each in (True, False)
    ]
    assert "as text" not in diff(first)
    assert any("ConvertTritonToTritonGPU" in each for each in passes)
    assert sum("CSE" in each for each in unnormalized) > sum("CSE" in each for each in passes)
    assert re.search(r"(?m)^=== they part at \w*ConvertTritonToTritonGPU", diff(first, second))


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_jax_module_has_one_hash_in_every_form(is_sharded, tmp_path):
    mesh = jax.sharding.Mesh(numpy.array(jax.devices()), ["x"])
    x = jnp.ones((8, 8))
    x = jax.device_put(x, jax.NamedSharding(mesh, jax.P("x"))) if is_sharded else x
    lowered = jax.jit(lambda x: jax.lax.scan(lambda c, y: (jax.nn.relu(c + y), y), x[0], x)).lower(
        x
    )
    operation = lowered.compiler_ir().operation
    operation.write_bytecode(bytecode := io.BytesIO())
    (path := tmp_path / "in.mlirbc").write_bytes(bytecode.getvalue())
    output = tmp_path / "out.mlirbc"
    assert tools.samebytes("opt", path, "-o", output).stderr == ""
    forms = [lowered.as_text(), lowered.as_text(debug_info=True), path, output, optimize(path)]
    forms.append(operation.get_asm(print_generic_op_form=True))
    assert len({fingerprint(each) for each in forms}) == 1
    assert ("sdy.mesh" in forms[0]) == is_sharded
    for written in (output.read_bytes(), optimize(path)):
        assert ir.Module.parse(written, mlir.make_ir_context()).operation.verify()


@pytest.mark.parametrize("code", docs.blocks("python", "triton") + docs.blocks("python", "jax"))
def test_python_examples_run(code, tmp_path):
    (script := tmp_path / "example.py").write_text(code)
    environment = dict(os.environ)
    if "samebytes.run" in code:  # The recipe, which needs a device and iree-opt.
        assert "assert" in code
        environment |= shaders.lavapipe_environment()
        environment["PATH"] += f"{os.pathsep}{Path(iree.compiler.__file__).parent / '_mlir_libs'}"
    result = tools.run(sys.executable, script, cwd=tmp_path, env=environment)
    assert "samebytes failed" not in result.stderr
    assert result.returncode == 0, result.stderr
