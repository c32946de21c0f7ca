"""A TileLang kernel with a race, for `samebytes races --gpu sm_80 -- python examples/rotate.py`."""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit
def rotation():
    @T.prim_func
    def rotate(data: T.Tensor((128,), "float32"), count: T.int32):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(128, "float32")
            step = T.alloc_var("int32", init=0)
            while step < count:
                T.copy(data, tile)
                for i in T.Parallel(128):
                    data[i] = tile[(i + 32) % 128]
                step += 1

    return rotate


rotation()(torch.arange(128.0, device="cuda"), 3)
