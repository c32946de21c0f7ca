from xml.etree import ElementTree

import pytest
import tilelang.language as T

from samebytes import InputError
from samebytes.tir.tilelang import report
from tests.tir.tilelang.support import faults, reuse
from tests.tir.tilelang.support.lowering import newest_only


def test_an_overlap_of_live_buffers_is_flagged():
    assert report(faults.carried_accumulator()).kernels[0].stock_overlaps == []
    aggressive = {"tl.enable_aggressive_shared_memory_merge": True}
    found = report(faults.carried_accumulator(), pass_configs=aggressive)
    assert found.kernels[0].stock_overlaps == [("total", "scratch")]
    assert "overlaps total and scratch, which may both be live" in str(found)


def test_each_buffer_of_the_peak_has_its_reason():
    found = report(reuse.rewritten_in_an_inner_loop())
    reasons = found.kernels[0].why_live
    assert list(reasons) == ["bias", "outer"]
    assert f"bias is live at the peak because {reasons['bias']}." in str(found)
    assert reasons["bias"].startswith("it is read in a later trip")


def test_the_saving_and_its_price_in_barriers():
    found = report(faults.phases_in_a_loop())
    assert (found.kernels[0].bytes, found.kernels[0].stock_bytes) == (4096, 8192)
    assert (found.barriers, found.stock_barriers) == (4, 2)
    assert {"first", "second"} <= {each.text for each in ElementTree.fromstring(found.svg()).iter()}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("disable_thread_storage_sync", "automatic barriers are"),
        pytest.param("disable_shared_memory_reuse", "reuse is", marks=newest_only),
    ],
)
def test_an_option_that_keeps_buffers_apart_is_given_as_the_reason(option, cause):
    found = report(faults.phases_in_a_loop(), pass_configs={f"tl.{option}": True})
    assert f"because nothing is shared while {cause} off:" in str(found)
    assert "cannot share bytes" in found.kernels[0].plan.why("first", "second")


def reversing(size, scope="shared.dyn"):
    @T.prim_func
    def kernel(data: T.Tensor((size,), "float32")):
        with T.Kernel(1, threads=1024):
            tile = T.alloc_shared(size, "float32", scope=scope)
            for i in T.serial(size):
                tile[i] = data[i]
            data[0] = tile[T.get_thread_binding()]

    return kernel


def test_whether_a_kernel_fits():
    assert [report(reversing(32768), gpu).fits for gpu in ("sm_80", "sm_86")] == [True, False]
    assert [report(reversing(size, "shared")).fits for size in (8192, 32768)] == [True, False]


@pytest.mark.parametrize(
    ("kernel", "gpu", "expected"),
    [
        (reversing(1024), "H100", "give sm_90a or one of"),
        (reversing(T.dynamic("size")), "sm_80", "size is not constant"),
        (reversing, "sm_80", "needs a T.prim_func"),
    ],
    ids=["gpu", "size", "function"],
)
def test_what_cannot_be_reported_on_is_named(kernel, gpu, expected):
    with pytest.raises(InputError, match=expected):
        report(kernel, gpu)
