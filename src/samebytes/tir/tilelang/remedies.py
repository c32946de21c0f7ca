"""The transforms of TileLang's that can make a right kernel wrong, and doing without them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tilelang import tvm

from samebytes.tir.tilelang.read.nodes import constant_of, nodes_in
from samebytes.tir.tilelang.read.versions import WITHOUT_SPECIALISATION, tir, transformed

_PIPELINING = ("num_stages", "tl_pipeline_", "software_pipeline_")  # Annotations of a loop.


@dataclass(frozen=True)
class Remedy:
    """Warp specialisation builds on a pipeline, so every remedy does without that."""

    transform: str
    advice: str
    keeps_pipelines: bool

    @contextmanager
    def applied_to(self, module: Any) -> Iterator[Any]:
        """The module to lower within the `with`."""
        outer = tvm.transform.PassContext.current()
        config = {**outer.config, **WITHOUT_SPECIALISATION}
        functions = dict(module.functions)
        if not self.keeps_pipelines:
            functions = {name: _without_pipelines(each) for name, each in functions.items()}
        with tvm.transform.PassContext(opt_level=outer.opt_level, config=config):
            yield tvm.IRModule(functions, module.attrs, module.global_infos)


REMEDIES = (
    Remedy("warp specialisation", "set `tl.disable_warp_specialized` in `pass_configs`", True),
    Remedy("pipelining", "put `T.serial` for `T.Pipelined`", False),
)


def has_pipelines(module: Any) -> bool:
    loops = [loop for each in module.functions.values() for loop in nodes_in(each.body, "For")]
    notes = [item for each in loops for item in each.annotations.items()]
    return any(key.startswith(_PIPELINING) and constant_of(value) != 0 for key, value in notes)


def _without_pipelines(function: Any) -> Any:
    def plain(loop: Any) -> Any:
        kept = {k: v for k, v in loop.annotations.items() if not k.startswith(_PIPELINING)}
        if len(kept) == len(loop.annotations):
            return None
        header = loop.loop_var, loop.min, loop.extent, loop.kind
        return tir.For(*header, loop.body, loop.thread_binding, kept, loop.step)

    return function.with_body(transformed(function.body, plain, "For"))
