"""The facts that are written by hand, for Triton, StableHLO, Shardy, linalg and complex."""

import pytest

from samebytes import optimize

T = "tensor<4xf32>"
POINTER = "!tt.ptr<f32>"
DESCRIPTOR = "!tt.tensordesc<4xf32>"
TOKEN = "!stablehlo.token"
SHARDING = "sharding = #sdy.sharding<@mesh, [{}]>"
LU = 'call_target_name = "lapack_sgetrf_ffi"'

# How many of two equal ops are left if both are used, and if neither is.
MERGED, DELETED_IF_UNUSED, KEPT = (1, 0), (2, 0), (2, 2)


def normalized(body, kind=T):
    inputs = f'%a, %b = "my.inputs"() : () -> ({kind}, {kind})'
    return optimize(f"{inputs}\n{body}", "normalize{any-order verify}", generic=True)


def twins(name, properties, kind, between=""):
    op = f'"{name}"(%a) <{{{properties}}}> : ({kind}) -> {T}'
    return f"%0 = {op}\n{between}\n%1 = {op}\n"


def used(body):
    return f'{body}"my.use"(%0, %1) : ({T}, {T}) -> ()'


@pytest.mark.parametrize(
    ("name", "properties", "kind", "expected"),
    [
        ("tt.extern_elementwise", "pure = true", T, MERGED),
        ("tt.extern_elementwise", "pure = false", T, KEPT),
        ("tt.elementwise_inline_asm", "pure = true", POINTER, KEPT),
        ("tt.load", "isVolatile = true", POINTER, KEPT),
        ("tt.load", "cache = 2 : i32", POINTER, MERGED),
        ("tt.load", "cache = 7 : i32", POINTER, KEPT),
        ("tt.load", "cachePolicy = #tt.cache_policy<cache_modifier = cg>", POINTER, KEPT),
        ("tt.atomic_load", "sem = 2 : i32", POINTER, KEPT),
        ("tt.descriptor_load", "", DESCRIPTOR, MERGED),
        ("ttg.convert_layout", "", T, MERGED),
        ("ttg.convert_layout", "allocation.offset = 0 : i32", T, KEPT),
        ("ttng.warp_group_dot", "isAsync = true", T, KEPT),
        ("sdy.reshard", SHARDING, T, DELETED_IF_UNUSED),
        ("sdy.sharding_constraint", SHARDING, T, KEPT),
        ("stablehlo.optimization_barrier", "", T, DELETED_IF_UNUSED),
        ("stablehlo.all_gather", "", T, KEPT),
        ("stablehlo.rng", "", T, KEPT),
        ("stablehlo.rng_bit_generator", "", T, MERGED),
        ("stablehlo.custom_call", LU, T, MERGED),
        ("stablehlo.custom_call", LU, TOKEN, KEPT),
        ("stablehlo.custom_call", f"{LU}, has_side_effect = true", T, KEPT),
        ("stablehlo.custom_call", 'call_target_name = "Sharding"', T, KEPT),
    ],
)
def test_only_ops_without_effects_merge_or_go(name, properties, kind, expected):
    body = twins(name, properties, kind)
    assert tuple(normalized(each, kind).count(name) for each in (used(body), body)) == expected


@pytest.mark.parametrize("name", ["tt.atomic_load", "tt.descriptor_store", "ttg.barrier"])
def test_a_descriptor_load_is_not_reused_across(name):
    body = twins("tt.descriptor_load", "", DESCRIPTOR, f'"{name}"(%b) : ({DESCRIPTOR}) -> ()')
    assert normalized(used(body), DESCRIPTOR).count("tt.descriptor_load") == 2


def test_pure_foreign_code_stays_behind_an_assertion():
    guard = f'"tt.assert"(%b) : ({T}) -> ()'
    text = normalized(f"""{guard}
        %0 = "tt.extern_elementwise"(%a) <{{pure = true}}> : ({T}) -> {T}
        "my.use"(%0) : ({T}) -> ()""")
    assert text.index("tt.assert") < text.index("tt.extern_elementwise")


def test_a_partition_keeps_its_own_constants():
    use = '"arith.constant"() <{value = 1 : i32}> : () -> i32\n"my.use"(%c) : (i32) -> ()'
    text = normalized(f"""%c = {use}
        "ttg.warp_specialize"() ({{ "ttg.warp_yield"() : () -> () }}, {{
          "ttg.warp_specialize.partitions"(%a) ({{
          ^bb0(%unused: {T}):
            %d = {use.replace("%c", "%d")}
            "ttg.warp_return"() : () -> ()
          }}) : ({T}) -> ()
        }}) : () -> ()""")
    assert text.count("arith.constant") == 2


def test_a_default_is_the_same_as_no_attribute():
    stated, absent, other = (
        normalized(used(twins("stablehlo.cholesky", each, T)))
        for each in ("lower = false", "", "lower = true")
    )
    assert stated == absent != other


@pytest.mark.parametrize(("name", "expected"), [("add", 1), ("mul", 1), ("sub", 2)])
def test_the_inputs_of_a_named_linalg_op_commute(name, expected):
    body = "".join(
        f"""%{number} = "linalg.{name}"({inputs}, %a) <{{operandSegmentSizes = array<i32: 2, 1>}}>
        ({{ ^bb0(%x: f32, %y: f32, %z: f32):
          %r = "arith.{name}f"(%x, %y) : (f32, f32) -> f32
          "linalg.yield"(%r) : (f32) -> ()
        }}) : ({T}, {T}, {T}) -> {T}\n"""
        for number, inputs in enumerate(["%a, %b", "%b, %a"])
    )
    assert normalized(used(body)).count(f"linalg.{name}") == expected
