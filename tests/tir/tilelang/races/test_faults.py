import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tilelang
import tilelang.language as T

from samebytes.races import findings
from samebytes.tir.tilelang import report
from samebytes.tir.tilelang.read.versions import RELEASE
from tests.tir.support import block
from tests.tir.tilelang.support import faulty
from tests.tir.tilelang.support.lowering import newest_only, ours, stock

with_lines = pytest.mark.skipif(RELEASE < 13, reason="this TileLang keeps no lines")


@pytest.mark.parametrize(
    ("case", "kind", "arguments"),
    [
        (faulty.barrier_in_a_branch, findings.DIVERGENT_BARRIER, {}),
        (faulty.barrier_of_some_warps, findings.DIVERGENT_BARRIER, {}),
        (faulty.too_few_arrivals, findings.DEADLOCK, {}),
        (faulty.no_arrival_in_a_late_trip, findings.DEADLOCK, {"count": 51}),
        (faulty.stage_released_before_its_read, findings.UNORDERED, {"count": 4}),
        (faulty.one_past_the_end, findings.OUT_OF_BOUNDS, {"count": 41}),
        (faulty.assumption_in_a_branch, findings.OUT_OF_BOUNDS, {"count": 5, "flag": 0}),
        (faulty.half_of_each_warp, findings.DIVERGENT_BARRIER, {}),
        (faulty.unwritten_without_trips, findings.NEVER_WRITTEN, {"count": 0}),
        (faulty.different_values_in_one_place, findings.UNORDERED, {}),
    ],
)
def test_a_fault_is_shown_and_warned_of_and_its_twin_is_proved(case, kind, arguments):
    fault = report(case(is_mended=False), "sm_90a").findings.shown[0]
    assert (fault.kind, fault.arguments) == (kind, arguments)
    assert fault.cause == "It is in the kernel as it is written."
    with pytest.warns(UserWarning, match=fault.summary):
        ours(case(is_mended=False), "sm_90a")
    assert report(case(is_mended=True), "sm_90a").findings == findings.Findings()


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("stages", [2, 4])
def test_a_pipeline_is_proved_for_any_number_of_trips(gpu, stages):
    assert report(faulty.product(stages), gpu).findings == findings.Findings()


@newest_only
def test_a_scan_is_proved():
    assert report(faulty.running_sums()).findings == findings.Findings()


def test_a_transform_that_breaks_a_kernel_is_blamed_and_left_out():
    (found,) = report(faulty.use_then_refill(), "sm_90a").kernels
    assert (found.without, found.findings) == ("warp specialisation", findings.Findings())
    assert found.stock_findings.shown[0].cause == "TileLang's warp specialisation made this."
    with pytest.warns(UserWarning, match="without TileLang's warp specialisation"):
        assert "mbarrier" not in ours(faulty.use_then_refill(), "sm_90a").source
    assert "mbarrier" in ours(faulty.product(), "sm_90a").source


@newest_only
@pytest.mark.parametrize(
    ("case", "transform"),
    [
        (faulty.pipeline_with_a_break, "pipelining"),
        (faulty.roles_one_after_another, "placing of barriers"),
    ],
)
def test_a_hang_of_tilelangs_making_is_mended(case, transform):
    (found,) = report(case(), "sm_90a").kernels
    assert found.stock_findings.shown[0].kind == findings.DEADLOCK
    assert (found.without, found.findings) == (transform, findings.Findings())


def test_only_an_index_from_memory_is_taken_to_be_in_bounds():
    assert report(faulty.reading(lambda t, places: places[t])).findings.verdict == findings.PROVED
    assert (
        report(faulty.reading(lambda t, _: T.popcount(t) + 200)).findings.verdict == findings.OPEN
    )


@newest_only
def test_a_barrier_within_a_choice_may_not_be_passed():
    (race,) = report(
        faulty.barrier_in_a_choice(), "sm_80", {"tl.disable_thread_storage_sync": True}
    ).races
    assert race.arguments == {"count": 0}


@with_lines
def test_a_race_has_the_authors_lines_the_roles_and_the_trips():
    (race,) = report(faulty.use_then_refill(), "sm_90a").stock_races
    lines = Path(faulty.__file__).read_text().splitlines()
    assert [(lines[each.line - 1].strip(), each.role) for each in race.places] == [
        ("T.copy(rows[step, :], prior)", "a producer"),
        ("total[i] = total[i] * 2 + prior[i]", "a consumer"),
    ]
    assert race.trips == ({"for step": 1}, {"for step": 0})


def test_an_update_that_every_thread_makes_happens_once(tmp_path):
    def last_element(lower, name):
        source, out = np.zeros((2, 128), np.float32)
        run = block.compiled(lower(faulty.update_by_every_thread()).source, tmp_path / name)
        run(source.ctypes, out.ctypes, 1, False)
        return out[127]

    found = report(faulty.update_by_every_thread())
    assert (len(found.stock_races), found.findings) == (1, findings.Findings())
    assert (last_element(stock, "stock"), last_element(ours, "ours")) == (128, 1)


@newest_only
@pytest.mark.parametrize("statics", [(), (3,), (3, 5), (300, 5, 1000)])
@pytest.mark.parametrize("scope", ["shared.dyn", "shared"])
def test_static_bytes_are_those_of_ptxas(statics, scope, tmp_path):
    def tiles():
        return [T.alloc_shared(each, "float32", scope="shared") for each in statics]

    @T.macro
    def put(tile, value):
        tile[0] = value

    def put_all(tiles, value):
        for each in tiles:
            put(each, value)

    @T.prim_func
    def kernel(data: faulty.ROW):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            tile, others = T.alloc_shared(128, "float32", scope=scope), tiles()
            ready = T.alloc_barrier(128)
            tile[t] = data[t]
            put_all(others, data[0])
            T.barrier_arrive(ready)
            T.barrier_wait(ready, 0)
            data[t] = sum([each[t % 2] for each in others], tile[127 - t])

    (source := tmp_path / "kernel.cu").write_text(stock(kernel, "sm_90a").source)
    folders = tilelang.env.TILELANG_TEMPLATE_PATH, tilelang.env.CUTLASS_INCLUDE_DIR
    command = [
        f"{tilelang.env.CUDA_HOME}/bin/nvcc",
        "-std=c++20",
        "-arch=sm_90a",
        "-cubin",
        "-Xptxas=-v",
    ]
    command += [*[f"-I{each}" for each in folders], source]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    expected = int(re.search(r"(\d+) bytes smem", said)[1])
    found = report(kernel, "sm_90a").kernels[0].static_bytes
    assert 0 <= found - expected < 16 * max(1, len(statics))  # ptxas may put any one last.
