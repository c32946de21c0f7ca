"""What a kernel states is honoured or refused, and what it needs is said."""

import json
import re

import numpy as np
import pytest

from samebytes import InputError
from tests.support import lowering, shaders, tools
from tests.support.lowering import kernel

ROW = "memref<4xi32>"
COPY = f"%t = gpu.thread_id x  %v = memref.load %a[%t] : {ROW}  memref.store %v, %b[%t] : {ROW}"
BOTH = f"%a: {ROW}, %b: {ROW}"


def abi(*numbers):
    return f"{{spirv.interface_var_abi = #spirv.interface_var_abi<{numbers}>}}"


def decorations(binary):
    """For each binding, the others of its variable."""
    found = {}
    for id, text in re.findall(r"OpDecorate (%\w+) (.*)", shaders.disassemble(binary)):
        found.setdefault(id, []).append(text)
    return {int(t[8:]): each for each in found.values() for t in each if t.startswith("Binding")}


def test_stated_bindings_are_used():
    binary = lowering.binary(kernel(f"%a: {ROW} {abi(0, 1)}, %b: {ROW} {abi(0, 0)}", COPY, size=4))
    data = bytes(range(16))
    assert shaders.run([shaders.job(binary, [bytes(16), data])]) == [[data, data]]
    result = lowering.compiled(kernel(f"%a: {ROW} {abi(2, 5)}, %b: {ROW} {abi(0, 0)}", COPY))
    assert [(each.set, each.binding) for each in result.interfaces[0].buffers] == [(2, 5), (0, 0)]
    assert "DescriptorSet 2" in decorations(result.shader.spirv())[5]


@pytest.mark.parametrize(
    ("arguments", "attributes", "expected"),
    [
        (f"%a: {ROW} {abi(0, 1)}, %b: {ROW}", "", "must be on every memref"),
        (f"%a: {ROW} {abi(0, 1)}, %b: {ROW} {abi(0, 1)}", "", "one binding"),
        (f"{BOTH}, %x: f32 {abi(0, 2)}", "", "on no scalar"),
        (f"{BOTH}, %u: memref<4xf32, #spirv.storage_class<Uniform>>", "", "in global memory"),
        (f"{BOTH}, %u: memref<4xf32, 4>", "", "in global memory"),
        (f"{BOTH}, %u: {ROW} {{spirv.decoration = #spirv.decoration<Volatile>}}", "", "decoration"),
        (BOTH, "known_cluster_size = array<i32: 2, 1, 1>", "no clusters"),
        (BOTH, "nvvm.reqntid = array<i32: 2, 1, 1>", "'nvvm.reqntid' is unknown"),
        (
            BOTH,
            "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 1, 1]>",
            "two workgroup sizes",
        ),
        (BOTH, "dlti.dl_spec = #dlti.dl_spec<index = 64>", "dlti.dl_spec"),
    ],
)
def test_what_a_kernel_states_is_not_dropped(arguments, attributes, expected):
    with pytest.raises(InputError, match=expected):
        lowering.compiled(kernel(arguments, COPY, attributes=attributes))


def test_an_index_of_another_width_is_refused():
    text = (
        f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = 64>}} {{{kernel(BOTH, COPY)}}}"
    )
    with pytest.raises(InputError, match="gives an index 64 bits"):
        lowering.compiled(text)


def test_an_attribute_is_known_refused_or_warned_of():
    def with_attribute(text):
        return kernel(BOTH, COPY.replace("%a[%t]", f"%a[%t] {{{text}}}"))

    hinted = lowering.compiled(with_attribute("nontemporal = true, alignment = 4"))
    assert (hinted.shader.spirv(), hinted.warnings) == (lowering.binary(kernel(BOTH, COPY)), [])
    for text in ("volatile", "memory_access = #spirv.memory_access<Volatile>", "llvm.volatile"):
        with pytest.raises(InputError, match=r"k.mlir:3:.*may change what it means"):
            lowering.compiled(with_attribute(text))
    (warning,) = lowering.compiled(with_attribute("my.note")).warnings
    assert re.fullmatch(r"k.mlir:3:\d+: warning: the attribute 'my.note' is ignored", warning)


def test_a_transfer_cannot_change_the_type_of_elements():
    body = f"""%t = gpu.thread_id x  %pad = arith.constant 0 : i32
        %v = vector.transfer_read %a[%t], %pad {{in_bounds = [true]}} : {ROW}, vector<2xf32>
        vector.store %v, %f[%t] : memref<4xf32>, vector<2xf32>"""
    with pytest.raises(InputError, match="cannot access i32 as vector<2xf32>"):
        lowering.compiled(kernel(f"%a: {ROW}, %f: memref<4xf32>", body))


def narrowing(mode):
    body = f"""%t = gpu.thread_id x  %v = memref.load %a[%t] : memref<4xf32>
        %h = arith.truncf %v {mode} : f32 to f16  memref.store %h, %b[%t] : memref<4xf16>"""
    return kernel("%a: memref<4xf32>, %b: memref<4xf16>", body, size=4)


@pytest.mark.parametrize("version", ["vulkan1.1", "vulkan1.3"])
def test_a_stated_rounding_mode_is_asked_for(version):
    result = lowering.compiled(narrowing("to_nearest_even"), version, ["float16"])
    assert "RoundingModeRTE 16" in shaders.disassemble(result.shader.spirv())
    assert "shaderRoundingModeRTEFloat16" in result.features
    numbers = np.array([2049, 2051, 2049.5, -2051], "f4")
    ((_, out),) = shaders.run([shaders.job(result.shader.spirv(), [numbers.tobytes(), bytes(8)])])
    assert out == numbers.astype("f2").tobytes()


def test_another_rounding_mode_is_refused_wherever_it_is_spelled():
    text = tools.generic(narrowing("toward_zero"))
    for each in (text, re.sub(r"<(\{roundingmode.*?})>", r"\1", text)):
        with pytest.raises(InputError, match="cannot round one op toward_zero"):
            lowering.compiled(each, features=["float16"])


FLOATS = np.array([np.nan, np.inf, -0.0, -1, 1e10, 2049.5, 65520, 7.5], "f4")
ZERO = "%z = arith.constant 0.0 : f32"
THREES = "%z = arith.constant dense<[3.0, 1.0e-20]> : vector<2xf32>"
NARROWED = "%h = arith.truncf %v {} : f32 to f16  %r = arith.extf %h : f16 to f32"
FOLDABLE = {
    f"{ZERO} %r = arith.mulf %v, %z : f32": lambda x: x * 0,
    f"{ZERO} %r = arith.addf %v, %z : f32": lambda x: x + 0,
    "%r = arith.subf %v, %v : f32": lambda x: x - x,
    NARROWED.format(""): lambda x: x.astype("f2"),
    NARROWED.format("to_nearest_even"): lambda x: x.astype("f2"),
    f"""{THREES} %w = vector.broadcast %v : f32 to vector<2xf32>
    %q = arith.remf %w, %z : vector<2xf32>
    %r = vector.extract %q[0] : f32 from vector<2xf32>""": lambda x: np.fmod(x, 3),
}


def test_a_driver_folds_away_no_nan_sign_or_rounding():
    start = "%t = gpu.thread_id x  %v = memref.load %a[%t] : memref<8xf32>"
    end = "memref.store %r, %a[%t] : memref<8xf32>"
    texts = [kernel("%a: memref<8xf32>", f"{start} {body} {end}", size=8) for body in FOLDABLE]
    jobs = [
        shaders.job(lowering.binary(t, features=["float16"]), [FLOATS.tobytes()]) for t in texts
    ]
    with np.errstate(all="ignore"):
        expected = [str(function(FLOATS).astype("f4").tolist()) for function in FOLDABLE.values()]
    assert [str(np.frombuffer(out, "f4").tolist()) for (out,) in shaders.run(jobs)] == expected


def reducing(type, attributes=""):
    body = f"""%r = gpu.subgroup_reduce add %x : ({type}) -> {type}
        memref.store %r, %m[] : memref<{type}>"""
    return kernel(f"%x: {type}, %m: memref<{type}>", body, attributes=attributes)


def test_a_subgroup_size_needs_the_hosts_word():
    stated = "spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 16>"
    with pytest.raises(InputError, match=r"k.mlir:2:.*subgroups of 16.*--enable subgroup-size"):
        lowering.compiled(reducing("i32", stated))
    result = lowering.compiled(reducing("i32", stated), features=["subgroup-size-control"])
    assert result.interfaces[0].subgroup_size == 16
    assert result.device_extensions == ["VK_EXT_subgroup_size_control"]
    assert lowering.compiled(kernel(BOTH, COPY, attributes=stated)).features == []


def test_every_feature_is_named():
    result = lowering.compiled(reducing("f16"), features=lowering.ALL_TYPES)
    described = json.loads(result.interface_json())
    assert described["features"] == [
        *["VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", "VK_SUBGROUP_FEATURE_BASIC_BIT", "shaderFloat16"],
        "shaderSignedZeroInfNanPreserveFloat16",
        *["shaderSubgroupExtendedTypes", "storageBuffer16BitAccess", "storagePushConstant16"],
    ]
    assert described["device_extensions"] == [
        "VK_KHR_shader_float16_int8",
        "VK_KHR_shader_float_controls",
        "VK_KHR_shader_subgroup_extended_types",
    ]
    for type, is_extended in (("i64", True), ("i8", True), ("f64", False), ("i32", False)):
        result = lowering.compiled(reducing(type), "vulkan1.2", lowering.ALL_TYPES)
        assert ("shaderSubgroupExtendedTypes" in result.features) == is_extended
        assert result.device_extensions == []
    body = "%r = arith.remsi %x, %y : i32  memref.store %r, %m[] : memref<i32>"
    text = kernel("%x: i32, %y: i32, %m: memref<i32>", body)
    assert lowering.compiled(text, features=["signed-remainder"]).features == ["maintenance8"]


TABLE = 'memref.global "private" constant @t : memref<2xindex> = dense<[1, 3000000000]>'
USE = "memref.store %n, %m[%i] : memref<4xindex>"


@pytest.mark.parametrize(
    ("arguments", "body"),
    [
        ("", "%n = arith.constant 3000000000 : index"),
        ("", "%n = index.constant 2147483648"),
        (
            "",
            "%t = memref.get_global @t : memref<2xindex> %n = memref.load %t[%i] : memref<2xindex>",
        ),
        (
            "",
            """%v = arith.constant dense<[1, 4294967295]> : vector<2xindex>
            %n = vector.extract %v[%i] : index from vector<2xindex>""",
        ),
        ("", "%w = arith.constant 4294967297 : i64  %n = arith.index_cast %w : i64 to index"),
        ("", "%w = arith.constant -1 : i32  %n = arith.index_castui %w : i32 to index"),
        ("", "%a = index.constant 2000  %b = index.mul %a, %a  %n = arith.muli %b, %a : index"),
        ("", "%a = index.constant 1  %b = index.constant 31  %n = index.shl %a, %b"),
        ("", "%b = index.constant 32  %n = arith.shrui %i, %b : index"),
        ("", "%a = index.constant 65536  %n = affine.apply affine_map<(d) -> (d * 65536)>(%a)"),
        ("", f"affine.for %n = 0 to 2147483647 step 1073741824 {{ {USE} }} %n = index.sizeof"),
        ("", f"affine.for %n = 0 to 8 step 4294967297 {{ {USE} }} %n = index.sizeof"),
        (", %big: memref<3000000000xi8>", "%n = index.sizeof"),
        (", %big: memref<65536x40000xi8>", "%n = index.sizeof"),
        (", %big: memref<?x65536x65536xi8>", "%n = index.sizeof"),
        (", %big: memref<2xf32, strided<[4294967297]>>", "%n = index.sizeof"),
        (", %big: memref<2xf32, strided<[1], offset: 1073741824>>", "%n = index.sizeof"),
        (
            "",
            """%v = memref.reinterpret_cast %m to offset: [4294967296], sizes: [1], strides: [1]
              : memref<4xindex> to memref<1xindex, strided<[1], offset: 4294967296>>
            %n = memref.load %v[%i] : memref<1xindex, strided<[1], offset: 4294967296>>""",
        ),
    ],
)
def test_an_index_that_would_wrap_is_refused(arguments, body):
    text = kernel(f"%m: memref<4xindex>, %i: index{arguments}", f"{body} {USE}", TABLE)
    with pytest.raises(InputError, match="32-bit index"):
        lowering.compiled(text, features=["int64"])


def test_the_ends_of_the_range_of_an_index_are_right():
    body = f"""%i = index.constant 0  %one = index.constant 1  %a = index.constant -2147483648
        %b = index.constant 2147483647  %n = index.add %a, %b  {USE}
        %w = arith.constant -5 : i8  %c = arith.index_castui %w : i8 to index
        %d = arith.index_cast %w : i8 to index  %e = index.mul %c, %d
        memref.store %e, %m[%one] : memref<4xindex>"""
    binary = lowering.binary(kernel("%m: memref<4xindex>", body), features=["int8"])
    ((out,),) = shaders.run([shaders.job(binary, [bytes(16)])])
    assert list(np.frombuffer(out, "i4")[:2]) == [-1, 251 * -5]
