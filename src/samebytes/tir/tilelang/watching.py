"""`samebytes races`, within a process of its command: examining each kernel as it is compiled."""

import os
import sys
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import tilelang
from tilelang import tvm

from samebytes.plugins.race_search import GPU_VARIABLE, report_kernel, report_mismatch
from samebytes.plugins.releases import TILELANG
from samebytes.races.findings import Doubt, Findings
from samebytes.races.suite import ExaminedKernel

_seen: set[str] = set()


def install() -> None:
    if report_mismatch(TILELANG):
        return
    from samebytes.tir.tilelang.read.versions import determine_target

    lower, initialise = tilelang.lower, tilelang.JITKernel.__init__

    def watched_lower(lowered: Any, target: Any = "auto", *arguments: Any, **options: Any) -> Any:
        artifact = lower(lowered, target, *arguments, **options)
        config = tvm.transform.PassContext.current().config
        for each in lowered.functions.values() if isinstance(lowered, tvm.IRModule) else [lowered]:
            _examine(each, tvm.target.Target(determine_target(target)), config)
        return artifact

    def watched_initialise(kernel: Any, *arguments: Any, **options: Any) -> None:
        """A kernel from the cache comes this way too."""
        initialise(kernel, *arguments, **options)
        if kernel.prim_func is not None:
            _examine(kernel.prim_func, kernel.target, kernel.pass_configs or {})

    if (gpu := os.environ.get(GPU_VARIABLE, "")).startswith("sm_"):
        from samebytes.tir.tilelang.idle_launches import compile_for

        compile_for(gpu)
    for owner in tilelang, tilelang.engine, sys.modules["tilelang.engine.lower"]:
        vars(owner)["lower"] = watched_lower
    tilelang.JITKernel.__init__ = watched_initialise


def _examine(function: Any, target: Any, config: Mapping[str, Any]) -> None:
    from samebytes.tir.tilelang.examination import Examination, module_of, passes_for
    from samebytes.tir.tilelang.installation import is_enabled
    from samebytes.tir.tilelang.read.versions import line_of_function

    gpu, with_plugin = str(target.attrs.get("arch", target.kind.name)), is_enabled()
    options = sorted(f"{getattr(key, 'value', key)} {value}" for key, value in config.items())
    digest = sha256(f"{function.script()} {gpu} {options} {with_plugin}".encode()).hexdigest()
    if digest in _seen:
        return
    name, start = str(function.attrs["global_symbol"]), time.thread_time()
    found = Findings(open=[Doubt("we examine only kernels for NVIDIA's GPUs")])
    if target.kind.name == "cuda":
        with tvm.transform.PassContext(opt_level=3, config=dict(config)), target:
            examination = Examination(module_of(function), passes_for(target))
            try:
                parts = [examination.findings(each, with_plugin) for each in examination.kernels]
                found = Findings.of_all([*parts, Findings(open=examination.unread)])
            except Exception as error:  # The command's own work must go on.
                found = Findings(open=[Doubt(f"samebytes failed on it: {error!r}")])
    file, line = line_of_function(function) or ("", 0)
    _seen.add(digest)
    report_kernel(digest, ExaminedKernel(name, file, line, gpu, found, time.thread_time() - start))
