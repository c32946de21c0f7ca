"""Letting a PyTorch program believe that it has a GPU, so that it compiles its kernels.

Its tensors stay on the CPU. No kernel runs, so comparisons of results are made to succeed.
"""

import os
import re
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from samebytes.memory.devices import capacity_of, processors_of
from samebytes.plugins.race_search import GPU_VARIABLE

_MEMORY = 80 << 30


def install() -> None:
    gpu = os.environ[GPU_VARIABLE]
    for name, value in _cuda_functions(gpu).items():
        setattr(torch.cuda, name, value)
    if gpu.startswith("gfx"):
        torch.version.hip = "7.0"
    torch.testing.assert_close = _giving(None)
    generator, register = torch.Generator, torch.library.CustomOpDef.register_kernel

    class Generator(generator):  # type: ignore[valid-type, misc]
        def __new__(cls, device: Any = None) -> Any:
            return generator()

    def register_kernel(op: Any, _: Any, function: Any = None) -> Any:
        if function is None:
            return partial(register_kernel, op, None)
        return register(op, None, _pretending(function))

    torch.Generator = Generator
    torch.library.CustomOpDef.register_kernel = register_kernel
    backward = torch.autograd.function.BackwardCFunction
    for name in {"apply", "apply_boxed"} & vars(backward).keys():
        setattr(backward, name, _pretending(getattr(backward, name)))
    torch.set_default_device = _giving(None)
    for name in "range_push", "range_pop", "mark":
        setattr(torch.cuda.nvtx, name, _giving(None))
    threading.Thread.run = _pretending(threading.Thread.run)  # type: ignore[method-assign]
    _OnTheCpu().__enter__()


def _pretending(function: Callable[..., Any]) -> Callable[..., Any]:
    """A mode holds neither in another thread nor within an op or a backward pass."""

    @wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        with _OnTheCpu():
            return function(*arguments, **options)

    return wrapper


def _cuda_functions(gpu: str) -> dict[str, Any]:
    is_amds = gpu.startswith("gfx")
    version = int(gpu[len("gfx") : -1] if is_amds else re.sub(r"\D", "", gpu))
    properties = SimpleNamespace(
        name=f"AMD {gpu}" if is_amds else f"NVIDIA {gpu}",
        gcnArchName=gpu,
        major=version // 10,
        minor=version % 10,
        total_memory=_MEMORY,
        multi_processor_count=processors_of(gpu),
        max_threads_per_multi_processor=2048,
        shared_memory_per_block=48 * 1024,
        shared_memory_per_block_optin=capacity_of(gpu),
        shared_memory_per_multiprocessor=capacity_of(gpu) + 1024,
        L2_cache_size=50 << 20,
        warp_size=64 if gpu.startswith("gfx9") else 32,
        regs_per_multiprocessor=65536,
        max_threads_per_block=1024,
    )
    idle = "init synchronize set_device empty_cache manual_seed manual_seed_all set_rng_state_all"
    return {
        **{name: _giving(None) for name in [*idle.split(), "reset_peak_memory_stats"]},
        "set_rng_state": _giving(None),
        "get_rng_state": _giving(torch.get_rng_state()),
        **{name: _giving(True) for name in ("is_available", "is_bf16_supported")},
        **{
            name: _giving(0)
            for name in ("current_device", "memory_allocated", "max_memory_allocated")
        },
        **dict.fromkeys(["Stream", "Event", "current_stream", "default_stream"], _Idle),
        **dict.fromkeys(["device", "stream"], _Scope),
        "is_current_stream_capturing": _giving(False),
        "device_count": _giving(1),
        "mem_get_info": _giving((_MEMORY, _MEMORY)),
        "get_device_name": _giving(properties.name),
        "get_device_capability": _giving((properties.major, properties.minor)),
        "get_device_properties": _giving(properties),
    }


def _giving(result: Any) -> Callable[..., Any]:
    return lambda *_, **__: result


class _Scope(nullcontext[None]):
    def __init__(self, *_: Any) -> None:
        super().__init__()


class _Idle(_Scope):
    """A stream or an event."""

    cuda_stream = 0
    record = wait = wait_event = wait_stream = synchronize = _giving(None)
    elapsed_time = _giving(1.0)

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()


_ANSWERS: dict[Any, Callable[..., Any]] = {
    torch.Tensor.cuda: lambda tensor, *_, **__: tensor,
    torch.Tensor.pin_memory: lambda tensor, *_, **__: tensor,
    torch.Tensor.is_cuda.__get__: _giving(True),
    torch.Tensor.device.__get__: _giving(torch.device("cuda", 0)),
    torch.Tensor.get_device: _giving(0),
    torch.Tensor.allclose: _giving(True),
    torch.allclose: _giving(True),
}


class _OnTheCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function in _ANSWERS:
            return _ANSWERS[function](*args, **kwargs)
        if function is not torch.device:
            args = [_on_the_cpu(each) for each in args]
            if function is torch.Tensor.to and len(args) > 1 and type(args[1]) is int:
                args[1] = "cpu"
            if "device" in kwargs:
                kwargs["device"] = (
                    "cpu" if isinstance(kwargs["device"], int) else _on_the_cpu(kwargs["device"])
                )
        return function(*args, **kwargs)


def _on_the_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, str | torch.device) and re.fullmatch(r"cuda(:\d+)?", str(value))
    return "cpu" if is_gpu else value
