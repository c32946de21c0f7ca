from xml.etree import ElementTree

import pytest
import tilelang.language as T

from samebytes import InputError
from samebytes.tir.tilelang import report
from tests.tir.tilelang.support import faults


def test_an_overlap_of_live_buffers_is_flagged():
    assert report(faults.carried_accumulator()).kernels[0].stock_overlaps == []
    aggressive = {"tl.enable_aggressive_shared_memory_merge": True}
    found = report(faults.carried_accumulator(), pass_configs=aggressive)
    assert found.kernels[0].stock_overlaps == [("total", "scratch")]
    assert "overlaps total and scratch, which may both be live" in str(found)


def test_the_saving_and_its_price_in_barriers():
    found = report(faults.phases_in_a_loop())
    assert (found.kernels[0].bytes, found.kernels[0].stock_bytes) == (4096, 8192)
    assert (found.barriers, found.stock_barriers) == (4, 2)
    assert {"first", "second"} <= {each.text for each in ElementTree.fromstring(found.svg()).iter()}


def test_whether_a_kernel_fits_depends_on_the_gpu():
    @T.prim_func
    def kernel(data: T.Tensor((32768,), "float32")):
        with T.Kernel(1, threads=1024):
            tile = T.alloc_shared(32768, "float32")
            T.copy(data, tile)
            for i in T.Parallel(32768):
                data[i] = tile[32767 - i]

    assert [report(kernel, gpu).fits for gpu in ("sm_80", "sm_86")] == [True, False]
    with pytest.raises(InputError, match="sm_1"):
        report(kernel, "sm_1")
