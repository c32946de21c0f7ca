"""`torch.compile` has its kernels compiled in other processes, which must enable the plug-in
too."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from samebytes.plugins.patches import Patches

_SUBMITTER = "torch._inductor.async_compile"
_TASK = "_worker_compile_triton"


def reach_workers(patches: Patches, options: dict[str, bool]) -> None:
    """Importing Inductor takes seconds, so this waits until someone else does."""

    def patch(module: ModuleType) -> None:
        if hasattr(module, _TASK):
            patches.replace(module, _TASK, partial(_compile_in_worker, options))

    if _SUBMITTER in sys.modules:
        patch(sys.modules[_SUBMITTER])
    else:
        sys.meta_path.insert(0, watcher := _Watcher(patch))
        patches.on_disable(partial(sys.meta_path.remove, watcher))


def _compile_in_worker(options: dict[str, bool], *arguments: Any) -> Any:
    with import_module("samebytes.triton").enable(**options):
        return getattr(import_module("torch._inductor.runtime.compile_tasks"), _TASK)(*arguments)


class _Watcher:
    """Finds one module just as Python would, and calls `then` once it has run."""

    def __init__(self, then: Callable[[ModuleType], None]) -> None:
        self._then = then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _SUBMITTER else None
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            loader.exec_module = partial(self._execute, loader.exec_module)
        return spec

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        self._then(module)
