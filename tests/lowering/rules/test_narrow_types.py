"""`bf16` against exact arithmetic, and buffers of elements that are narrower than a word."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.support import lowering, shaders
from tests.support.lowering import kernel

each_storage = pytest.mark.parametrize("features", [[], ["int8", "int16"]], ids=["words", "narrow"])

NAN = 0x7FC0
EDGES = [0, 0x0080, 0x3F80, 0x3F81, 0x3FFF, 0x3B80, 0x3C00, 0x4040, 0x4381, 0x7F7F, 0x7B00, 0x1F00]
BITS = np.array([each | sign for each in EDGES for sign in (0, 0x8000)], np.uint16)


def numbers(bits):
    return (bits.astype(np.uint32) << 16).view("f4")


def rounded(exact):
    """To 8 bits, by the definition."""
    if not exact:
        return 0.0
    size = abs(Fraction(exact))
    power = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(power - (size < Fraction(2) ** power), -126) - 7)
    nearest = round(size / unit) * unit
    return math.copysign(math.inf if nearest >= 2**128 else nearest, -1 if exact < 0 else 1)


def mapped(body, inputs, result, features=(), dtype=np.uint16):
    """`inputs` are arrays by their types, and `body` makes %r of %a0, %a1 and so on."""
    types = [f"memref<?x{each}>" for each in [*[type for type, _ in inputs], result]]
    loads = " ".join(f"%a{n} = memref.load %m{n}[%i] : {t}" for n, t in enumerate(types[:-1]))
    body = f"%i = gpu.block_id x {loads} {body} memref.store %r, %m{len(inputs)}[%i] : {types[-1]}"
    text = kernel(", ".join(f"%m{n}: {type}" for n, type in enumerate(types)), body)
    arrays = [array for _, array in inputs]
    out = np.zeros(len(arrays[0]), dtype)
    return lowering.run(text, *arrays, out, grid=len(out), features=features)[-1]


@each_storage
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("addf", operator.add),
        ("subf", operator.sub),
        ("mulf", operator.mul),
        ("divf", operator.truediv),
        ("maximumf", max),
    ],
)
def test_arithmetic_is_rounded_once_to_nearest_even(name, function, features):
    a, b = [each.ravel() for each in np.meshgrid(BITS, BITS[2:])]
    found = mapped(
        f"%r = arith.{name} %a0, %a1 : bf16", [("bf16", a), ("bf16", b)], "bf16", features
    )
    pairs = zip(numbers(a).tolist(), numbers(b).tolist(), strict=True)
    expected = np.array([rounded(function(Fraction(x), Fraction(y))) for x, y in pairs])
    is_normal = (abs(expected) >= 2.0**-126) | (expected == 0)  # The rest may be flushed.
    assert numbers(found)[is_normal].tolist() == expected[is_normal].tolist()


def test_each_step_is_rounded_in_vectors_and_loops_too():
    body = """%v = vector.broadcast %a1 : bf16 to vector<4xbf16>
        %s = vector.reduction <add>, %v, %a0 : vector<4xbf16> into bf16
        %r = affine.for %k = 0 to 4 iter_args(%t = %s) -> bf16 {
          %u = arith.addf %t, %a1 : bf16  affine.yield %u : bf16 }"""
    inputs = [("bf16", np.array([0x4380, 0x3F80], "u2")), ("bf16", np.array([0x3F80] * 2, "u2"))]
    assert numbers(mapped(body, inputs, "bf16")).tolist() == [256, 9]


HALFWAY = [(0x101 << n) + step for n in (0, 16, 22, 30, 41, 54) for step in (-1, 0, 1)]


@pytest.mark.parametrize(
    ("name", "type", "dtype", "values"),
    [
        ("truncf", "f32", "f4", [1 + 2**-8, 1 + 2**-8 + 2**-23, 1 + 3 * 2**-8, 3.4e38, -2.5, 0]),
        (
            "truncf",
            "f64",
            "f8",
            [s * (1 + 2**-8 + d) for d in (0, 2**-40, -(2**-40), 1e300) for s in (1, -1)],
        ),
        ("sitofp", "i32", "i4", [s * n for n in HALFWAY[:9] for s in (1, -1)] + [-(1 << 31)]),
        ("uitofp", "i32", "u4", [*HALFWAY[:9], (0x101 << 23) + 1, (1 << 32) - 1]),
        ("sitofp", "i64", "i8", [s * n for n in HALFWAY for s in (1, -1)] + [-(1 << 63)]),
        ("uitofp", "i64", "u8", [*HALFWAY, (1 << 64) - 1]),
        ("sitofp", "i8", "i1", [-128, 127, 0]),
    ],
)
def test_a_conversion_is_rounded_once(name, type, dtype, values):
    array = np.array(values, dtype)
    found = mapped(
        f"%r = arith.{name} %a0 : {type} to bf16", [(type, array)], "bf16", lowering.ALL_TYPES
    )
    assert numbers(found).tolist() == [rounded(each) for each in array.tolist()]


def test_no_nan_becomes_a_number():
    values = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7F800000], "u4").view("f4")
    found = numbers(mapped("%r = arith.truncf %a0 : f32 to bf16", [("f32", values)], "bf16"))
    assert str(found.tolist()) == "[nan, nan, nan, inf]"


def test_constants_casts_and_tests():
    body = """%c = arith.constant 0.1 : bf16  %p = math.isnan %a0 : bf16
        %s = arith.select %p, %c, %a0 : bf16  %b = arith.bitcast %s : bf16 to i16
        %h = arith.bitcast %b : i16 to bf16  %n = arith.negf %h : bf16
        %r = arith.extf %n : bf16 to f64"""
    bits = np.array([NAN, 0x4040, 0xFF80], "u2")
    found = mapped(body, [("bf16", bits)], "f64", lowering.ALL_TYPES, "f8")
    assert found.tolist() == [-rounded(0.1), -3, math.inf]


def reversing(type):
    """Neighbours write the parts of one word, in a buffer and in shared memory."""
    row, tile = f"memref<63x{type}>", f"memref<63x{type}, 3>"
    body = f"""%t = gpu.thread_id x  %tile = memref.alloc() : {tile}  %own = memref.alloca() : {row}
        %v = memref.load %m[%t] : {row}  memref.store %v, %tile[%t] : {tile}  gpu.barrier
        %w = affine.load %tile[62 - symbol(%t)] : {tile}  memref.store %w, %own[%t] : {row}
        %x = memref.load %own[%t] : {row}  memref.store %x, %out[%t] : {row}"""
    return kernel(f"%m: {row}, %out: {row}", body, size=63)


@each_storage
@pytest.mark.parametrize(("type", "dtype", "top"), [("i1", "?", 2), ("bf16", "u2", 0x7F80)])
def test_threads_share_the_words_of_a_buffer(type, dtype, top, features):
    values, old = np.random.default_rng(0).integers(0, top, (2, 63)).astype(dtype)
    _, found = lowering.run(reversing(type), values, old, features=features)
    assert found.tolist() == values[::-1].tolist()
    result = lowering.compiled(reversing(type), features=[*features, "relaxed-floats"])
    assert bool(result.features) == bool(features)


def test_a_device_that_has_the_type_loads_and_stores_it():
    """No driver here has it, so this is only validated."""
    result = lowering.compiled(reversing("bf16"), features=["bfloat16", "relaxed-floats"])
    assert result.features == ["shaderBFloat16Type", "storageBuffer16BitAccess"]
    assert result.device_extensions == ["VK_KHR_shader_bfloat16"]
    assert "Atomic" not in shaders.disassemble(result.shader.spirv())


@pytest.mark.parametrize(("type", "dtype", "count"), [("i32", "u4", 2), ("f64", "f8", 4)])
def test_packed_lanes_need_no_narrow_integer(type, dtype, count):
    one, lanes = f"vector<1x{type}>", f"vector<{count}xbf16>"
    body = f"""%v = vector.broadcast %a0 : {type} to {one}
        %h = vector.bitcast %v : {one} to {lanes}
        %s = vector.shuffle %h, %h {list(range(count))[::-1]} : {lanes}, {lanes}
        %w = vector.bitcast %s : {lanes} to {one}  %r = vector.extract %w[0] : {type} from {one}"""
    found = mapped(body, [(type, BITS.view(dtype))], type, ["float64"], dtype)
    assert found.view("u2").tolist() == BITS.reshape(-1, count)[:, ::-1].ravel().tolist()
