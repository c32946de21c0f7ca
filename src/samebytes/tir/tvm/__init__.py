"""A linear-time elimination of common subexpressions for TVM's TIR. See docs/tvm.md."""

from samebytes.tir.tvm.cse import CommonSubexprElim, enable

__all__ = ["CommonSubexprElim", "enable"]
