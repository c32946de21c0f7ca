"""Square a row in place, and write it out shifted. This only compiles the kernel."""

import triton
import triton.language as tl


@triton.jit
def shift(data, out):
    i = tl.arange(0, 64)
    x = tl.load(data + i)
    tl.store(data + i, x * x)
    tl.debug_barrier()
    tl.store(out + i, tl.load(data + (i + 1) % 64))


tensor = triton.MockTensor(tl.float32)
shift.warmup(tensor, tensor, grid=(1,))
