"""What Triton's compiles cost for a `torch.compile` model, before and after one op is added.

    python benchmarks/triton_inductor.py

It needs no GPU: kernels are compiled for sm_90 and never run. This Python needs `torch`, `triton`
and samebytes.
"""

import os
import subprocess
import sys
import tempfile
from typing import Any

from measure import print_row
from triton_cache import seconds
from triton_kernels import triton

import samebytes.triton
from samebytes.plugins.race_search import GPU_VARIABLE

_GPU = "sm_90a"


def model(is_edited: bool) -> Any:
    """The edit comes first, so that every later kernel gets another number."""
    import torch
    from torch import nn

    class Edit(nn.Module):
        def forward(self, x: Any) -> Any:
            return x.sin().softmax(1) if is_edited else x

    def layer(width: int) -> Any:
        inner = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, "gelu", batch_first=True)
        return nn.Sequential(inner, nn.Linear(width, 2 * width), nn.SiLU(), nn.RMSNorm(2 * width))

    return torch.compile(nn.Sequential(Edit(), layer(64), layer(128), layer(256)))


def compile_model(is_edited: bool, is_ours: bool) -> None:
    import torch

    from samebytes.plugins import stand_in_gpu
    from samebytes.triton import idle_launches, watching_inductor

    def timed(*arguments: Any, **options: Any) -> Any:
        start = seconds()
        kernel = compile(*arguments, **options)
        times.append(seconds() - start)
        return kernel

    stand_in_gpu.install()
    idle_launches.compile_for(_GPU)
    watching_inductor.install()
    triton.runtime.cache.triton_key()  # Each process hashes Triton once.
    if is_ours:
        samebytes.triton.enable()
    times: list[float] = []
    compile, triton.compile = triton.compile, timed
    model(is_edited)(torch.zeros(8, 128, 64)).sum().backward()
    print(f"{sum(times):.2f} s", len(times), samebytes.triton.report().hits, sep="|")


def main() -> None:
    print_row("compiler", "model", "time", "compiles", "our hits")
    for compiler in ("stock", "samebytes"):
        with tempfile.TemporaryDirectory() as cache:
            variables = {"TRITON_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
            variables |= {GPU_VARIABLE: _GPU, "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0"}
            for version in ("first", "edited"):
                command = [sys.executable, __file__, compiler, version]
                printed = subprocess.check_output(command, env=os.environ | variables, text=True)
                print_row(compiler, version, *printed.strip().split("|"))


if __name__ == "__main__":
    if sys.argv[1:]:
        compile_model("edited" in sys.argv, "samebytes" in sys.argv)
    else:
        main()
