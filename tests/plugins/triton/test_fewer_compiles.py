"""Kernels that differ only in their names, or in what is known of an argument."""

import pytest
import triton
from triton.compiler import ASTSource
from triton.runtime.cache import RemoteCacheBackend, RemoteCacheManager

import samebytes
from tests.plugins.triton import kernels
from tests.plugins.triton.kernels import (
    HEAD,
    HOPPER,
    MATMUL,
    PRODUCTS,
    RADEON,
    compiled,
    machine_code,
)

SIGNATURE = {"a": "*fp16", "b": "*i32", "n": "i32", "m": "i32", "BLOCK": "constexpr"}
KERNEL = HEAD + "def kernel(a, b, n, m, BLOCK: tl.constexpr):\n    at = tl.arange(0, BLOCK)\n    "

on_both_targets = pytest.mark.parametrize("target", [HOPPER, RADEON], ids=["NVIDIA", "AMD"])


def counts(journal):
    return journal.report().hits, journal.report().misses


def flipped(body, folder, block=1024, target=HOPPER):
    """With `n` a multiple of 16, and then without."""
    function = kernels.loaded(f"{KERNEL}{body}\n", folder)
    return [
        triton.compile(ASTSource(function, SIGNATURE, {"BLOCK": block}, hints), target)
        for aligned in ([0, 1, 2, 3], [0, 1, 3])
        for hints in [{(each,): [["tt.divisibility", 16]] for each in aligned}]
    ]


@on_both_targets
@pytest.mark.parametrize(
    ("body", "block"),
    [
        ("if tl.program_id(0) < n: tl.store(a + at, 1)", 1024),
        ("for i in range(0, n, BLOCK): tl.store(a + i + at, 1)", 1024),
        ("tl.store(a + at, tl.load(b + n))", 1024),
        ("tl.store(a + at * n, 1, at < n)", 1024),
        ("tl.store(a + tl.load(b) + n + at, 1)", 1024),
        ("tl.store(a + at, at + n)", 1024),
        ("tl.store(a + n + at, 1, at < n)", 128),
        ("tl.store(a + tl.load(b + at * n)[:, None] * m + at[None, :], 1)", 64),
    ],
    ids="guard bound scalar strided unaligned value small gather".split(),
)
def test_a_hint_that_cannot_matter_is_a_hit_with_stocks_code(
    body, block, target, tmp_path, journal
):
    stock = flipped(body, tmp_path, block, target)
    with samebytes.triton.enable():
        first, second = flipped(body, tmp_path, block, target)
    assert counts(journal) == (1, 1)
    assert first.kernel == second.kernel
    assert machine_code(stock[0]) == machine_code(stock[1]) == machine_code(first)


@on_both_targets
@pytest.mark.parametrize(
    ("body", "block"),
    [
        ("tl.store(a + n + at, 1)", 1024),
        ("tl.store(a + at, 1, at < n)", 1024),
        ("tl.store(a + at % n, 1)", 1024),
        ("tl.store(a + at, tl.load(b + at // n))", 1024),
        ("for i in range(m):\n        tl.store(a + at, i)\n        a += n", 1024),
        ("for i in range(n, m, BLOCK): tl.store(a + i + at, 1)", 1024),
        ("tl.store(a + tl.load(b) * n + at, 1)", 1024),
        ("tl.store(a + tl.multiple_of(tl.load(b), 16) + n + at, 1)", 1024),
        ("tl.store(a + tl.where(m > 3, n, 32) + at, 1)", 1024),
        ("tl.store(a + at[:, None] * n + at[None, :], 1)", 64),
        ("p = tl.program_id(0); o = p + at; tl.store(a + at, tl.load(a + o), o - p < n)", 1024),
    ],
    ids="address mask remainder quotient carried counter scaled promised chosen rows gone".split(),
)
def test_a_hint_that_matters_is_kept(body, block, target, tmp_path, journal):
    stock = list(map(machine_code, flipped(body, tmp_path, block, target)))
    with samebytes.triton.enable():
        ours = list(map(machine_code, flipped(body, tmp_path, block, target)))
    assert counts(journal) == (0, 2)
    assert ours == stock and stock[0] != stock[1]
    assert journal.why().startswith("argument n was i32, a multiple of 16, and is i32\n")
    assert "do_not_specialize" not in journal.why()


def test_a_promise_about_a_scan_is_seen(tmp_path):
    sums = "tl.multiple_of(tl.cumsum(tl.load(b + at), 0), 16)"
    body = f"tl.store(a + n + tl.max_contiguous({sums}, 16), 1)"
    stock = list(map(machine_code, flipped(body, tmp_path)))
    with samebytes.triton.enable():
        assert list(map(machine_code, flipped(body, tmp_path))) == stock


def test_a_name_that_amds_assembly_must_quote_is_not_pasted_in(tmp_path, journal):
    with samebytes.triton.enable():
        compiled(PRODUCTS, tmp_path, RADEON)
        function = kernels.loaded(PRODUCTS.replace("def kernel", "def inf"), tmp_path, "inf")
        source = ASTSource(function, kernels.SIGNATURE, {"BLOCK": 32})
        assert triton.compile(source, RADEON).name == "inf"
    assert counts(journal) == (0, 2)


def test_what_is_not_proved_still_shares_its_later_stages_and_gets_advice(tmp_path, journal):
    with samebytes.triton.enable():
        first, second = flipped("tl.store(a + at[:, None] * n + at[None, :], 1)", tmp_path, 8)
    assert counts(journal) == (0, 2)
    assert first.kernel == second.kernel
    assert journal.report().seconds_saved > 0
    assert "do_not_specialize_on_alignment=['n']" in journal.why()


@on_both_targets
@pytest.mark.parametrize("name", ["triton_poi_fused_add_12", "add", "p"])
def test_a_renamed_kernel_hits_and_is_what_a_compile_under_that_name_gives(
    name, target, tmp_path, journal, monkeypatch
):
    def named(name):
        function = kernels.loaded(MATMUL.replace("def kernel", f"def {name}"), tmp_path, name)
        return triton.compile(ASTSource(function, kernels.SIGNATURE, {"BLOCK": 32}), target)

    with samebytes.triton.enable():
        renamed, back = named(name), named("kernel")
        assert counts(journal) == (1, 1)
        monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
        monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")  # All stages then see the name.
        assert [renamed.kernel, back.kernel] == [named(name).kernel, named("kernel").kernel]
    assert (renamed.name, back.name) == (name, "kernel")
    assert all("kernel" in str(each) and "any_name" not in str(each) for each in back.asm.values())


def test_a_kernel_whose_name_is_not_that_of_its_function_hits(tmp_path, journal):
    source = PRODUCTS.replace("@triton.jit", "@triton.jit(repr=lambda _: 'other')")
    with samebytes.triton.enable():
        assert [compiled(each + source, tmp_path).name for each in ("", "\n")] == ["other"] * 2
    assert counts(journal) == (1, 1)


def test_the_cache_holds_each_result_once(tmp_path, monkeypatch):
    def size(folder):
        monkeypatch.setenv("TRITON_CACHE_DIR", str(folder))
        for source in (PRODUCTS, MATMUL):
            compiled(source, tmp_path)
        return sum(each.stat().st_size for each in folder.glob("*/*")), len(list(folder.iterdir()))

    stock_bytes, stock_folders = size(tmp_path / "stock")
    with samebytes.triton.enable(line_info=True):
        our_bytes, our_folders = size(tmp_path / "ours")
    assert our_bytes < 1.1 * stock_bytes
    assert our_folders == stock_folders + 1


def test_a_remote_cache_serves_another_machine(tmp_path, monkeypatch, journal):
    class Remote(RemoteCacheBackend):
        def __init__(self, key):
            self.files = stored.setdefault(key, {})

        def get(self, names):
            return {name: self.files[name] for name in names if name in self.files}

        def put(self, name, data):
            self.files[name] = data

    stored = {}
    with samebytes.triton.enable(), triton.knobs.cache.scope():
        triton.knobs.cache.manager_class = RemoteCacheManager
        triton.knobs.cache.remote_manager_class = Remote
        first = compiled(PRODUCTS, tmp_path)
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "another"))
        assert compiled("\n" + PRODUCTS, tmp_path).kernel == first.kernel
    assert counts(journal) == (1, 1)
