"""A linear-time elimination of common subexpressions for TVM's TIR. See docs/tvm.md."""

from typing import TYPE_CHECKING

from samebytes.plugins.releases import TVM

if TYPE_CHECKING or TVM.is_installed():
    from samebytes.tir.tvm.cse import CommonSubexprElim, enable
else:
    enable = TVM.no_patches
    CommonSubexprElim = TVM.refusing("CommonSubexprElim")

__all__ = ["CommonSubexprElim", "enable"]
