"""`samebytes races`, within a process that uses `torch.compile`."""

import os
from typing import Any

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._functorch import config as autograd_config
from torch._inductor import config
from torch._inductor.runtime import benchmarking, hints, runtime_utils, triton_helpers

from samebytes.plugins.race_search import GPU_VARIABLE

_FOLDER = "samebytes-races"


def install() -> None:
    """Its caches would skip all configurations but one, or keep timings that we have disturbed."""
    config.fx_graph_cache = config.fx_graph_remote_cache = False
    config.autotune_local_cache = config.autotune_remote_cache = False
    if os.path.basename(usual := runtime_utils.cache_dir()) != _FOLDER:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(usual, _FOLDER)
    if GPU_VARIABLE in os.environ:
        _take_the_cpu_for_a_gpu()


def _take_the_cpu_for_a_gpu() -> None:
    """That is where the tensors are."""
    gpu = torch.cuda.get_device_properties(0)
    properties = hints.DeviceProperties(
        "hip" if torch.version.hip else "cuda",
        0,
        gpu.multi_processor_count,
        gpu.gcnArchName if torch.version.hip else 10 * gpu.major + gpu.minor,
        gpu.major,
        gpu.regs_per_multiprocessor,
        gpu.max_threads_per_multi_processor,
        gpu.max_threads_per_block,
        gpu.warp_size,
    )
    hints.DeviceProperties.create = lambda _: properties
    CudaInterface.exchange_device = CudaInterface.maybe_exchange_device = staticmethod(lambda _: 0)
    CudaInterface.get_raw_stream = CudaInterface.current_device = staticmethod(lambda *_: 0)
    CudaInterface.synchronize = staticmethod(lambda *_: None)
    triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
    benchmarking.Benchmarker.benchmark = _run_once
    config.cpu_backend, config.compile_threads = "triton", 1
    # Within a backward pass tensors say that they are on the GPU, which Inductor must not see.
    autograd_config.force_non_lazy_backward_lowering = True


def _run_once(_: Any, fn: Any, fn_args: Any = None, fn_kwargs: Any = None, **__: Any) -> float:
    fn(*fn_args or (), **fn_kwargs or {})
    return 1.0
