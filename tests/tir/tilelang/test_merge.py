import re

import pytest
import tilelang.language as T

from samebytes.tir.tilelang import report
from tests.tir.tilelang.support import faults, hazards, reuse
from tests.tir.tilelang.support.lowering import needs, newest_only, ours, stock
from tests.tir.tilelang.support.random_kernels import RandomKernel

NO_REUSE = pytest.param("tl.disable_shared_memory_reuse", marks=newest_only)


def test_a_buffer_that_is_rewritten_on_every_trip_gives_up_its_bytes():
    assert stock(faults.phases_in_a_loop()).bytes == 8192
    assert ours(faults.phases_in_a_loop()).bytes == 4096


@pytest.mark.parametrize("aggressive", [False, True])
def test_a_buffer_that_is_carried_round_a_loop_keeps_them(aggressive):
    config = {"tl.enable_aggressive_shared_memory_merge": aggressive}
    assert ours(faults.carried_accumulator(), config=config).bytes == 8192


@needs("async_copy")
def test_a_copy_ends_at_a_wait_under_the_same_condition():
    assert [ours(reuse.wait_under_a_condition(least)).bytes for least in (4, 5)] == [2048, 4096]


@pytest.mark.parametrize(
    ("kernel", "arch", "size"),
    [
        (reuse.rewritten_in_an_inner_loop, "sm_80", 4096),
        (reuse.cleared_on_each_trip, "sm_80", 2048),
        pytest.param(reuse.cleared_on_each_trip, "sm_100a", 2048, marks=newest_only),
        (reuse.pipelined_in_a_batch, "sm_80", 16384),
    ],
)
def test_a_tile_that_a_loop_rewrites_gives_up_its_bytes(kernel, arch, size):
    (found,) = report(kernel(), arch).kernels
    assert (ours(kernel(), arch).bytes, found.races) == (size, [])
    assert found.stock_bytes > size


@pytest.mark.filterwarnings("ignore:.*has a race")
@pytest.mark.parametrize("option", ["tl.disable_thread_storage_sync", NO_REUSE])
def test_nothing_is_shared_without_automatic_barriers_or_on_request(option):
    assert ours(faults.phases_in_a_loop(), config={option: True}).bytes == 8192


@needs("tma_copy")
@pytest.mark.parametrize(
    ("kernel", "arch", "instruction"),
    [
        (hazards.copy_in_flight, "sm_80", "cp_async_gs"),
        (hazards.load_in_flight, "sm_90a", "tma_load"),
        (hazards.store_in_flight, "sm_90a", "tma_store"),
        (hazards.product_in_flight, "sm_90a", "wgmma_ss"),
    ],
)
def test_an_asynchronous_access_lasts_until_its_wait(kernel, arch, instruction):
    early, late = [ours(kernel(waits_first), arch) for waits_first in (True, False)]
    assert instruction in late.source
    assert (early.bytes, late.bytes) == (8192, 16384)


@needs("tma_copy")
def test_roles_run_side_by_side():
    assert ours(hazards.roles_by_hand(), "sm_90a").bytes == 16384


def test_no_barrier_comes_between_roles_that_meet():
    assert "__syncthreads" not in ours(hazards.roles_that_meet(), "sm_90a").source


@newest_only
@pytest.mark.parametrize("how", ["load", "atomic", "variable", "break", "function"])
@pytest.mark.parametrize("scope", ["global", "shared"])
def test_roles_that_spin_share_nothing_and_get_no_barrier(how, scope):
    kernel = hazards.roles_that_spin(how, scope)
    lowered, apart = ours(kernel), stock(kernel, config={"tl.disable_shared_memory_reuse": True})
    assert lowered.bytes == 16384
    assert lowered.source.count("__syncthreads") == apart.source.count("__syncthreads")


def test_bytes_are_shared_again_after_the_barrier_that_follows_a_spin():
    assert ours(hazards.lock_then_phases()).bytes == 8192


def test_a_loop_on_memory_that_may_change_may_differ_by_thread():
    assert [ours(hazards.loop_on_memory(each)).bytes for each in (False, True)] == [8192, 16384]


@needs("tma_copy")
@pytest.mark.parametrize("drains_first", [False, True])
def test_a_load_that_is_never_read_lasts_until_its_wait(drains_first):
    lowered = ours(hazards.load_too_many(drains_first), "sm_90a")
    assert "tma_load" in lowered.source
    assert lowered.bytes == (8192 if drains_first else 16384)


@needs("tma_copy")
def test_a_consumer_gets_its_barrier_after_the_wait():
    lowered = ours(hazards.store_in_a_consumer(), "sm_90a")
    assert lowered.bytes == 8192
    assert re.search(r"tma_store_wait.*\s*tl::__sync_thread_partial", lowered.source)


@newest_only
def test_another_block_may_write_early():
    offsets = ours(hazards.copy_from_another_block(), "sm_90a").offsets
    assert offsets["first"] == offsets["sent"] != offsets["second"]


@newest_only
@pytest.mark.parametrize("dtype", ["int64", "uint32"])
def test_integers_are_no_addresses_and_a_static_arena_is_not_ours(dtype):
    @T.prim_func
    def kernel(data: T.Tensor((128,), dtype)):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared(128, dtype, scope="shared")
            b = T.alloc_shared(128, dtype, scope="shared")
            c = T.alloc_shared(128, dtype)
            d = T.alloc_shared(128, dtype)
            reverse(data, a)
            reverse(data, b)
            reverse(data, c)
            reverse(data, d)

    config = {"tirx.merge_static_smem": True}
    assert ours(kernel, config=config).bytes == stock(kernel, config=config).bytes <= 1024


@T.macro
def reverse(data, tile):
    for i in T.Parallel(128):
        tile[i] = data[i]
    for i in T.Parallel(128):
        data[i] = tile[127 - i]


def test_a_producer_runs_ahead():
    lowered = ours(hazards.roles_by_tilelang(), "sm_90a")
    assert "warpgroup_reg_dealloc" in lowered.source
    assert lowered.bytes == 16384


@newest_only
def test_an_operand_of_wgmma_stays_aligned_and_no_padding_is_needed():
    lowered = ours(hazards.odd_sizes(), "sm_90a")
    assert lowered.offsets == {"first": 0, "small": 8192}
    assert lowered.bytes < stock(hazards.odd_sizes(), "sm_90a").bytes


def three_phases(written=256):
    """The second and the third fit beside each other in the bytes of the first."""

    @T.prim_func
    def kernel(data: T.Tensor((8, 1024), "float32")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared(1024, "float32")
            b = T.alloc_shared(256, "float32")
            c = T.alloc_shared(256, "float32")
            for row in T.serial(8):
                T.copy(data[row, :], a)
                for i in T.Parallel(1024):
                    data[row, i] = a[1023 - i]
                for i in T.Parallel(written):
                    b[i] = data[0, i]
                for i in T.Parallel(256):
                    data[row, i] = b[255 - i]
                T.copy(data[1, :256], c)
                for i in T.Parallel(256):
                    data[row, i] = c[255 - i]

    return kernel


@newest_only
def test_buffers_overlap_only_where_that_saves_bytes():
    lowered = ours(three_phases())
    assert lowered.bytes == 4096
    assert abs(lowered.offsets["b"] - lowered.offsets["c"]) >= 1024


@newest_only
def test_one_element_that_is_not_rewritten_keeps_a_buffer_live():
    assert ours(three_phases(written=255)).bytes == 4096 + 1024


@needs("async_copy")
def test_random_kernels_share_bytes_that_tilelang_does_not(tmp_path):
    functions = (RandomKernel(seed).function(tmp_path) for seed in range(20))
    assert any(ours(each).bytes < stock(each).bytes for each in functions)


def test_the_judge_sees_a_missing_barrier(tmp_path):
    kernel = RandomKernel(0)
    source = ours(kernel.function(tmp_path)).source
    assert not kernel.is_computed_by(source.replace("__syncthreads();", ""), tmp_path / "ours")


@newest_only
def test_names_do_not_move_a_buffer(tmp_path):
    for seed in range(5):
        kernel = RandomKernel(seed)
        offsets = ours(kernel.function(tmp_path)).offsets
        renaming = dict(zip(kernel.sizes, ["z", "y", "x", "w"], strict=True)) | {"ring": "a"}
        for old, new in renaming.items():
            kernel.tilelang = [line.replace(old, new) for line in kernel.tilelang]
        (folder := tmp_path / str(seed)).mkdir()
        assert ours(kernel.function(folder)).offsets == {renaming[n]: offsets[n] for n in offsets}
