"""Turning the plug-in on makes no kernel wrong or worse, and changes nothing else."""

import errno
import gc
import os
import re
import threading
import weakref
import zlib
from contextlib import suppress
from types import SimpleNamespace

import pytest
import triton
from triton.runtime.cache import FileCacheManager
from triton.runtime.jit import JITFunction

import samebytes
from samebytes.triton import compilation
from samebytes.triton.muting import muted_if_failing
from tests.plugins.triton import kernels
from tests.plugins.triton.kernels import HEAD, HOPPER, PRODUCTS, RADEON, compiled
from tests.plugins.triton.test_compilation import SWAPPED, counts
from tests.support.forms import in_both_forms

KERNEL = HEAD + "def kernel(a, b, c, n, BLOCK: tl.constexpr):\n"

ASSUMPTIONS = {
    "a later copy": """
    if tl.program_id(0) == 1:
        tl.assume(n > 0)
        tl.store(b, n)
    tl.store(a.to(tl.pointer_type(tl.int32)), tl.where(n > 0, 111, 222))
""",
    "an earlier mirror": """
    m = tl.num_programs(0)
    tl.store(a.to(tl.pointer_type(tl.int32)), tl.where(m - m * n < n, 111, 222))
    if tl.program_id(0) == 1:
        tl.assume(n > m - m * n)
        tl.store(b, n)
""",
    "after a return": """
    tl.store(a.to(tl.pointer_type(tl.int32)), tl.where(0 < n, 111, 222))
    if tl.program_id(0) != 1:
        return
    tl.assume(n >= 1)
    tl.store(b, tl.where(n > 0, 1, 2))
""",
}


@in_both_forms
@pytest.mark.parametrize("name", ASSUMPTIONS)
def test_an_assumption_holds_only_under_its_guard(name, any_order, tmp_path):
    def facts():
        kernel = compiled(KERNEL + ASSUMPTIONS[name], tmp_path, RADEON)
        may_store_222 = bool(re.search(r"\b(222|0xde)\b", kernel.asm["amdgcn"]))
        return may_store_222, kernel.asm["ttgir"].count("arith.cmpi")

    stock = facts()
    with samebytes.triton.enable(any_order=any_order):
        assert facts() == stock
    assert stock[0]


@in_both_forms
@pytest.mark.parametrize("options", [", cache_modifier='.cv'", ", cache_modifier='.cg'", ""])
def test_a_loop_that_waits_for_a_flag_keeps_its_load(options, any_order, tmp_path):
    body = f"""
    seen = tl.load(a{options})
    while seen == 0:
        seen = tl.load(a{options})
    tl.store(b, seen)
"""
    with samebytes.triton.enable(any_order=any_order):
        assert compiled(KERNEL + body, tmp_path).asm["ptx"].count("ld.global") == 2


@in_both_forms
@pytest.mark.parametrize("target", [HOPPER, RADEON])
def test_a_call_that_is_not_inlined_compiles(target, any_order, tmp_path, journal):
    source = KERNEL + "    bump(a, 1)\n    bump(b, n)\n\n@triton.jit(noinline=True)\n"
    source += "def bump(p, by):\n    tl.store(p, tl.load(p) + by)\n"
    with samebytes.triton.enable(any_order=any_order):
        assert "tt.call" in compiled(source, tmp_path, target).asm["ttgir"]
    assert counts(journal) == (0, 1)


@in_both_forms
def test_a_loop_that_waits_through_a_call_keeps_calling(any_order, tmp_path):
    body = """
    seen = peek(a)
    while seen == 0:
        seen = peek(a)
    tl.store(b, seen)

@triton.jit(noinline=True)
def peek(p):
    return tl.load(p)
"""
    with samebytes.triton.enable(any_order=any_order):
        assert compiled(KERNEL + body, tmp_path).asm["ttgir"].count("tt.call") == 2


@in_both_forms
def test_copies_of_a_function_that_is_not_inlined_stay_two(any_order, tmp_path):
    helper = "\n@triton.jit(noinline=True)\ndef {}(p):\n    tl.store(p, tl.load(p) * 2)\n".format
    source = KERNEL + "    aligned(a)\n    other(b + n)\n" + helper("aligned") + helper("other")
    with samebytes.triton.enable(any_order=any_order):
        assert compiled(source, tmp_path).asm["ttgir"].count("tt.func private") == 2


def test_a_load_stays_ahead_of_the_product_that_hides_it(tmp_path):
    body = """
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query, total = tl.load(a + tile), tl.zeros((64, 64), tl.float32)
    for i in range(n):
        key = tl.load(a + i * 4096 + tile)
        value = tl.load(b + i * 4096 + tile)
        total = tl.dot(tl.exp(tl.dot(query, key)), value, total)
    tl.store(c + tile, total)
"""
    with samebytes.triton.enable():
        loop = compiled(KERNEL + body, tmp_path, num_stages=1).asm["ttgir"].partition("scf.for")[2]
    assert re.findall(r"(load|group_dot) ", loop)[:3] == ["load", "load", "group_dot"]


@pytest.mark.parametrize("architecture", [90, 100])
def test_two_loads_by_descriptors_share_a_barrier(architecture, tmp_path):
    body = """
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, n, 64):
        left = a.load([0, k])
        right = b.load([0, k])
        total = tl.dot(left, right.T, total)
    c.store([0, 0], total.to(tl.float16))
"""
    tiles = dict.fromkeys("ab", "tensordesc<fp16[128,64]>") | {"c": "tensordesc<fp16[128,128]>"}

    def waits():
        function = kernels.loaded(KERNEL + body, tmp_path)
        source = kernels.ASTSource(function, kernels.SIGNATURE | tiles, {"BLOCK": 1})
        target = kernels.GPUTarget("cuda", architecture, 32)
        return triton.compile(source, target).asm["ttgir"].count("ttng.wait_barrier")

    stock = waits()
    with samebytes.triton.enable():
        assert waits() == stock > 0


def test_a_moved_load_is_a_miss_that_is_explained(tmp_path, journal):
    lines = ["    x = tl.load(a)\n", "    y = tl.load(b)\n"]
    sources = [f"{KERNEL}{p}{q}    tl.store(c, x - y)\n" for p, q in (lines, lines[::-1])]
    for any_order, expected in (False, (0, 2)), (True, (1, 3)):
        with samebytes.triton.enable(any_order=any_order):
            for each in sources:
                compiled(each, tmp_path)
        assert counts(journal) == expected
        assert "differ only in the order" in journal.why()
        assert "With the option `any_order`" in journal.why()


def test_a_failed_write_does_not_change_the_binary(tmp_path):
    class Busy(FileCacheManager):
        def put(self, data, name, *others, **options):
            if name.endswith(".samebytes"):
                raise OSError(errno.EBUSY, "busy")
            return super().put(data, name, *others, **options)

    with samebytes.triton.enable():
        with triton.knobs.cache.scope():
            triton.knobs.cache.manager_class = Busy
            first = compiled(SWAPPED, tmp_path)
        assert first.kernel == compiled(PRODUCTS, tmp_path).kernel


def test_a_failure_of_ours_prints_nothing_of_mlirs(tmp_path, monkeypatch, capfd):
    def broken(module, locations):
        return write(module, locations).replace("arith.addf", "arith.addi")

    write = compilation.generic_text
    monkeypatch.setattr(compilation, "generic_text", broken)
    with samebytes.triton.enable(), pytest.warns(UserWarning, match="samebytes failed"):
        compiled(PRODUCTS, tmp_path)
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_failure_drops_nothing_that_another_thread_prints(capfd):
    def log():
        inside.wait()
        os.write(2, b"beat")

    inside = threading.Event()
    (logger := threading.Thread(target=log, daemon=True)).start()
    with suppress(LookupError), muted_if_failing():
        inside.set()
        logger.join()
        raise LookupError
    assert capfd.readouterr().err == "beat"


def test_what_triton_is_asked_to_print_still_comes(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MLIR_ENABLE_DUMP", "1")
    monkeypatch.setenv("TRITON_DUMP_PTXAS_LOG", "1")
    with samebytes.triton.enable():
        compiled(PRODUCTS, tmp_path)
    printed = capfd.readouterr()
    assert "registers" in printed.out
    assert "ttg.num-warps" in printed.err


def test_only_binaries_are_stored_where_triton_is_told_so(tmp_path, monkeypatch, journal):
    with samebytes.triton.enable():
        with monkeypatch.context() as patch:
            patch.setenv("TRITON_STORE_BINARY_ONLY", "1")
            assert compiled(PRODUCTS, tmp_path).kernel == compiled(SWAPPED, tmp_path).kernel
        kept = list(tmp_path.glob("cache/*/*.samebytes"))
        assert not any(b"tt.func" in zlib.decompress(each.read_bytes()) for each in kept)
        assert kept and counts(journal) == (1, 1)
        assert ".entry" in compiled("\n" + PRODUCTS, tmp_path).asm["ptx"]


class Tensor:
    dtype = "float32"

    def data_ptr(self):
        return 0


@pytest.fixture
def tuned(tmp_path, monkeypatch):
    """Launches are only noted. Their time grows with `n`, and falls with the block."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: HOPPER,
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    times, run = [], JITFunction.run

    def note(function, *arguments, warmup=False, **options):
        times.append(arguments[3] / options["BLOCK"])
        return run(function, *arguments, warmup=True, **options)

    def time(call, quantiles):
        call()
        return times[-1:] * 3

    def tuner(blocks):
        configs = [triton.Config({"BLOCK": each}) for each in blocks]
        tune = triton.autotune(configs, [], do_bench=time, cache_results=True)
        return tune(kernels.loaded(PRODUCTS, tmp_path))

    monkeypatch.setattr(JITFunction, "run", note)
    return tuner


def test_the_autotuner_frees_its_arguments(tuned):
    with samebytes.triton.enable():
        tuner, tensor = tuned([32, 64]), Tensor()
        tuner[(1,)](tensor, tensor, tensor, 48)
        alive = weakref.ref(tensor)
        del tensor
        gc.collect()
        assert alive() is None


def test_timings_of_different_launches_are_never_compared(tuned):
    with samebytes.triton.enable():
        tuned([32, 64])[(1,)](*[Tensor()] * 3, 48)
        (tuner := tuned([32, 64, 1024]))[(1,)](*[Tensor()] * 3, 48_000)
    assert [each[0] for each in tuner.configs_timings.values()] == [1500, 750, 46.875]
