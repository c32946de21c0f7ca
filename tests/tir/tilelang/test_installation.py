import sys

import pytest
import tilelang

from samebytes.check import Command
from samebytes.tir.tilelang import enable
from tests.support import tools
from tests.support.first_pass import first_pass_of
from tests.tir.support import releases
from tests.tir.tilelang.support import faults, hazards
from tests.tir.tilelang.support.lowering import newest_only

TARGET = tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
PRINT_SAME_NAMES = """from tests.tir.support import releases
from tests.tir.tilelang.support import faults, lowering
print(lowering.{}(faults.same_names()).source)"""


def python(script):
    return [sys.executable, "-c", script]


def test_enable_lasts_for_a_with_and_only_on_the_tested_version(monkeypatch):
    usual = tilelang.transform.MergeSharedMemoryAllocations
    with enable():
        assert tilelang.transform.MergeSharedMemoryAllocations is not usual
    monkeypatch.setattr(tilelang, "__version__", "0.1.17")
    with pytest.warns(UserWarning, match="changes nothing"):
        enable()
    assert tilelang.transform.MergeSharedMemoryAllocations is usual


def test_another_version_warns_and_a_report_says_why_it_cannot_work(tmp_path):
    warnings, refusal = releases.on_another(tmp_path, "tilelang", "tilelang", "0.1.7", "report(0)")
    reason = "samebytes needs TileLang 0.1.8 to 0.1.16, not 0.1.7"
    assert warnings == [f"{reason}, so it changes nothing"] * 2
    assert refusal == f"report cannot work here: {reason}"


def test_no_cache_gives_a_kernel_with_the_other_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(tilelang.env, "TILELANG_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # The tuner writes a log there.

    @tilelang.jit(target=TARGET)
    def jitted():
        return faults.phases_in_a_loop()

    @tilelang.autotune(configs=[{"choice": 1}])
    @tilelang.jit(target=TARGET)
    def tuned(choice=1):
        return faults.phases_in_a_loop()

    def barriers():
        kernels = [jitted(), tuned(choice=1)]
        kernels.append(tilelang.compile(faults.phases_in_a_loop(), target=TARGET))
        return [each.get_kernel_source().count("__syncthreads") for each in kernels]

    assert barriers() == [2, 2, 2]
    with enable():
        assert barriers() == [4, 4, 4]
    assert barriers() == [2, 2, 2]


@newest_only
def test_nvcc_compiles_a_merged_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(tilelang.env, "TILELANG_CACHE_DIR", str(tmp_path))
    hopper = {"kind": "cuda", "arch": "sm_90a"}
    with enable():
        kernel = tilelang.compile(hazards.product_in_flight(True), target=hopper)
    assert kernel.get_kernel_source().count("buf_dyn_shmem + 0") == 2


def test_buffers_of_one_name_get_one_layout_in_every_process():
    command = python(PRINT_SAME_NAMES.format("ours"))
    assert len({tools.output_of(*command, cwd=tools.ROOT) for _ in range(4)}) == 1


@newest_only
def test_check_names_tilelangs_own_pass():
    command = Command(python(PRINT_SAME_NAMES.format("stock")), cwd=tools.ROOT)
    assert first_pass_of(command) == "tl.MergeSharedMemoryAllocations"


@pytest.mark.parametrize("first", ["tilelang", "samebytes.tir.tilelang"])
def test_the_command_enables_it_and_not_the_pass_for_the_tvm_within(first):
    code = f"import {first}, tilelang; print(tilelang.transform.ThreadSync.__module__)"
    result = tools.run(sys.executable, "-m", "samebytes", "enable", sys.executable, "-c", code)
    assert result.stdout.splitlines()[-1].startswith("samebytes.")
    assert "TVM" not in result.stderr
