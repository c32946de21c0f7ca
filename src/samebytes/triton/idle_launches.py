"""Compiling Triton's kernels for a GPU that is not there. A launch does nothing."""

import re
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from samebytes.memory.devices import capacity_of, processors_of


def compile_for(gpu: str) -> None:
    driver.set_active(_IdleDriver(gpu))
    driver._default = driver.active


def _nothing(*_: Any, **__: Any) -> None:
    return None


class _IdleDriver:
    """It is its own `utils`."""

    unload_module = clear_cache = get_empty_cache_for_benchmark = staticmethod(_nothing)
    set_current_device = staticmethod(_nothing)

    def __init__(self, gpu: str) -> None:
        self.utils = self
        self._gpu = gpu

    def get_current_target(self) -> Any:
        if self._gpu.startswith("gfx"):
            return GPUTarget("hip", self._gpu, 64 if self._gpu.startswith("gfx9") else 32)
        return GPUTarget("cuda", int(re.sub(r"\D", "", self._gpu)), 32)

    def is_active(self) -> bool:
        return True

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_device_properties(self, _: Any) -> dict[str, int]:
        return {
            "max_shared_mem": capacity_of(self._gpu),
            "max_num_regs": 65536,
            "multiprocessor_count": processors_of(self._gpu),
            "warpSize": self.get_current_target().warp_size,
        }

    def get_benchmarker(self) -> Any:
        def run_once(call: Any, *_: Any, quantiles: Any = None, **__: Any) -> Any:
            call()
            return [1.0] * len(quantiles) if quantiles else 1.0

        return run_once

    def launcher_cls(self, *_: Any) -> Any:
        return _nothing

    def load_binary(self, *_: Any) -> tuple[int, ...]:
        """Two handles, and then its registers, its spills and the most threads."""
        return 1, 1, 32, 0, 1024
