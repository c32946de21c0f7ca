"""A kernel as `torch.compile` generates it, compiled by Inductor's own workers."""

import importlib.util
import os
import sys

import pytest

from tests.support import tools

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("torch") is None, reason="only the newer environment has PyTorch"
)

KERNEL = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

triton_helpers.set_driver_to_gpu = lambda: None  # Compiling needs none.

@triton_heuristics.pointwise(
    size_hints={"x": 16},
    filename=__file__,
    triton_meta={
        "signature": {"a": "*fp32", "b": "*fp32", "xnumel": "i32", "XBLOCK": "constexpr"},
        "device": DeviceProperties("cuda", 0, 132, 90, 9, 65536, 2048, 1024, 32),
        "constants": {},
        "configs": [{}],
    },
    inductor_meta={"grid_type": "Grid1D", "kernel_name": "fused", "mutated_arg_names": []},
)
@triton.jit
def fused(a, b, xnumel, XBLOCK: tl.constexpr):
    x = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(b + x, SUM, x < xnumel)
"""

SCRIPT = """if __name__ == "__main__":
    import sys, samebytes.triton
    samebytes.triton.enable()
    from torch._inductor.async_compile import AsyncCompile
    AsyncCompile.wait_pool_ready()
    for source in sys.argv[1:]:
        kernel, _ = AsyncCompile().triton("fused", source).future.result()
        print(kernel.compile_results[0].kernel.metadata.samebytes_code)
"""


def test_a_worker_compiles_the_normal_form_under_its_key(tmp_path):
    sums = ["tl.load(a + x) + 1.0", "1.0 + tl.load(x + a)", "tl.load(a + x) - 1.0"]
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
        "TORCHINDUCTOR_COMPILE_THREADS": "2",
        "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    }
    sources = [KERNEL.replace("SUM", each) for each in sums]
    first, second, third = tools.output_of(
        sys.executable, script, *sources, env=environment
    ).split()
    assert first == second != third
