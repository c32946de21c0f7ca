import pytest

import samebytes.triton
from samebytes.triton import races
from tests.plugins.triton.kernels import HOPPER, PRODUCTS, RADEON
from tests.plugins.triton.kernels import compiled as compiled_source
from tests.plugins.triton.races import shapes
from tests.plugins.triton.races.compiling import compiled


def barriers_in(kernel):
    return kernel.asm["ttir"].count("ttg.barrier")


@pytest.mark.parametrize("target", [HOPPER, RADEON], ids=["sm_90", "gfx942"])
@pytest.mark.parametrize("name", shapes.RACY)
def test_each_race_gets_a_barrier(name, target, tmp_path):
    with samebytes.triton.enable(barriers=True, line_info=True):
        kernel = compiled(shapes.RACY[name], tmp_path, target)
    assert races(kernel).verdict == "proved"
    assert barriers_in(kernel) == (2 if name == "pipelined_read_back" else 1)


def test_one_barrier_serves_two_races(tmp_path):
    body = """
        at = tl.arange(0, 128)
        tl.store(a + at, 1.0)
        tl.store(b + at, 2.0)
        first = tl.load(a + 127 - at)
        tl.store(ids + at, (first + tl.load(b + 127 - at)).to(tl.int32))
    """
    with samebytes.triton.enable(barriers=True):
        assert barriers_in(compiled(body, tmp_path)) == 1
    with samebytes.triton.enable():
        assert barriers_in(compiled(body, tmp_path)) == 0


def test_a_kernel_without_a_race_keeps_its_code(tmp_path):
    binaries = []
    for barriers in False, True:
        with samebytes.triton.enable(barriers=barriers):
            binaries.append(compiled_source(PRODUCTS, tmp_path).asm["cubin"])
    assert binaries[0] == binaries[1]


def test_a_race_that_no_barrier_mends_is_warned_of(tmp_path):
    body = "at = tl.arange(0, 256)\ntl.store(a + at // 2, at)"
    with samebytes.triton.enable(barriers=True), pytest.warns(match="no barrier mends"):
        assert barriers_in(compiled(body, tmp_path)) == 0


def test_no_barrier_goes_under_a_condition_that_may_race(tmp_path):
    body = """
        at = tl.arange(0, 128)
        tl.store(b + tl.load(ids), 1.0)
        if tl.load(b) > 0:
            tl.store(a + at, tl.load(a + at + 64))
    """
    with samebytes.triton.enable(barriers=True), pytest.warns(match="no barrier mends"):
        assert barriers_in(compiled(body, tmp_path)) == 0
