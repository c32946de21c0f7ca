"""Small kernels that show faults of TileLang's own merge."""

import tilelang.language as T


def same_names():
    """Twelve buffers share a name, a size and a first use."""

    @T.macro
    def scratch():
        tile = T.alloc_shared((1024,), "float32")
        return tile  # noqa: RET504 - The assignment names the buffer.

    @T.macro
    def store(tile, i, value):
        tile[i] = value

    def dozen():
        return [scratch() for _ in range(12)]

    def fill(tiles, i, value):
        for factor, tile in enumerate(tiles, 1):
            store(tile, i, value * factor)

    @T.prim_func
    def kernel(A: T.Tensor((1024,), "float32"), Out: T.Tensor((1024,), "float32")):
        with T.Kernel(1, threads=128):
            tiles = dozen()
            for i in T.Parallel(1024):
                fill(tiles, i, A[i])
            for i in T.Parallel(1024):
                Out[i] = sum([tile[1023 - i] for tile in tiles])

    return kernel


def phases_in_a_loop():
    """Each buffer is wholly rewritten before it is read: 4,096 bytes are enough."""

    @T.prim_func
    def kernel(A: T.Tensor((8, 1024), "float32"), Out: T.Tensor((8, 1024), "float32")):
        with T.Kernel(1, threads=128):
            first = T.alloc_shared((1024,), "float32")
            second = T.alloc_shared((1024,), "float32")
            for row in T.serial(8):
                for i in T.Parallel(1024):
                    first[i] = A[row, i]
                for i in T.Parallel(1024):
                    Out[row, i] = first[1023 - i]
                for i in T.Parallel(1024):
                    second[i] = A[row, i] * 2
                for i in T.Parallel(1024):
                    Out[row, i] += second[1023 - i]

    return kernel


def carried_accumulator():
    """`total` lives across iterations, so 8,192 bytes are needed."""

    @T.prim_func
    def kernel(
        A: T.Tensor((8, 1024), "float32"),
        Sums: T.Tensor((8, 1024), "float32"),
        Doubles: T.Tensor((8, 1024), "float32"),
    ):
        with T.Kernel(1, threads=128):
            total = T.alloc_shared((1024,), "float32")
            scratch = T.alloc_shared((1024,), "float32")
            for row in T.serial(8):
                for i in T.Parallel(1024):
                    total[i] = T.if_then_else(row == 0, 0.0, total[i]) + A[row, i]
                for i in T.Parallel(1024):
                    Sums[row, i] = total[1023 - i]
                for i in T.Parallel(1024):
                    scratch[i] = A[row, i] * 2
                for i in T.Parallel(1024):
                    Doubles[row, i] = scratch[1023 - i]

    return kernel
