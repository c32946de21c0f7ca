import os
import warnings

import pytest
import tilelang.language as T

from samebytes.tir.tilelang import report
from tests.tir.support import block
from tests.tir.tilelang.support import faults, racing
from tests.tir.tilelang.support.lowering import needs, ours, stock
from tests.tir.tilelang.support.random_kernels import judge, replays

SEEDS = int(os.environ.get("SAMEBYTES_SEEDS", "160")) // 4
BY_HAND = {"tl.disable_thread_storage_sync": True}


@pytest.mark.parametrize(
    "case",
    [
        racing.in_a_while,
        racing.around_a_loop_that_may_not_run,
        racing.in_a_branch_that_differs_by_thread,
    ],
)
def test_a_race_is_shown_replays_and_is_mended(case, tmp_path):
    kernel, rows = case()
    found, theirs = report(kernel), stock(kernel).source
    assert not racing.mirrors(block.compiled(theirs, tmp_path / "stock"), rows)
    assert found.stock_races
    assert replays(found.stock_races, theirs, tmp_path / "log")
    assert racing.mirrors(block.compiled(ours(kernel).source, tmp_path / "ours"), rows)
    assert (found.races, found.open_races) == ([], [])


@needs("async_copy")
def test_a_copy_that_is_never_awaited_gets_its_wait(tmp_path):
    kernel, rows = racing.with_a_copy_never_awaited()
    found = report(kernel)
    assert (found.stock_races[0].kind, found.races) == ("the first is still in flight", [])
    assert not racing.mirrors(block.compiled(stock(kernel).source, tmp_path / "stock"), rows)
    assert racing.mirrors(block.compiled(ours(kernel).source, tmp_path / "ours"), rows)


def test_a_witness_names_the_buffer_the_statements_and_the_arguments():
    (race,) = report(racing.around_a_loop_that_may_not_run()[0]).stock_races
    assert (race.buffer, race.arguments, race.writes) == ("last", {"count": 0}, (True, False))
    assert ["last[" in each for each in race.statements] == [True, True]


def test_the_replay_refuses_a_witness_against_a_mended_kernel(tmp_path):
    kernel, _ = racing.in_a_while()
    assert not replays(report(kernel).stock_races, ours(kernel).source, tmp_path / "log")


@pytest.mark.parametrize("case", [racing.in_a_while, racing.around_a_loop_that_may_not_run])
def test_one_barrier_is_enough_to_mend_it(case):
    kernel, _ = case()
    counts = [lower(kernel).source.count("__syncthreads") for lower in (stock, ours)]
    assert counts[1] == counts[0] + 1


def test_a_kernel_without_a_race_gets_no_barrier():
    found = report(faults.carried_accumulator())
    assert (found.stock_races, found.stock_open_races) == ([], [])
    assert found.barriers == found.stock_barriers


def test_without_automatic_barriers_a_race_is_a_warning():
    with pytest.warns(UserWarning, match="has a race on late"):
        lowered = ours(racing.with_barriers_by_hand(second=False), config=BY_HAND)
    assert lowered.source.count("__syncthreads") == 1


def test_an_overlap_that_breaks_barriers_by_hand_is_stocks_race_alone():
    kernel = racing.with_barriers_by_hand(second=True)
    with warnings.catch_warnings(action="error", category=UserWarning):
        ours(kernel, config=BY_HAND)
    found = report(kernel, pass_configs=BY_HAND)
    assert [(each.buffer, each.other_buffer) for each in found.stock_races] == [("early", "late")]
    assert found.races == []


@needs("async_copy")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_kernel_keeps_every_promise(seed, tmp_path):
    _, broken = judge(seed, tmp_path)
    assert broken == []


def mirrored_slots(last):
    """Trip t writes slot t and reads slot `last` - t. If `last` is odd, the read of the middle trip
    meets the write of the next."""

    @T.prim_func
    def kernel(
        source: T.Tensor((64, 128), "float32"), out: T.Tensor((64, 128), "float32"), count: T.int32
    ):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 128), "float32")
            step = T.alloc_var("int32", init=0)
            tx = T.get_thread_binding()
            T.clear(tile)
            T.sync_threads()
            while step < count:
                tile[step % 64, tx] = source[step % 64, tx]
                T.sync_threads()
                out[step % 64, tx] = tile[(last - step) % 64, 127 - tx]
                step += 1

    return kernel


@pytest.mark.parametrize("last", [5, 23, 61, 22])
def test_accesses_that_meet_only_in_a_late_trip_get_a_barrier_and_no_others(last):
    found, meets = report(mirrored_slots(last)), last % 2 == 1
    assert found.barriers - found.stock_barriers == (1 if meets else 0)
    assert bool(found.stock_races or found.stock_open_races) == meets
    assert (found.races, found.open_races) == ([], [])
