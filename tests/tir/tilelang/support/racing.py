"""Kernels that race as TileLang alone compiles them, with what each must compute."""

import numpy as np
import tilelang.language as T

from tests.tir.tilelang.support.reuse import WIDTH, add_mirrored, rows


def in_a_while():
    """A trip's copy overtakes the reads of the one before."""

    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(WIDTH, "float32")
            row = T.alloc_var("int32", init=0)
            while row < count:
                T.copy(source[row, :], tile)
                add_mirrored(tile, out, row)
                row += 1

    return kernel, lambda row, count: row < count


def around_a_loop_that_may_not_run():
    """Only the loop has a barrier between the copy to `last` and its reads."""

    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            last = T.alloc_shared(WIDTH, "float32")
            tile = T.alloc_shared(WIDTH, "float32")
            T.copy(source[7, :], last)
            for row in T.serial(count):
                T.copy(source[row, :], tile)
                add_mirrored(tile, out, row)
            add_mirrored(last, out, 7)

    return kernel, lambda row, count: (row < count) | (row == 7)


def in_a_branch_that_differs_by_thread():
    """The threads that take it exchange values on each trip, where no barrier can stand."""

    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(WIDTH, "float32")
            row = T.alloc_var("int32", init=0)
            thread = T.get_thread_binding()
            while row < count:
                if thread % 2 == 0:
                    for i in T.serial(8):
                        tile[thread * 4 + i] = source[row, thread * 4 + i]
                    for i in T.serial(8):
                        out[row, thread * 4 + i] = tile[WIDTH - 1 - thread * 4 - i]
                row += 1

    return kernel, lambda row, count: row < count


def with_a_copy_never_awaited():
    @T.prim_func
    def kernel(source: rows(), out: rows(), count: T.int32):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(WIDTH, "float32")
            for row in T.serial(count):
                T.async_copy(source[row, :], tile)
                add_mirrored(tile, out, row)

    return kernel, lambda row, count: row < count


def with_barriers_by_hand(second):
    """For automatic barriers off. It is right with the `second`, if its buffers lie apart."""

    @T.prim_func
    def kernel(source: rows(), out: rows()):
        with T.Kernel(1, threads=128):
            early = T.alloc_shared(WIDTH, "float32")
            late = T.alloc_shared(WIDTH, "float32")
            T.copy(source[0, :], early)
            T.sync_threads()
            add_mirrored(early, out, 0)
            T.copy(source[1, :], late)
            if second:
                T.sync_threads()
            add_mirrored(late, out, 1)

    return kernel


def mirrors(run, is_mirrored):
    """Whether `run` mirrors just those rows, for a few counts and both orders of the threads."""
    source = np.arange(8 * WIDTH, dtype=np.float32).reshape(8, WIDTH)
    for count, backwards in [(n, order) for n in range(4) for order in (False, True)]:
        out = np.zeros_like(source)
        run(source.ctypes, out.ctypes, count, backwards)
        if np.any(out != source[:, ::-1] * is_mirrored(np.arange(8)[:, None], count)):
            return False
    return True
