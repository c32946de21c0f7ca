import gc
import re
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import pytest
import triton
from triton.compiler import ASTSource

import samebytes
from tests.plugins.triton import edits, kernels
from tests.plugins.triton.kernels import MATMUL, MOMENTS, PRODUCTS, SIGNATURE, compiled
from tests.support import tools
from tests.support.forms import in_both_forms

SWAPPED = PRODUCTS.replace("x + y", "y + x")


def counts(journal):
    return journal.report().hits, journal.report().misses


@in_both_forms
@pytest.mark.parametrize("source", [PRODUCTS, MOMENTS, MATMUL], ids=range(3))
def test_harmless_edits_hit_and_a_fresh_compile_gives_the_same(
    source, any_order, tmp_path, journal
):
    edited = islice(edits.harmless(source, "kernel", 0), 18)
    sources = list({text: 0 for kind, text in edited if any_order or kind in edits.COSMETIC})
    with samebytes.triton.enable(any_order=any_order):
        first = compiled(source, tmp_path).kernel
        assert [compiled(each, tmp_path).kernel for each in sources] == [first] * len(sources)
        assert counts(journal) == (len(sources), 1)
        assert journal.report().seconds_saved > 0
        with triton.knobs.compilation.scope():
            triton.knobs.compilation.always_compile = True
            assert [compiled(each, tmp_path).kernel for each in sources[-4:]] == [first] * 4


def test_a_change_of_meaning_misses_and_is_explained(tmp_path, journal):
    with samebytes.triton.enable():
        before = compiled(PRODUCTS, tmp_path)
        assert "first program" in journal.why("kernel")
        assert compiled(PRODUCTS.replace("x + y", "x - y"), tmp_path).kernel != before.kernel
        assert re.search(r'\n\+.*"arith.subf".*= x.*at .*source\d+.py:9\n', journal.why())
        compiled(PRODUCTS.replace("x + y", "x - y"), tmp_path, num_warps=2)
        assert journal.why() == "num_warps was 4, and is 2\n"
    assert counts(journal) == (0, 3)


def test_the_target_and_the_environment_count(tmp_path, journal, monkeypatch):
    with samebytes.triton.enable():
        compiled(PRODUCTS, tmp_path)
        assert "sm_80" in compiled(SWAPPED, tmp_path, kernels.GPUTarget("cuda", 80, 32)).asm["ptx"]
        monkeypatch.setenv("DISABLE_LLVM_OPT", "1")
        compiled(SWAPPED, tmp_path)
    assert counts(journal) == (0, 3)


@pytest.mark.parametrize("target", [kernels.HOPPER, kernels.RADEON])
def test_a_hit_has_all_that_stock_has(target, tmp_path, journal):
    stock = compiled(MATMUL, tmp_path, target)
    with samebytes.triton.enable():
        miss, hit = [compiled(each + MATMUL, tmp_path, target) for each in ("", "\n")]
    assert counts(journal) == (1, 1)
    assert hit.asm | {"source": ""} == miss.asm | {"source": ""}
    assert list(hit.asm) == list(stock.asm)
    assert hit.metadata._replace(hash="") == miss.metadata._replace(hash="")
    assert (
        stock.metadata._replace(hash=hit.hash)._asdict().items() <= hit.metadata._asdict().items()
    )
    assert compiled(MATMUL, tmp_path, target).hash == stock.hash


def test_lines_are_current_or_absent(tmp_path):
    def lines(kernel):
        return {int(each) for each in re.findall(r"\.loc\s+1 (\d+)", kernel.asm["ptx"])}

    moved = "\n" * 100 + PRODUCTS
    with samebytes.triton.enable():
        assert not any(".py" in compiled(each, tmp_path).asm["ptx"] for each in (PRODUCTS, moved))
    with samebytes.triton.enable(line_info=True):
        first, second = compiled(PRODUCTS, tmp_path), compiled(moved, tmp_path)
    assert 9 in lines(first)
    assert lines(second) - {0} == {each + 100 for each in lines(first) - {0}}
    assert kernels.machine_code(first) == kernels.machine_code(second)


def test_lines_that_have_not_moved_are_no_reason_for_a_miss_after_a_hit(tmp_path, journal):
    path = tmp_path / "kernel.py"
    with samebytes.triton.enable(line_info=True):
        for comment, warps in ("", 4), ("  # Add them.", 4), ("", 8):
            path.write_text(PRODUCTS.rstrip() + comment + "\n")
            source = ASTSource(runpy.run_path(str(path))["kernel"], SIGNATURE, {"BLOCK": 32})
            triton.compile(source, kernels.HOPPER, {"num_warps": warps})
    assert counts(journal) == (1, 2)
    assert journal.why() == "num_warps was 4, and is 8\n"


def test_a_renamed_argument_is_no_reason_for_a_miss(tmp_path, journal):
    edited = re.sub(r"\bc\b", "out", PRODUCTS).replace("x + y", "x - y")
    signature = {key.replace("c", "out"): kind for key, kind in SIGNATURE.items()}
    with samebytes.triton.enable():
        compiled(PRODUCTS, tmp_path)
        source = ASTSource(kernels.loaded(edited, tmp_path), signature, {"BLOCK": 32})
        triton.compile(source, kernels.HOPPER)
    assert journal.why().startswith("--- kernel before")


def test_an_assertion_keeps_its_line(tmp_path):
    source = PRODUCTS + '    tl.device_assert(n > 0, "empty")\n'
    with samebytes.triton.enable():
        compiled(source, tmp_path, debug=True)
        assert "i32 110," in compiled("\n" * 100 + source, tmp_path, debug=True).asm["llir"]


def test_configurations_that_come_to_one_ttgir_share_the_rest(tmp_path, journal):
    with samebytes.triton.enable():
        two, three = [compiled(PRODUCTS, tmp_path, num_stages=each) for each in (2, 3)]
    assert (two.kernel, two.metadata.num_stages, three.metadata.num_stages) == (three.kernel, 2, 3)
    assert journal.report().seconds_saved > 0


def test_tuning_times_each_code_once_and_survives_a_respelling(tmp_path, monkeypatch):
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: kernels.HOPPER,
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    configs = [triton.Config({"BLOCK": b}, num_stages=s) for b in (32, 64) for s in (2, 3, 4)]
    timed = []

    def best(source):
        def time(*_, **__):
            timed.append(source)
            return [1 / len(timed)] * 3

        tune = triton.autotune(configs, ["n"], do_bench=time, cache_results=True)
        tuner = tune(kernels.loaded(source, tmp_path))
        tuner.run(*[triton.MockTensor(triton.language.float32)] * 3, 100, grid=(1,), warmup=True)
        return tuner.best_config.kwargs["BLOCK"]

    with samebytes.triton.enable():
        assert [best(each) for each in (PRODUCTS, SWAPPED)] == [64, 64]
        assert timed == [PRODUCTS] * 2
        best(PRODUCTS.replace("x + y", "x - y"))
        assert len(timed) == 4


def test_an_earlier_hook_still_runs_and_counts_in_the_key(tmp_path, monkeypatch, journal):
    def hook(_=None, stages=None, *__):
        if stages is None:
            return comment, comment
        make = stages["ptx"]
        stages["ptx"] = lambda *arguments: make(*arguments) + comment
        return None

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
    with samebytes.triton.enable():
        for comment in ("// one", "// two"):
            assert compiled(PRODUCTS, tmp_path).asm["ptx"].endswith(comment)
            assert compiled(SWAPPED, tmp_path).asm["ptx"].endswith(comment)
    assert counts(journal) == (2, 2)
    assert triton.knobs.runtime.add_stages_inspection_hook is hook


def test_a_later_hook_gets_modules(tmp_path, monkeypatch):
    def hook(*arguments):
        key = ours(*arguments)
        if arguments:
            make = arguments[1]["llir"]
            arguments[1]["llir"] = lambda module, data: module.verify() and make(module, data)
        return key

    with samebytes.triton.enable(), monkeypatch.context() as patch:
        ours = triton.knobs.runtime.add_stages_inspection_hook
        patch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
        assert compiled(PRODUCTS, tmp_path).kernel == compiled(SWAPPED, tmp_path).kernel


def test_threads_compile_side_by_side(tmp_path, journal, request):
    gc.disable()  # In Python 3.11, a finalizer that lets another thread run breaks `ast.parse`.
    request.addfinalizer(gc.enable)
    sources = ["\n" * n + source for n in range(4) for source in (PRODUCTS, MOMENTS)]
    with samebytes.triton.enable(), ThreadPoolExecutor(4) as threads:
        binaries = list(threads.map(lambda each: compiled(each, tmp_path).kernel, sources))
    assert binaries == binaries[:2] * 4
    assert sum(counts(journal)) == 8


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-99], bytes.swapcase])
@pytest.mark.parametrize("files", ["*.samebytes", "*.llir"])
def test_a_damaged_entry_is_a_miss(damage, files, tmp_path, journal):
    with samebytes.triton.enable():
        first = compiled(PRODUCTS, tmp_path)
        for path in tmp_path.glob(f"cache/*/{files}"):
            path.write_bytes(damage(path.read_bytes()))
        assert compiled(SWAPPED, tmp_path).kernel == first.kernel
        compiled("\n" + PRODUCTS, tmp_path)
    assert counts(journal) == (1, 2)


def test_another_process_hits(tmp_path):
    script = """if True:
        import sys, samebytes
        from tests.plugins.triton.kernels import compiled
        samebytes.triton.enable(verbose=True)
        compiled(sys.argv[1], sys.argv[2])"""
    said = [
        tools.run(sys.executable, "-c", script, each, tmp_path, cwd=tools.ROOT).stderr
        for each in (PRODUCTS, SWAPPED)
    ]
    assert "miss kernel (0 hits, 1 misses" in said[0]
    assert "hit kernel (1 hits, 0 misses" in said[1]


def test_a_failure_of_ours_warns_once_and_compiles_as_stock(tmp_path, monkeypatch, journal):
    stock = kernels.machine_code(compiled(PRODUCTS, tmp_path))
    monkeypatch.setattr(samebytes.Program, "run", lambda *_: 1 / 0)
    with samebytes.triton.enable(), pytest.warns(UserWarning, match="ZeroDivision") as caught:
        first, _ = compiled(PRODUCTS, tmp_path), compiled(SWAPPED, tmp_path)
    assert sum("samebytes" in str(each.message) for each in caught) == 1
    assert kernels.machine_code(first) == stock
    assert journal.report().failures == 2


def test_tritons_own_error_stays_its_own(tmp_path):
    with samebytes.triton.enable(), pytest.raises(triton.runtime.errors.PTXASError):
        compiled(PRODUCTS, tmp_path, ptx_options="--no-such-option")


def test_an_untested_version_is_left_alone(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.10.0")
    with pytest.warns(UserWarning, match="3.8 or 3.9, not 3.10.0") as caught:
        samebytes.triton.enable()
        samebytes.triton.enable()
    assert len(caught) == 1
    assert triton.knobs.runtime.add_stages_inspection_hook is None
