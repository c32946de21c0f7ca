"""Lowering without a GPU, and reading the layout from the CUDA source."""

import re
from dataclasses import dataclass

import pytest
from tilelang import language, lower, tvm

from samebytes.tir.tilelang import enable
from samebytes.tir.tilelang.read.versions import IS_OLDER


@dataclass(frozen=True)
class Lowered:
    source: str
    bytes: int

    @property
    def offsets(self):
        found = re.findall(r"void\* (\w+) = .*buf_dyn_shmem \+ (\d+)", self.source)
        return {name: int(offset) for name, offset in found}


newest_only = pytest.mark.skipif(IS_OLDER, reason="it needs an option or the source of 0.1.16")


def needs(name):
    return pytest.mark.skipif(not hasattr(language, name), reason=f"this TileLang has no T.{name}")


def stock(kernel, arch="sm_80", config=None):
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    with tvm.transform.PassContext(opt_level=3, config=config or {}), target:
        artifact = lower(kernel, target=target)
    functions = artifact.device_mod.functions.values()
    size = max(int(each.attrs.get("dyn_shared_memory_buf", 0)) for each in functions)
    return Lowered(artifact.kernel_source, size)


def ours(kernel, arch="sm_80", config=None):
    with enable():
        return stock(kernel, arch, config)
