"""Compiling TileLang's kernels for a GPU that is not there. A launch only makes its results."""

import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

import tilelang
import torch
from tilelang import tvm
from tilelang.engine.lower import extrac_params, lower
from tilelang.jit.adapter import BaseKernelAdapter

from samebytes.tir.tilelang.read.versions import TARGETS, tir


def compile_for(gpu: str) -> None:
    usual = sys.modules[TARGETS].determine_target

    def determine_target(target: Any = "auto", *arguments: Any, **options: Any) -> Any:
        if target == "auto" or tvm.target.Target(usual(target)).kind.name == "cuda":
            target = tvm.target.Target({"kind": "cuda", "arch": gpu})
        return usual(target, *arguments, **options)

    def par_compile(functions: Any, *arguments: Any, **options: Any) -> list[Any]:
        options.pop("num_workers", None)
        ignored, kernels = [Exception] if options.pop("ignore_error", False) else [], list[Any]()
        for each in functions:
            kernels.append(None)
            with suppress(*ignored):
                kernels[-1] = tilelang.compile(each, *arguments, **options)
        return kernels

    jit = sys.modules["tilelang.jit"]
    _replace_everywhere(usual, determine_target)
    _replace_everywhere(jit.par_compile, par_compile)
    _replace_everywhere(tilelang.profiler.do_bench, lambda *_, **__: 1.0)
    _replace_everywhere(tilelang.utils.tensor.torch_assert_close, lambda *_, **__: None)
    _show_to_tvm(torch.cuda.get_device_properties(0))
    tilelang.profiler.Profiler.assert_allclose = lambda *_, **__: None
    tilelang.JITKernel._compile_and_create_adapter = lambda *arguments: _IdleAdapter(*arguments)


def _show_to_tvm(gpu: Any) -> None:
    """Test suites ask it whether to skip."""
    device = type(tvm.cuda(0))
    usual, cuda = device._GetDeviceAttr, tvm.cuda(0).dlpack_device_type()
    answers = {
        0: 1,  # It exists.
        1: 1024,  # Threads of a block.
        2: gpu.warp_size,
        3: gpu.shared_memory_per_block,
        4: f"{gpu.major}.{gpu.minor}",
        5: gpu.name,
        7: gpu.multi_processor_count,
    }

    def attribute(self: Any, kind: int, number: int, key: int) -> Any:
        return answers.get(key) if (kind, number) == (cuda, 0) else usual(self, kind, number, key)

    device._GetDeviceAttr = attribute


def _replace_everywhere(old: Any, new: Any) -> None:
    """Also in the modules of TileLang that have imported it by name."""
    for module in [each for name, each in sys.modules.items() if name.startswith("tilelang")]:
        for name in [name for name, value in vars(module).items() if value is old]:
            setattr(module, name, new)


class _IdleAdapter(BaseKernelAdapter):  # type: ignore[misc]
    def __init__(self, kernel: Any, function: Any, results: Any) -> None:
        self._kernel, self._function = kernel, function
        self.params = extrac_params(function)
        self.result_idx = self._legalize_result_idx(results)
        self.func = self._launch

    def _convert_torch_func(self) -> Any:
        return self._launch

    def get_kernel_source(self, *_: Any, **__: Any) -> str:
        return self._source

    @cached_property
    def _source(self) -> str:
        kernel = self._kernel
        with tvm.transform.PassContext(opt_level=3, config=kernel.pass_configs), kernel.target:
            return str(lower(self._function, target=kernel.target).kernel_source)

    def _launch(self, *arguments: Any, **_: Any) -> Any:
        given = [number for number in range(len(self.params)) if number not in self.result_idx]
        sizes: dict[Any, int] = {}
        for number, argument in zip(given, arguments, strict=False):
            if isinstance(argument, int):
                sizes[self._function.params[number]] = argument
            pairs = zip(self.params[number].shape, getattr(argument, "shape", ()), strict=False)
            sizes |= {extent: size for extent, size in pairs if isinstance(extent, tir.Var)}
        results = [_zeros(self.params[number], sizes) for number in self.result_idx]
        return results[0] if len(results) == 1 else results


def _zeros(parameter: Any, sizes: dict[Any, int]) -> Any:
    numbers = {variable: tir.const(size, variable.dtype) for variable, size in sizes.items()}
    simplify, substitute = tvm.arith.Analyzer().simplify, tir.stmt_functor.substitute
    shape = [
        e if isinstance(e, int) else int(simplify(substitute(e, numbers))) for e in parameter.shape
    ]
    return torch.zeros(shape, dtype=parameter.torch_dtype())
