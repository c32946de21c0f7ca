"""NaN, infinity, -0, and how often a result is rounded."""

from fractions import Fraction

import numpy as np
import pytest

import samebytes
from samebytes import InputError, Reader
from samebytes.running import compile_for
from tests.support import lowering, shaders
from tests.support.lowering import kernel

DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8"}


@pytest.fixture(scope="module", params=["newer", "older"])
def device(request):
    with shaders.ValidatedDevice() if request.param == "newer" else shaders.debian_lavapipe() as d:
        yield d


def mapping(type, body, around="", attributes=""):
    """`body` makes %r of %a, %b and %c, and it takes the place of %a."""
    memref = f"memref<?x{type}>"
    loads = "".join(f"%{n} = memref.load %m{n}[%i] : {memref}\n" for n in "abc")
    body = f"%i = gpu.block_id x {loads} {body} memref.store %r, %ma[%i] : {memref}"
    return kernel(", ".join(f"%m{n}: {memref}" for n in "abc"), body, around, 1, attributes)


def mapped(device, type, body, *arrays):
    arrays = [*arrays, *arrays, *arrays][:3]
    return samebytes.run(mapping(type, body), *arrays, grid=len(arrays[0]), device=device)[0]


@pytest.mark.parametrize("type", DTYPES)
def test_a_mask_keeps_nan_and_the_sign_of_zero(device, type):
    body = f"""%z = arith.constant 0.0 : {type}  %on = arith.cmpf ogt, %b, %z : {type}
        %k = arith.uitofp %on : i1 to {type}  %r = arith.mulf %a, %k : {type}"""
    values = np.array([np.nan, np.inf, -1, 2], DTYPES[type])
    found = mapped(device, type, body, values, np.zeros_like(values))
    assert str(found.tolist()) == "[nan, nan, -0.0, 0.0]"


FAST = "%r = arith.addf %a, %b fastmath<fast> : f32"
STRICT = "%r = arith.addf %a, %b : f32"
CALLEE = (
    f"func.func @f(%a: f32, %b: f32) -> f32 attributes {{no_inline}} {{ {STRICT} return %r : f32 }}"
)
WIDTH = "spirv.entry_point_abi = #spirv.entry_point_abi<target_width = 32>"


@pytest.mark.parametrize(
    ("text", "features", "is_kept"),
    [
        (mapping("f32", STRICT), [], True),
        (mapping("f32", FAST), [], False),
        (mapping("f32", FAST.replace("<fast>", "<nnan,ninf,nsz>")), [], False),
        (mapping("f32", FAST.replace("<fast>", "<nnan,ninf>")), [], True),
        (
            mapping(
                "f32",
                f"{FAST.replace('%r', '%s')} %r = func.call @f(%s, %c) : (f32, f32) -> f32",
                CALLEE,
            ),
            [],
            True,
        ),
        (mapping("f32", FAST, attributes=WIDTH), [], True),
        (mapping("f32", FAST), ["preserve-nan"], True),
        (mapping("f32", STRICT), ["relaxed-floats"], False),
        (mapping("i32", "%r = arith.addi %a, %b : i32"), [], False),
    ],
    ids=lambda each: "kernel" if isinstance(each, str) else None,
)
def test_they_are_kept_unless_all_ops_or_the_user_give_them_up(text, features, is_kept):
    result = lowering.compiled(text, features=features)
    assert ("shaderSignedZeroInfNanPreserveFloat32" in result.features) == is_kept
    assert ("NanPreserve 32" in shaders.disassemble(result.shader.spirv())) == is_kept


def test_narrowing_rounds_to_nearest_even_unless_that_is_given_up():
    text = mapping("f32", "%h = arith.truncf %a : f32 to f16  %r = arith.extf %h : f16 to f32")
    assert "shaderRoundingModeRTEFloat16" in lowering.compiled(text, features=["float16"]).features
    relaxed = lowering.compiled(text, features=["float16", "relaxed-floats"])
    assert relaxed.features == ["shaderFloat16"]


@pytest.mark.parametrize("type", ["f16", "f32"])
@pytest.mark.parametrize(
    "name",
    """sqrt exp exp2 expm1 log log2 log10 log1p cbrt
    asin acos atan sinh cosh tanh asinh acosh atanh""".split(),
)
def test_a_function_at_the_ends_of_its_domain(device, name, type):
    steep, far = (11.5, 6e4) if type == "f16" else (89, 1e30)
    sizes = [0.0, 1, 2, steep, 1e4, far, np.inf]
    values = np.array([*sizes, *[-each for each in sizes], np.nan], DTYPES[type])
    with np.errstate(all="ignore"):
        function = getattr(np, f"arc{name[1:]}" if name.startswith("a") else name)
        expected = function(values.astype("f8")).astype(values.dtype)
    found = mapped(device, type, f"%r = math.{name} %a : {type}", values)
    np.testing.assert_allclose(found, expected, rtol=2e-2, atol=1e-4)
    is_zero = (values == 0) & (expected == 0)
    assert np.signbit(found[is_zero]).tolist() == np.signbit(expected[is_zero]).tolist()


def rounded(number, digits):
    """A fraction, to nearest even."""
    exponent = abs(number.numerator).bit_length() - number.denominator.bit_length()
    unit = Fraction(2) ** (exponent + 1 - digits)
    return float(round(number / unit) * unit)


def hard_to_fuse(digits, least):
    """Products of odd numbers that are often ties, and addends that tip or cancel them."""
    random = np.random.default_rng(0)
    a, b = random.integers(1 << digits // 2, 2 << digits // 2, (2, 96)) | 1
    b[::2] = b[::2] >> 1 | 1
    cancelling = [-rounded(Fraction(int(x * y)), digits) for x, y in zip(a, b, strict=True)]
    c = np.where(np.arange(96) % 3, random.choice([least, -least], 96), cancelling)
    exact = [int(x * y) + Fraction(z) for x, y, z in zip(a, b, c, strict=True)]
    return a, b, c, [rounded(each, digits) for each in exact]


FUSED = {
    "math": "%r = math.fma %a, %b, %c : T",
    "vector": """%x = vector.broadcast %a : T to vector<2xT>
        %y = vector.broadcast %b : T to vector<2xT>
        %z = vector.broadcast %c : T to vector<2xT>  %v = vector.fma %x, %y, %z : vector<2xT>
        %r = vector.extract %v[1] : T from vector<2xT>""",
    "outer": """%x = vector.broadcast %a : T to vector<2xT>
        %z = vector.broadcast %c : T to vector<2xT>
        %v = vector.outerproduct %x, %b, %z : vector<2xT>, T
        %r = vector.extract %v[1] : T from vector<2xT>""",
}


@pytest.mark.parametrize("op", FUSED)
@pytest.mark.parametrize(("type", "digits"), [("f16", 11), ("f32", 24), ("bf16", 8)])
def test_a_fused_product_is_rounded_once(device, op, type, digits):
    *operands, expected = hard_to_fuse(digits, 2.0 ** (-14 if type == "f16" else -100))
    arrays = [each.astype(DTYPES.get(type, "f4")) for each in operands]
    if type == "bf16":
        arrays = [(each.view("u4") >> 16).astype("u2") for each in arrays]
    found = mapped(device, type, FUSED[op].replace("T", type), *arrays)
    if type == "bf16":
        found = (found.astype("u4") << 16).view("f4")
    assert found.tolist() == expected


def test_doubles_are_fused_or_refused(device):
    *operands, expected = hard_to_fuse(53, 2.0**-500)
    arrays = [each.astype("f8") for each in operands]
    try:
        assert (
            mapped(device, "f64", FUSED["math"].replace("T", "f64"), *arrays).tolist() == expected
        )
    except InputError as error:
        assert "may round it twice" in str(error)
        mapped(device, "f64", "%r = math.fma %a, %b, %c fastmath<fast> : f64", *arrays)


def test_a_device_that_promises_to_fuse_is_asked_to():
    text = mapping("f32", FUSED["vector"].replace("T", "f32"))
    with shaders.ValidatedDevice() as promising:
        promising.features.append("shaderFmaFloat32")
        result = compile_for(promising, Reader().read(text))
    assert "OpFmaKHR" in shaders.disassemble(shaders.validate(result.shader.spirv()))
    assert "shaderFmaFloat32" in result.features
    assert "VK_KHR_shader_fma" in result.device_extensions
