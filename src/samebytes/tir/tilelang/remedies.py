"""The transforms of TileLang's that can make a right kernel wrong, and doing without them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tilelang import tvm

from samebytes.races.findings import DEADLOCK, DIVERGENT_BARRIER, Fault
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import constant_of, name_of, nodes_in
from samebytes.tir.tilelang.read.statements import nested
from samebytes.tir.tilelang.read.versions import WITHOUT_SPECIALISATION, tir, transformed

_PIPELINING = ("num_stages", "tl_pipeline_", "software_pipeline_")  # Annotations of a loop.
_NO_BARRIERS = "tl.disable_thread_storage_sync"


@dataclass(frozen=True)
class Patient:
    """A module as it was written, its kernels as they were lowered, and their faults."""

    module: Any
    kernels: list[TirKernel]
    faults: list[Fault]


@dataclass(frozen=True, eq=False)
class Remedy:
    transform: str
    advice: str
    may_help: Callable[[Patient], bool]
    config: dict[str, bool]
    change: Callable[[Any], Any] = lambda function: function

    @contextmanager
    def applied_to(self, module: Any) -> Iterator[Any]:
        """The module to lower within the `with`."""
        outer = tvm.transform.PassContext.current()
        functions = {name: self.change(each) for name, each in module.functions.items()}
        with tvm.transform.PassContext(outer.opt_level, config={**outer.config, **self.config}):
            yield tvm.IRModule(functions, module.attrs, module.global_infos)


def _pipelines(patient: Patient) -> list[Any]:
    functions = patient.module.functions.values()
    return [
        loop
        for loop in [each for function in functions for each in nodes_in(function.body, "For")]
        if any(
            k.startswith(_PIPELINING) and constant_of(v) != 0 for k, v in loop.annotations.items()
        )
    ]


def _can_be_pipelined_instead(patient: Patient) -> bool:
    """TileLang would copy a `break` out of its loop."""
    calls = [each for loop in _pipelines(patient) for each in nodes_in(loop, "Call")]
    is_specialised = any(s.is_specialised for each in patient.kernels for s in nested(each.body))
    return bool(calls) and is_specialised and not any(name_of(e) in intrinsics.EXITS for e in calls)


def _without_pipelines(function: Any) -> Any:
    def plain(loop: Any) -> Any:
        kept = {k: v for k, v in loop.annotations.items() if not k.startswith(_PIPELINING)}
        if len(kept) == len(loop.annotations):
            return None
        header = loop.loop_var, loop.min, loop.extent, loop.kind
        return tir.For(*header, loop.body, loop.thread_binding, kept, loop.step)

    return function.with_body(transformed(function.body, plain, "For"))


def _hangs(patient: Patient) -> bool:
    """As when TileLang puts a barrier between two roles that wait for each other."""
    is_off = tvm.transform.PassContext.current().config.get(_NO_BARRIERS, False)
    return not is_off and any(each.kind in (DEADLOCK, DIVERGENT_BARRIER) for each in patient.faults)


REMEDIES = (
    Remedy(
        "warp specialisation",
        "set `tl.disable_warp_specialized` in `pass_configs`",
        _can_be_pipelined_instead,
        WITHOUT_SPECIALISATION,
    ),
    Remedy(
        "pipelining",
        "put `T.serial` for `T.Pipelined`",
        lambda patient: bool(_pipelines(patient)),
        WITHOUT_SPECIALISATION,
        _without_pipelines,
    ),
    Remedy(
        "placing of barriers",
        f"set `{_NO_BARRIERS}` in `pass_configs` and place them yourself",
        _hangs,
        {_NO_BARRIERS: True},
    ),
)
