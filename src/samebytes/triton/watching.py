"""`samebytes races`, within a process of its command: examining each kernel and each launch."""

import os
import threading
import time
from contextvars import ContextVar
from functools import partial
from hashlib import sha256
from typing import Any

from samebytes.errors import MissingPackageError
from samebytes.plugins.race_search import GPU_VARIABLE, report_kernel, report_mismatch
from samebytes.plugins.releases import TRITON, require_solver
from samebytes.races.findings import Doubt, Findings
from samebytes.races.suite import ExaminedKernel

_OWN_ARGUMENTS = 9  # Of a launcher, before those of its kernel.

_examinations: dict[str, Any] = {}  # By the hash of each kernel.
_is_launching = ContextVar("is_launching", default=False)
_one_at_a_time = threading.Lock()


def install() -> None:
    if report_mismatch(TRITON):
        return
    from triton.compiler import CompiledKernel
    from triton.runtime import Autotuner, JITFunction

    initialise, launcher, run = CompiledKernel.__init__, CompiledKernel.run, JITFunction.run

    def watched_initialise(kernel: Any, *arguments: Any, **options: Any) -> None:
        """A kernel from the cache comes this way too."""
        initialise(kernel, *arguments, **options)
        if not _is_launching.get() and kernel.hash not in _examinations:
            _examine(kernel, None, None)

    def watched_launch(kernel: Any, launch: Any, *arguments: Any) -> Any:
        _examine(kernel, arguments[_OWN_ARGUMENTS:], arguments[:3])
        return launch(*arguments)

    def watched_run(function: Any, *arguments: Any, warmup: bool, **options: Any) -> Any:
        token = _is_launching.set(not warmup)
        try:
            return run(function, *arguments, warmup=warmup, **options)
        finally:
            _is_launching.reset(token)

    if gpu := os.environ.get(GPU_VARIABLE):
        from samebytes.triton.idle_launches import compile_for

        compile_for(gpu)
    _key_on_files()
    # Its cache would skip all configurations but one, or keep timings that we have disturbed.
    Autotuner.cache_results = property(lambda _: False, lambda _, __: None)
    CompiledKernel.__init__, JITFunction.run = watched_initialise, watched_run
    CompiledKernel.run = property(lambda it: partial(watched_launch, it, launcher.fget(it)))


def _key_on_files() -> None:
    """Triton's key leaves out where a function is, so a hit could bring the lines of a copy in
    another file. A kernel's key takes in those of the functions that it calls."""
    from triton.runtime.jit import JITCallable

    usual = JITCallable.cache_key.fget

    def cache_key(function: Any) -> str:
        place = function.fn.__code__.co_filename, function.raw_src  # Decorators move lines.
        return sha256(f"{usual(function)}{place!a}".encode()).hexdigest()

    JITCallable.cache_key = property(cache_key)


def _examine(kernel: Any, arguments: Any, grid: Any) -> None:
    start = time.thread_time()
    with _one_at_a_time:
        try:
            require_solver()
            from samebytes.triton.examination import Examination, launch_of

            if kernel.hash not in _examinations:
                _examinations[kernel.hash] = None
                _examinations[kernel.hash] = Examination.of(kernel)
            examination = _examinations[kernel.hash]
            launch = None if arguments is None else launch_of(kernel, arguments, grid)
            if examination is None or (launch and not examination.is_new(launch)):
                return
            entry = examination.entry(examination.findings(launch), time.thread_time() - start)
        except Exception as error:  # The command's own work must go on.
            _examinations[kernel.hash] = None
            reason = f"samebytes failed on it: {error!r}"
            if isinstance(error, MissingPackageError):
                reason = error.message
            elif "ttgir" not in kernel.asm:
                reason = "Triton has kept no TTGIR: unset TRITON_STORE_BINARY_ONLY"
            target = str(kernel.metadata.target.arch)
            entry = ExaminedKernel(kernel.name, "", 0, target, Findings(open=[Doubt(reason)]), 0)
    report_kernel(kernel.hash, entry, is_provisional=arguments is None)
