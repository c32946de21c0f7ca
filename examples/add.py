"""Compile a Triton kernel for an H100. That needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def add(left, right, out):
    i = tl.arange(0, 128)
    a = tl.load(left + i)
    b = tl.load(right + i)
    tl.store(out + i, a + b)


signature = {"left": "*fp32", "right": "*fp32", "out": "*fp32"}
triton.compile(ASTSource(add, signature), GPUTarget("cuda", 90, 32))
