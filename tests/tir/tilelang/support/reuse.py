"""Kernels whose buffers can share bytes only under a close reading."""

import tilelang.language as T

WIDTH = 512


def rows():
    return T.Tensor((8, WIDTH), "float32")


@T.macro
def add_mirrored(tile, out, row):
    for i in T.Parallel(WIDTH):
        out[row, i] += tile[WIDTH - 1 - i]


def wait_under_a_condition(least):
    """The copy starts if `count > 4`, and is awaited if `count > least`."""

    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            early = T.alloc_shared(WIDTH, "float32")
            late = T.alloc_shared(WIDTH, "float32")
            if count > 4:
                T.async_copy(source[0, :], early)
            else:
                T.copy(source[2, :], early)
            T.copy(source[3, :], out[3, :])
            if count > least:
                T.ptx_wait_group(0)
            T.sync_threads()
            add_mirrored(early, out, 0)
            T.copy(source[1, :], late)
            add_mirrored(late, out, 1)

    return kernel


def rewritten_in_an_inner_loop():
    """`bias` is always live, and the other two never together."""

    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            bias = T.alloc_shared(WIDTH, "float32")
            outer = T.alloc_shared(WIDTH, "float32")
            inner = T.alloc_shared(WIDTH, "float32")
            T.copy(source[7, :], bias)
            for row in T.serial(count):
                add_mirrored(bias, out, row)
                T.copy(source[row, :], outer)
                add_mirrored(outer, out, row)
                for part in T.serial(3):
                    T.copy(source[part, :], inner)
                    add_mirrored(inner, out, row)

    return kernel


def cleared_on_each_trip():
    @T.prim_func
    def kernel(source: rows(), out: rows()):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(WIDTH, "float32")
            sparse = T.alloc_shared(WIDTH, "float32")
            for row in T.serial(8):
                T.copy(source[row, :], tile)
                add_mirrored(tile, out, row)
                T.clear(sparse)
                for i in T.Parallel(WIDTH // 4):
                    sparse[4 * i] = source[0, i]
                add_mirrored(sparse, out, row)

    return kernel


def pipelined_in_a_batch():
    """Two stages of each operand take as much as twice the product."""
    shape = 3, 512, 512

    @T.prim_func
    def kernel(
        a: T.Tensor(shape, "float16"),
        b: T.Tensor(shape, "float16"),
        out: T.Tensor((3, 64, 64), "float16"),
    ):
        with T.Kernel(1, threads=128):
            left = T.alloc_shared((64, 32), "float16")
            right = T.alloc_shared((32, 64), "float16")
            product = T.alloc_shared((64, 64), "float16")
            total = T.alloc_fragment((64, 64), "float32")
            for batch in T.serial(3):
                T.clear(total)
                for k in T.Pipelined(16, num_stages=2):
                    T.copy(a[batch, 0, 32 * k], left)
                    T.copy(b[batch, 32 * k, 0], right)
                    T.gemm(left, right, total)
                T.copy(total, product)
                T.copy(product, out[batch, :, :])

    return kernel
