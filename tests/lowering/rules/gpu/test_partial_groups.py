"""Every collective, where a workgroup ends within a group or some threads stay away."""

import numpy as np
import pytest

import samebytes
from samebytes import InputError, Reader
from samebytes.running import compile_for, run_compiled
from tests.lowering.rules.gpu.test_subgroups import DTYPES, KINDS, NATIVE, ROTATING, shuffle
from tests.support import lowering, shaders
from tests.support.lowering import kernel

ALL_KINDS = {
    **KINDS,
    "f16": {"mul": np.prod, "maxnumf": np.fmax.reduce, "minimumf": np.min},
    "f32": KINDS["f32"] | {"minnumf": np.fmin.reduce, "maxnumf": np.fmax.reduce},
}


def text_of(type, body, threads, parts=False, around="", attributes=""):
    """`body` makes %r of %v. If it `parts`, only the threads that are `%on` come to it."""
    memref = f"memref<?x{type}>"
    body = f"{body} memref.store %r, %m[%t] : {memref}"
    if parts:
        body = f"%p = memref.load %on[%t] : memref<?xi1>  scf.if %p {{ {body} }}"
    body = f"%t = gpu.thread_id x  %v = memref.load %m[%t] : {memref} {body}"
    return kernel(f"%m: {memref}, %on: memref<?xi1>", body, around, threads, attributes)


def traded(type, body, values, present=None, around="", **options):
    text = text_of(type, body, len(values), present is not None, around)
    on = np.ones(len(values), bool) if present is None else present
    return lowering.run(text, values, on, **{"features": lowering.ALL_TYPES} | options)[0]


def check_reductions(type, cluster, groups, present=None, **options):
    """`groups` has a number for each thread."""
    on = np.ones(len(groups), bool) if present is None else present
    for kind, reduce in ALL_KINDS[type].items():
        values = np.random.default_rng(2).choice([-2, -1, 1, 2], len(groups)).astype(DTYPES[type])
        if type == "i1":
            values[::5] = False
        if kind.endswith("f"):
            values[groups == groups[1]], values[-2] = np.nan, np.nan
        expected = values.copy()
        for thread in np.flatnonzero(on):
            members = values[on & (groups == groups[thread])][None]
            expected[thread] = reduce(members, axis=1).astype(values.dtype)[0]
        body = f"%r = gpu.subgroup_reduce {kind} %v {cluster} : ({type}) -> {type}"
        np.testing.assert_array_equal(
            traded(type, body, values, present, **options), expected, kind
        )


def clusters(threads, size, stride):
    lanes = np.arange(threads)
    return f"cluster(size = {size}, stride = {stride})", lanes - lanes // stride % size * stride


@pytest.mark.parametrize("type", ALL_KINDS)
@pytest.mark.parametrize(
    ("threads", "size", "stride", "options"),
    [(11, 8, 1, NATIVE), (13, 4, 2, NATIVE), (27, 16, 1, {}), (43, 8, 4, {})],
)
def test_a_last_cluster_that_is_partial(type, threads, size, stride, options):
    check_reductions(type, *clusters(threads, size, stride), **options)


SOME = np.random.default_rng(3).random(29) < 0.6


@pytest.mark.parametrize("type", ALL_KINDS)
@pytest.mark.parametrize(("size", "stride"), [(4, 1), (4, 2), (2, 4)])
def test_a_cluster_leaves_out_the_threads_that_stay_away(type, size, stride):
    check_reductions(type, *clusters(24, size, stride), SOME[:24])


@pytest.mark.parametrize("type", ALL_KINDS)
def test_so_does_a_whole_subgroup(type):
    check_reductions(type, "", np.arange(29) // 8, SOME)


@pytest.mark.parametrize(
    ("body", "source"),
    [
        (shuffle("xor", 1, 4), lambda lane: lane ^ 1),
        (shuffle("up", 1, 4), lambda lane: lane - 1),
        (shuffle("down", 2, 4), lambda lane: lane + 2),
        (shuffle("idx", 1, 4), lambda lane: lane * 0 + 1),
        ("%r, %ok = gpu.rotate %v, 1, 4 : i32", lambda lane: (lane + 1) % 4),
    ],
    ids=["xor", "up", "down", "idx", "rotate"],
)
@pytest.mark.parametrize("options", [NATIVE, ROTATING, {}], ids=["native", "rotating", "emulated"])
def test_a_thread_gets_the_value_of_any_source_that_is_there(body, source, options):
    threads = np.arange(23, dtype="i4")
    lanes = source(threads % 4)
    sources = threads - threads % 4 + lanes
    for present in None, threads % 8 < 4:
        on = threads >= 0 if present is None else present
        is_there = on & (lanes >= 0) & (lanes < 4) & np.isin(sources, threads[on])
        found = traded("i32", body, threads, present, **options)
        assert found[is_there].tolist() == sources[is_there].tolist()


SUM = "%r = gpu.all_reduce add %v {} : (i32) -> i32"
HELPER = f"""func.func @f(%v: i32) -> i32 attributes {{no_inline}} {{
    {SUM}  return %r : i32 }}"""
CALL = "%r = func.call @f(%v) : (i32) -> i32"


@pytest.mark.parametrize("options", [NATIVE, {}], ids=["native", "emulated"])
@pytest.mark.parametrize("body", [SUM, CALL], ids=["own", "called"])
def test_a_workgroup_is_reduced_only_if_all_of_it_comes(body, options):
    ones = np.ones(29, "i4")
    assert traded("i32", body, ones, around=HELPER, **options).tolist() == [29] * 29
    with pytest.raises(InputError, match="threads may part before it"):
        traded("i32", body, ones, SOME, HELPER, **options)


def test_a_kernel_may_promise_that():
    ones = np.ones(29, "i4")
    assert traded("i32", SUM.replace("{}", "uniform {}"), ones, ones > 0).tolist() == [29] * 29


def test_an_assertion_parts_no_threads():
    body = f'%p = memref.load %on[%t] : memref<?xi1>  cf.assert %p, "no"  {SUM}'
    assert traded("i32", body, np.ones(5, "i4")).tolist() == [5] * 5


@pytest.mark.parametrize("shape", [(5, 3, 1), (4, 4, 1), (2, 3, 4), (12, 2, 1)])
@pytest.mark.parametrize("op", ["all_reduce add %v {}", "subgroup_reduce add %v cluster(size = 8)"])
def test_the_threads_of_a_workgroup_with_rows_count_in_one_line(shape, op):
    body = f"""%x = gpu.thread_id x  %y = gpu.thread_id y  %z = gpu.thread_id z
        %v = memref.load %m[%z, %y, %x] : memref<?x?x?xi32>  %r = gpu.{op} : (i32) -> i32
        memref.store %r, %m[%z, %y, %x] : memref<?x?x?xi32>"""
    text = kernel("%m: memref<?x?x?xi32>", body).replace("1, 1, 1", str(shape)[1:-1])
    values = np.arange(np.prod(shape), dtype="i4")
    groups = values // (8 if "cluster" in op else 99)
    (found,) = samebytes.run(text, values.reshape(shape[::-1]), grid=1, device=shaders.lavapipe())
    assert found.ravel().tolist() == np.bincount(groups, values)[groups].tolist()


class Narrowing(shaders.ValidatedDevice):
    """As Intel's driver does, it says 32 and runs 8 lanes. Lavapipe has no others to ask for."""

    def __init__(self, most=8, subgroups=32):
        super().__init__()
        self.limits |= {
            "subgroupSize": 32,
            "maxSubgroupSize": most,
            "maxComputeWorkgroupSubgroups": subgroups,
        }


def test_run_counts_only_on_the_least_subgroups_of_a_device():
    text, values = text_of("i32", shuffle("xor", 16, 32), 32), np.arange(32, dtype="i4")
    with Narrowing(32) as device:
        found, _ = samebytes.run(text, values, values >= 0, grid=1, device=device)
    assert found.tolist() == (values ^ 16).tolist()


def test_it_asks_for_larger_ones_or_refuses():
    text, values = text_of("i32", shuffle("xor", 16, 32), 32, True), np.arange(32, dtype="i4")
    with Narrowing(32) as device, pytest.raises(AssertionError, match=r"\(32\) is greater"):
        samebytes.run(text, values, values >= 0, grid=1, device=device)  # The layers saw it ask.
    with Narrowing(32, 0) as device, pytest.raises(InputError, match="needs 32 threads in a sub"):
        samebytes.run(text, values, values >= 0, grid=1, device=device)


def test_a_size_is_asked_for_only_within_the_limit_on_subgroups():
    stated = "spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 8>"
    body = "%r = gpu.subgroup_reduce add %v : (i32) -> i32"
    program, ones = Reader().read(text_of("i32", body, 512, attributes=stated)), np.ones(512, "i4")
    compiled = compile_for(shaders.lavapipe(), program)
    assert run_compiled(shaders.lavapipe(), compiled, [ones, ones > 0], 1)[0].tolist() == [8] * 512
    with Narrowing(32) as device, pytest.raises(InputError, match="at most 32 of a size"):
        run_compiled(device, compiled, [ones, ones > 0], 1)
