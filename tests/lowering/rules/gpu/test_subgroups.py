"""Ops in which threads trade values, in each of their forms. Lavapipe has subgroups of 8."""

import numpy as np
import pytest

from samebytes import InputError
from samebytes.running import KernelError
from tests.support import lowering
from tests.support.lowering import kernel

DTYPES = {"f32": "f4", "i32": "i4", "i64": "i8", "f16": "f2", "i8": "i1", "i1": "?", "f64": "f8"}
NATIVE = {"subgroup_size": 8}
ROTATING = {"subgroup_size": 8, "features": [*lowering.ALL_TYPES, "subgroup-rotate"]}


def text_of(type, body, threads):
    """`body` makes %r of %v, and may make %ok."""
    memref = f"memref<?x{type}>"
    flag = "memref.store %ok, %flags[%t] : memref<?xi1>" * ("%ok" in body)
    body = f"""%t = gpu.global_id x  %v = memref.load %m[%t] : {memref} {body}
        memref.store %r, %m[%t] : {memref} {flag}"""
    return kernel(f"%m: {memref}, %flags: memref<?xi1>, %n: i32", body, size=threads)


def traded(type, body, values, threads=64, n=0, **options):
    options = {"features": lowering.ALL_TYPES} | options
    flags, grid = np.zeros(len(values), bool), len(values) // threads
    return lowering.run(text_of(type, body, threads), values, flags, n, grid=grid, **options)


def shuffle(mode, offset, width, type="i32"):
    return f"""%o = arith.constant {offset} : i32  %w = arith.constant {width} : i32
        %r, %ok = gpu.shuffle {mode} %v, %o, %w : {type}"""


@pytest.mark.parametrize("mode", ["xor", "up", "down", "idx"])
@pytest.mark.parametrize(
    ("width", "options"), [(8, NATIVE), (8, {}), (32, {}), (64, {}), (32, {"version": "vulkan1.0"})]
)
def test_a_shuffle(mode, width, options):
    values = np.arange(128, dtype="i4") * 3
    lanes = np.arange(128) % width
    for offset in (0, 3, width - 1):
        source = {"xor": lanes ^ offset, "up": lanes - offset, "down": lanes + offset}
        source = source.get(mode, lanes * 0 + offset)
        is_valid = (source >= 0) & (source < width)
        found, flags = traded("i32", shuffle(mode, offset, width), values, **options)
        assert flags.tolist() == is_valid.tolist()
        assert found[is_valid].tolist() == (values + 3 * (source - lanes))[is_valid].tolist()


@pytest.mark.parametrize("options", [NATIVE, {}], ids=["native", "emulated"])
@pytest.mark.parametrize(
    "type", ["f16", "i8", "i64", "f64", "i1", "vector<5xf32>", "vector<2xi32>"]
)
def test_any_type_can_be_shuffled(type, options):
    lanes, scalar = ((int(type[7]),), type[9:-1]) if "<" in type else ((), type)
    values = np.random.default_rng(0).integers(0, 3, (64, *lanes)).astype(DTYPES[scalar])
    found, _ = traded(type, shuffle("xor", 5, 8, type), values, **options)
    assert found.tolist() == values[np.arange(64) ^ 5].tolist()


def test_a_width_that_is_passed_and_no_power_of_two():
    body = "%o = arith.constant 4 : i32  %r, %ok = gpu.shuffle xor %v, %o, %n : i32"
    found, flags = traded("i32", body, np.arange(13, dtype="i4"), threads=13, n=13)
    assert np.where(flags, found, -1).tolist() == [4, 5, 6, 7, 0, 1, 2, 3, 12, -1, -1, -1, 8]


@pytest.mark.parametrize(("width", "options"), [(4, ROTATING), (4, NATIVE), (4, {}), (32, {})])
def test_a_rotation(width, options):
    values = np.arange(64, dtype="f4")
    found, flags = traded("f32", f"%r, %ok = gpu.rotate %v, 3, {width} : f32", values, **options)
    assert found.tolist() == np.roll(values.reshape(-1, width), -3, 1).ravel().tolist()
    assert flags.tolist() == (np.arange(64) % 8 < width).tolist()


def unsigned(function):
    return lambda values, axis: function(values.view("u4"), axis=axis).view("i4")


KINDS = {
    "i32": {
        "add": np.add.reduce,
        "mul": np.multiply.reduce,
        "and": np.bitwise_and.reduce,
        "or": np.bitwise_or.reduce,
        "xor": np.bitwise_xor.reduce,
        "minsi": np.min,
        "maxsi": np.max,
        "minui": unsigned(np.min),
        "maxui": unsigned(np.max),
    },
    "f32": {"add": np.sum, "minnumf": np.nanmin, "maxnumf": np.nanmax, "maximumf": np.max},
    "i1": {"and": np.all, "or": np.any},
}


def operands_for(type, kind, count):
    values = np.random.default_rng(1).integers(-9, 9, count).astype(DTYPES[type])
    if type == "i32":
        values[:3], values[3:] = (-(1 << 31) + 1, (1 << 31) - 1, -1), values[3:] | 1
    if kind.endswith("f"):
        values[1] = np.nan
    return values


@pytest.mark.parametrize("type", KINDS)
@pytest.mark.parametrize(
    ("size", "stride", "options"), [(4, 1, NATIVE), (2, 4, NATIVE), (4, 1, {}), (8, 4, {})]
)
def test_a_clustered_reduction(type, size, stride, options):
    for kind, reduce in KINDS[type].items():
        values, cluster = operands_for(type, kind, 64), f"cluster(size = {size}, stride = {stride})"
        body = f"%r = gpu.subgroup_reduce {kind} %v {cluster} : ({type}) -> {type}"
        totals = reduce(values.reshape(-1, size, stride), axis=1).astype(values.dtype)
        expected = np.repeat(totals[:, None], size, 1).ravel()
        np.testing.assert_array_equal(traded(type, body, values, **options)[0], expected, kind)


@pytest.mark.parametrize("type", KINDS)
@pytest.mark.parametrize("options", [NATIVE, {}], ids=["native", "emulated"])
@pytest.mark.parametrize("threads", [1, 13, 100])
def test_a_reduction_of_the_workgroup(type, threads, options):
    for kind, reduce in KINDS[type].items():
        values = operands_for(type, kind if threads > 1 else "", 4 * threads)
        body = f"%r = gpu.all_reduce {kind} %v {{}} : ({type}) -> {type}"
        expected = np.repeat(reduce(values.reshape(4, -1), axis=1).astype(values.dtype), threads)
        found, _ = traded(type, body, values, threads, **options)
        np.testing.assert_array_equal(found, expected, kind)


def test_a_region_combines_threads_in_their_order_and_on_each_trip():
    body = """%z = arith.constant 0 : i32  %one = arith.constant 1 : i32
        %r = scf.for %i = %z to %n step %one iter_args(%sum = %z) -> i32 : i32 {
          %u = arith.muli %v, %i : i32
          %last = gpu.all_reduce %u { ^bb(%a: i32, %b: i32):
            %none = arith.constant 0 : i32
            %p = arith.cmpi eq, %b, %none : i32  %c = arith.select %p, %a, %b : i32
            gpu.yield %c : i32 } : (i32) -> i32
          %next = arith.addi %sum, %last : i32  scf.yield %next : i32 }"""
    values = np.array([5, 0, 8, 7, 0, 2, 0, 0, 0, 0, 0], "i4")
    assert traded("i32", body, values, threads=11, n=4)[0].tolist() == [2 * 6] * 11


PARTING = """%p = arith.cmpi sge, %v, %n : i32
    %r = scf.if %p -> i32 {{ {} scf.yield %s : i32 }} else {{ scf.yield %v : i32 }}"""


def parting(width):
    return PARTING.format(shuffle("xor", 1, width).replace("%r, %ok", "%s, %p2"))


@pytest.mark.parametrize(
    ("body", "options", "rule", "least"),
    [
        (shuffle("xor", 1, 32), {}, "in-shared-memory", 1),
        (shuffle("xor", 1, 32), {"subgroup_size": 16}, "in-shared-memory", 1),
        (shuffle("xor", 1, 32), {"subgroup_size": 64}, "in-subgroups", 32),
        (parting(32), {}, "asking-for-subgroups", 32),
        (
            "%l = gpu.lane_id  memref.store %v, %m[%l] : memref<?xi32> " + shuffle("up", 1, 4),
            {},
            "asking-for-subgroups",
            4,
        ),
    ],
)
def test_the_target_and_the_kernel_choose_the_form(body, options, rule, least):
    text = text_of("i32", body, 64)
    assert lowering.chosen_rules(text, **options)["gpu.shuffle"] == f"shuffle-{rule}"
    result = lowering.compiled(text, **options)
    assert result.interfaces[0].least_subgroup_size == least
    assert any("threads in a subgroup" in each for each in result.warnings) == ("asking" in rule)


def test_where_threads_part_the_device_must_have_the_subgroups():
    values = np.arange(64, dtype="i4")
    found, _ = traded("i32", parting(8), values, n=16)
    assert found.tolist() == np.where(values < 16, values, values ^ 1).tolist()
    with pytest.raises(InputError, match="needs 32 threads in a subgroup, but it has 8"):
        traded("i32", parting(32), values)


def test_a_region_of_several_blocks():
    body = """%r = gpu.all_reduce %v { ^bb(%a: i32, %b: i32):
        %p = arith.cmpi sgt, %a, %b : i32  cf.cond_br %p, ^first, ^second
        ^first: gpu.yield %a : i32  ^second: gpu.yield %b : i32 } : (i32) -> i32"""
    assert traded("i32", body, np.array([3, 9, -1], "i4"), threads=3)[0].tolist() == [9] * 3


@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
@pytest.mark.parametrize(("kind", "sign"), [("maximumf", 1), ("minimumf", -1)])
def test_the_extreme_of_a_subgroup_has_nan_and_the_sign_of_zero(type, kind, sign):
    rows = [[-3, -2.5], [1, np.inf], [-0.0, 0.0], [-0.0, -1], [np.inf, np.nan], [-np.nan, 1]]
    values = (sign * np.repeat(rows, 4)).astype(DTYPES[type])
    found, _ = traded(type, f"%r = gpu.subgroup_reduce {kind} %v : ({type}) -> {type}", values, 8)
    assert str((sign * found[::8]).tolist()) == "[-2.5, inf, 0.0, -0.0, nan, nan]"


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("and", [0, 0, 1]), ("or", [0, 1, 1]), ("add", [0, 1, 0]), ("maxsi", [0, 0, 1])],
)
def test_a_vote_of_a_subgroup(kind, expected):
    values = np.arange(24) > 12
    found, _ = traded("i1", f"%r = gpu.subgroup_reduce {kind} %v : (i1) -> i1", values, 8)
    assert found[::8].tolist() == expected


def test_a_width_that_only_the_run_knows_is_checked_there():
    body = PARTING.format("%o = arith.constant 1 : i32  %s, %p2 = gpu.shuffle xor %v, %o, %n : i32")
    values = np.arange(64, dtype="i4")
    found, _ = traded("i32", body, values, n=8)
    assert found.tolist() == np.where(values < 8, values, values ^ 1).tolist()
    with pytest.raises(KernelError, match="a shuffle is wider than the subgroups"):
        traded("i32", body, values, n=16)


SUMS = [
    "subgroup_reduce add %v",
    "subgroup_reduce add %v cluster(size = 4)",
    "all_reduce add %v {}",
]


@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
@pytest.mark.parametrize("reduce", SUMS)
def test_a_sum_is_negative_zero_only_if_every_term_is(type, reduce):
    terms = [[-0.0] * 4, [-0.0, 0.0, -0.0, -0.0], [-1, 1, -0.0, -0.0], [-1, -2, -0.0, -0.0]]
    values, body = np.array(terms, DTYPES[type]), f"%r = gpu.{reduce} : ({type}) -> {type}"
    found, _ = traded(type, body, values.ravel(), threads=4, **NATIVE)
    assert found[::4].tobytes() == np.array([-0.0, 0, 0, -3], DTYPES[type]).tobytes()


@pytest.mark.parametrize("type", ["f16", "f64", "bf16", "vector<3xf16>", "vector<5xf32>"])
def test_the_sign_of_a_sum_needs_no_feature_and_can_be_given_up(type):
    def compiled(kind, attributes="", features=()):
        body = f"%r = gpu.subgroup_reduce {kind} %v {attributes} : ({type}) -> {type}"
        return lowering.compiled(text_of(type, body, 8), features=[*lowering.ALL_TYPES, *features])

    exact = compiled("add")
    assert exact.features == compiled("mul").features
    assert "UniformBitwiseAnd" in exact.shader.text()
    for loose in (
        compiled("add", "{fastmath = #arith.fastmath<nsz>}"),
        compiled("add", features=["relaxed-floats"]),
    ):
        assert "UniformBitwiseAnd" not in loose.shader.text()
