"""A kernel for each kind of fault. Given `is_mended`, each is its twin without the fault."""

import tilelang.language as T

ROW = T.Tensor((128,), "float32")


def barrier_in_a_branch(is_mended, every=2):
    @T.prim_func
    def kernel(data: ROW):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            tile[t] = data[t]
            if t // (1 if every == 2 else 32) % (1 if is_mended else 2) == 0:
                T.sync_threads()
            T.sync_threads()
            data[t] = tile[127 - t]

    return kernel


def barrier_of_some_warps(is_mended):
    return barrier_in_a_branch(is_mended, every=64)


def too_few_arrivals(is_mended):
    @T.prim_func
    def kernel(data: ROW):
        with T.Kernel(1, threads=256):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            ready = T.alloc_barrier(128 if is_mended else 256)
            if t < 128:
                tile[t] = data[t]
                T.barrier_arrive(ready)
            else:
                T.barrier_wait(ready, 0)
                data[t - 128] = tile[255 - t]

    return kernel


def handshakes(skipped=-1, releases_early=False):
    """Three stages, for any number of trips."""

    @T.prim_func
    def kernel(data: T.Tensor((64, 128), "float32"), out: ROW, count: T.int32):
        with T.Kernel(1, threads=256):
            t = T.get_thread_binding()
            tile = T.alloc_shared((3, 128), "float32")
            full, empty = T.alloc_barrier([128] * 3), T.alloc_barrier([128] * 3)
            if t < 128:
                for k in T.serial(count):
                    T.barrier_wait(empty[k % 3], (k // 3 + 1) % 2)
                    tile[k % 3, t] = data[k % 64, t]
                    if k != skipped:
                        T.barrier_arrive(full[k % 3])
            else:
                for k in T.serial(count):
                    T.barrier_wait(full[k % 3], k // 3 % 2)
                    if releases_early:
                        T.barrier_arrive(empty[k % 3])
                    out[t - 128] += tile[k % 3, 255 - t]
                    if not releases_early:
                        T.barrier_arrive(empty[k % 3])

    return kernel


def no_arrival_in_a_late_trip(is_mended):
    return handshakes(skipped=-1 if is_mended else 50)


def stage_released_before_its_read(is_mended):
    return handshakes(releases_early=not is_mended)


def one_past_the_end(is_mended):
    @T.prim_func
    def kernel(data: ROW, count: T.int32):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared((40, 128), "float32")
            T.clear(tile)
            for k in T.serial(T.min(count, 40 if is_mended else 41)):
                tile[k, t] = data[t]
            data[t] = tile[0, 127 - t]

    return kernel


def unwritten_without_trips(is_mended):
    @T.prim_func
    def kernel(data: ROW, count: T.int32):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            for k in T.serial(T.max(count, 1 if is_mended else 0)):
                tile[t] = data[t] + k
            T.sync_threads()
            data[t] = tile[127 - t]

    return kernel


def different_values_in_one_place(is_mended):
    @T.prim_func
    def kernel(data: ROW):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared(64, "float32")
            tile[t // 2] = data[t // 2 if is_mended else t]
            T.sync_threads()
            data[t] = tile[t % 64]

    return kernel


def assumption_in_a_branch(is_mended):
    @T.prim_func
    def kernel(data: ROW, count: T.int32, flag: T.int32):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared((4, 128), "float32")
            T.clear(tile)
            if flag > 0:
                T.assume(count <= 4)
                data[t] = 0
            if flag > (0 if is_mended else -1):
                for k in T.serial(count):
                    tile[k, t] = data[t]
            data[t] = tile[0, 127 - t]

    return kernel


def half_of_each_warp(is_mended):
    @T.prim_func
    def kernel(data: ROW):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            if t % (128 if is_mended else 32) < (64 if is_mended else 16):
                T.sync_threads(1, 64)
            data[t] = 0

    return kernel


def reading(index):
    @T.prim_func
    def kernel(data: ROW, places: T.Tensor((128,), "int32")):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            T.copy(data, tile)
            data[t] = tile[index(t, places)]

    return kernel


def barrier_in_a_choice():
    @T.prim_func
    def kernel(data: ROW, count: T.int32):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            tile[t] = data[t]
            vote = T.if_then_else(count > 0, T.syncthreads_or(data[t] > 0), 0)
            data[t] = tile[127 - t] + vote

    return kernel


def roles_one_after_another():
    """TileLang puts a barrier between the two, which each can reach only with the other's help."""

    @T.prim_func
    def kernel(data: T.Tensor((4, 128), "float32"), out: ROW):
        with T.Kernel(1, threads=256):
            t = T.get_thread_binding()
            tile = T.alloc_shared(128, "float32")
            full, empty = T.alloc_barrier(128), T.alloc_barrier(128)
            with T.ws(1):
                for k in T.serial(4):
                    T.barrier_wait(empty, (k + 1) % 2)
                    tile[t - 128] = data[k, t - 128]
                    T.barrier_arrive(full)
            with T.ws(0):
                for k in T.serial(4):
                    T.barrier_wait(full, k % 2)
                    out[t] += tile[127 - t]
                    T.barrier_arrive(empty)

    return kernel


def pipeline_with_a_break():
    @T.prim_func
    def kernel(
        a: T.Tensor((64, 1024), "float16"),
        b: T.Tensor((1024, 64), "float16"),
        goes_on: T.Tensor((16,), "int32"),
        c: T.Tensor((64, 64), "float32"),
    ):
        with T.Kernel(1, threads=128):
            left, right = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            total = T.alloc_fragment((64, 64), "float32")
            T.clear(total)
            for step in T.Pipelined(16, num_stages=3):
                T.copy(a[0, step * 64], left)
                T.copy(b[step * 64, 0], right)
                T.gemm(left, right, total)
                if goes_on[step] == 0:
                    T.loop_break()
            T.copy(total, c)

    return kernel


def use_then_refill():
    """On Hopper, TileLang lets its producer refill the one buffer while consumers read it."""

    @T.prim_func
    def kernel(rows: T.Tensor((6, 128), "float32"), out: ROW):
        with T.Kernel(1, threads=128):
            prior = T.alloc_shared(128, "float32")
            total = T.alloc_fragment(128, "float32")
            T.clear(total)
            T.fill(prior, 1)
            for step in T.Pipelined(6, num_stages=2):
                for i in T.Parallel(128):
                    total[i] = total[i] * 2 + prior[i]
                T.copy(rows[step, :], prior)
            T.copy(total, out)

    return kernel


def product(stages=3):
    depth = T.dynamic("depth")

    @T.prim_func
    def kernel(
        a: T.Tensor((128, depth), "float16"),
        b: T.Tensor((depth, 128), "float16"),
        c: T.Tensor((128, 128), "float32"),
    ):
        with T.Kernel(1, threads=128):
            left = T.alloc_shared((128, 64), "float16")
            right = T.alloc_shared((64, 128), "float16")
            total = T.alloc_fragment((128, 128), "float32")
            T.clear(total)
            for step in T.Pipelined(T.ceildiv(depth, 64), num_stages=stages):
                T.copy(a[0, step * 64], left)
                T.copy(b[step * 64, 0], right)
                T.gemm(left, right, total)
            T.copy(total, c)

    return kernel


def running_sums():
    @T.prim_func
    def kernel(data: T.Tensor((6, 40), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((6, 40), "float32")
            T.copy(data, tile)
            T.cumsum(tile, dim=1)
            T.cumsum(tile, dim=0)
            T.copy(tile, data)

    return kernel


def update_by_every_thread():
    @T.prim_func
    def kernel(source: ROW, out: ROW, count: T.int32):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared(128, "float32")
            T.copy(source, tile)
            tile[127] += count
            T.copy(tile, out)

    return kernel
