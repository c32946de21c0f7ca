"""Vectors of any shape, on lavapipe and under mlir-runner."""

import re

import numpy as np
import pytest

from samebytes import InputError
from tests.support import lowering
from tests.support.lowering import kernel

GRID, OUT = "memref<8x8xi64>", "memref<512xi64>"
DATA = np.random.default_rng(0).integers(-99, 99, (8, 8))

# `<2x3>` is short for a vector of i64, `<2x3 f32>` for one of another type, and G for the grid.
START = """%c0 = index.constant 0  %c1 = index.constant 1  %c2 = index.constant 2
    %c3 = index.constant 3  %pad = arith.constant -7 : i64  %j = index.remu %i, %c3
    %k = index.remu %i, %c2  %x = memref.load %m0[%i, %c1] : G
    %a = vector.load %m0[%j, %k] : G, <2x3>  %b = vector.load %m0[%k, %j] : G, <3x4>
    %row = vector.load %m0[%i, %c0] : G, <8>  %four = vector.load %m0[%j, %j] : G, <4>
    %zeros = arith.constant dense<0> : <8>  %some = arith.cmpi sgt, %row, %zeros : <8>
    %corner = vector.create_mask %j, %i : <2x3 i1>"""
PRODUCT = """{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
    affine_map<(i, j, k) -> (j, i)>], iterator_types = ["parallel", "parallel", "reduction"]}"""
SCRATCH = """%s = memref.alloca() : G  %all = vector.load %m0[%c0, %c0] : G, <8x8>
    vector.transfer_write %all, %s[%c0, %c0] : <8x8>, G"""
THIRDS = str([n % 3 == 0 for n in range(104)]).lower()
WHOLE = "%v = vector.load %s[%c0, %c0] : G, <8x8>"
TRANSPOSED = "permutation_map = affine_map<(i, j) -> (j, i)>"

CASES = {
    "arithmetic": (
        "2x3",
        """%t = arith.muli %a, %a : <2x3>
        %u = math.ctpop %t : <2x3>
        %v = arith.select %corner, %u, %a : <2x3 i1>, <2x3>""",
    ),
    "one condition": ("8", "%p = index.cmp eq(%k, %c0)  %v = arith.select %p, %row, %zeros : <8>"),
    "floats": (
        "8",
        """%f = arith.sitofp %row : <8> to <8 f32>
        %g = vector.fma %f, %f, %f : <8 f32>
        %v = arith.fptosi %g : <8 f32> to <8>""",
    ),
    "steps": ("7", "%t = vector.step : <7 index>  %v = arith.index_cast %t : <7 index> to <7>"),
    "one lane and none": (
        "2x2",
        """%t = vector.broadcast %x : i64 to vector<i64>
        %u = vector.broadcast %t : vector<i64> to <1>
        %w = arith.addi %u, %u : <1>
        %v = vector.broadcast %w : <1> to <2x2>""",
    ),
    "stretch": (
        "2x2x4x3",
        """%t = vector.shape_cast %a : <2x3> to <2x1x3>
        %v = vector.broadcast %t : <2x1x3> to <2x2x4x3>""",
    ),
    "transpose": (
        "2x3x2",
        """%t = vector.shape_cast %b : <3x4> to <3x2x2>
        %v = vector.transpose %t, [2, 0, 1] : <3x2x2> to <2x3x2>""",
    ),
    "extract": (
        "4",
        """%t = vector.extract %b[1] : <4> from <3x4>
        %e = vector.extract %row[%i] : i64 from <8>
        %v = vector.insert %e, %t[%j] : i64 into <4>""",
    ),
    "insert": (
        "3x4",
        """%t = vector.insert %four, %b[2] : <4> into <3x4>
        %v = vector.insert %x, %t[1, %j] : i64 into <3x4>""",
    ),
    "shuffle": ("5", "%v = vector.shuffle %row, %four [11, 0, 8, 7, 7] : <8>, <4>"),
    "shuffle rows": (
        "3x3",
        """%t = arith.addi %a, %a : <2x3>
        %v = vector.shuffle %a, %t [3, 0, 2] : <2x3>, <2x3>""",
    ),
    "interleave": (
        "2x6",
        """%t = arith.addi %a, %a : <2x3>
        %v = vector.interleave %a, %t : <2x3> -> <2x6>""",
    ),
    "deinterleave": (
        "3x2",
        """%t,
        %u = vector.deinterleave %b : <3x4> -> <3x2>
        %v = arith.subi %t, %u : <3x2>""",
    ),
    "slices": (
        "3x4",
        """%t = vector.extract_strided_slice %a {offsets = [0, 1], sizes = [2, 2], strides =
          [1, 1]} : <2x3> to <2x2>
        %v = vector.insert_strided_slice %t, %b {offsets = [1, 2], strides = [1, 1]} : <2x2>
          into <3x4>""",
    ),
    "bits": (
        "4",
        """%t = vector.bitcast %four : <4> to <32 i8>
        %u = arith.muli %t, %t : <32 i8>
        %w = vector.bitcast %u : <32 i8> to <8 f32>
        %v = vector.bitcast %w : <8 f32> to <4>""",
    ),
    "bits of a mask": (
        "1",
        """%t = vector.bitcast %some : <8 i1> to <1 i8>
        %v = arith.extui %t : <1 i8> to <1>""",
    ),
    "constant mask": (
        "3x4",
        """%t = vector.constant_mask [2, 1] : <3x4 i1>
        %v = arith.extui %t : <3x4 i1> to <3x4>""",
    ),
    "long mask": (
        "8",
        f"""%t = arith.constant dense<{THIRDS}> : <104 i1>
        %u = vector.extract_strided_slice %t {{offsets = [93], sizes = [8], strides = [1]}}
          : <104 i1> to <8 i1>
        %v = arith.extui %u : <8 i1> to <8>""",
    ),
    "carried": (
        "2x3",
        """%v = scf.for %n = %c0 to %i step %c1 iter_args(%t = %a) -> <2x3> {
        %p = index.cmp eq(%n, %c2)
        %u = scf.if %p -> <2x3> { scf.yield %a : <2x3> } else {
        %w = arith.addi %t, %a : <2x3>  scf.yield %w : <2x3> }
        scf.yield %u : <2x3> }""",
    ),
    "reduction": (
        "1",
        """%t = vector.reduction <xor>, %row, %x : <8> into i64
        %v = vector.broadcast %t : i64 to <1>""",
    ),
    "masked reduction": (
        "2",
        """%t = vector.mask %some { vector.reduction <minsi>, %row : <8> into i64 } : <8 i1> ->
          i64
        %u = vector.mask %some { vector.reduction <mul>, %row : <8> into i64 } : <8 i1> ->
          i64
        %v = vector.from_elements %t, %u : <2>""",
    ),
    "multi_reduction": ("4", "%v = vector.multi_reduction <maxsi>, %b, %four [0] : <3x4> to <4>"),
    "contract": (
        "4x2",
        f"""%t = vector.broadcast %x : i64 to <4x2>
        %v = vector.contract {PRODUCT} %a, %b, %t : <2x3>, <3x4> into <4x2>""",
    ),
    "outer product": ("4x8", "%v = vector.outerproduct %four, %row : <4>, <8>"),
    "axpy": (
        "8",
        """%v = vector.outerproduct %row, %x, %row {kind = #vector.kind<minsi>} : <8>, i64""",
    ),
    "padded read": ("3x5", "%v = vector.transfer_read %m0[%i, %i], %pad : G, <3x5>"),
    "masked transposed read": (
        "3x2",
        f"""%v = vector.transfer_read %m0[%j, %i], %pad, %corner {{{TRANSPOSED}}} : G, <3x2>""",
    ),
    "broadcast read": (
        "4x2",
        """%v = vector.transfer_read %m0[%i, %j], %pad {in_bounds = [false, true],
          permutation_map = affine_map<(i, j) -> (i, 0)>} : G, <4x2>""",
    ),
    "read under a mask": (
        "2x3",
        """%v = vector.mask %corner { vector.transfer_read %m0[%j, %j], %pad : G, <2x3> } :
          <2x3 i1> -> <2x3>""",
    ),
    "masked load": (
        "8",
        """%v = vector.maskedload %m0[%j, %c0], %some, %row : G, <8 i1>, <8> into <8>""",
    ),
    "expanding load": (
        "8",
        """%v = vector.expandload %m0[%j, %c0], %some, %row : G, <8 i1>, <8> into <8>""",
    ),
    "gather": (
        "8",
        """%t = arith.constant dense<[7, 0, 3, 3, 1, 6, 2, 5]> : <8 i16>
        %v = vector.gather %m0[%j, %c0][%t], %some, %row : G, <8 i16>, <8 i1>, <8> into <8>""",
    ),
    "clipped write": (
        "8x8",
        f"""{SCRATCH}
        vector.transfer_write %b, %s[%i, %i] {{{TRANSPOSED}}} : <3x4>, G {WHOLE}""",
    ),
    "masked write": (
        "8x8",
        f"""{SCRATCH}
        vector.mask %corner {{ vector.transfer_write %a, %s[%i, %j] : <2x3>, G }} : <2x3 i1>
          {WHOLE}""",
    ),
    "masked stores": (
        "8x8",
        f"""{SCRATCH}
        vector.maskedstore %s[%c0, %c0], %some, %row : G, <8 i1>, <8>
        vector.compressstore %s[%c1, %c0], %some, %row : G, <8 i1>, <8>
        %t = arith.constant dense<[7, 0, 3, 4, 1, 6, 2, 5]> : <8 i32>
        vector.scatter %s[%c2, %c0][%t], %some, %row : G, <8 i32>, <8 i1>, <8> {WHOLE}""",
    ),
    "memory of vectors": (
        "2x3",
        """%s = memref.alloca() : memref<3x<2x3>>
        %t = arith.addi %a, %a : <2x3>
        affine.for %n = 0 to 3 { memref.store %a, %s[%n] : memref<3x<2x3>> }
        memref.store %t, %s[%j] : memref<3x<2x3>>
        %v = memref.load %s[%c1] : memref<3x<2x3>>""",
    ),
    "type_cast": (
        "8x8",
        """%t = vector.type_cast %m0 : G to memref<<8x8>>
        %v = memref.load %t[] : memref<<8x8>>""",
    ),
}


def spelled(text):
    def vector(match):
        return f"vector<{match[1]}x{match[2] or 'i64'}>"

    return re.sub(r"\bG\b", GRID, re.sub(r"(?<!dense)<(\d[\dx]*)(?: (\w+))?>", vector, text))


def body_of(shape, body):
    count = np.prod([int(each) for each in shape.split("x")])
    store = f"""%flat = vector.shape_cast %v : <{shape}> to <{count}>
        %c64 = index.constant 64  %at = index.mul %i, %c64
        vector.store %flat, %m1[%at] : {OUT}, <{count}>"""
    return spelled(f"{START} {body} {store}")


def kernels():
    return [kernel_of(*each) for each in CASES.values()]


def kernel_of(shape, body):
    return kernel(f"%m0: {GRID}, %m1: {OUT}", f"%i = gpu.block_id x {body_of(shape, body)}")


def on_the_device(shape, body):
    out = np.zeros(512, np.int64)
    return lowering.run(kernel_of(shape, body), DATA, out, grid=8, features=lowering.ALL_TYPES)[1]


@pytest.mark.parametrize(("shape", "body"), CASES.values(), ids=CASES)
def test_it_agrees_with_the_cpu(shape, body):
    arrays = [DATA, np.zeros(512, np.int64)]
    square = r"vector.load (%\w+\[[^]]*]) (: \S+ vector<\dx\dx)"  # MLIR lowers only a transfer.
    text = re.sub(square, r"vector.transfer_read \1, %pad \2", body_of(shape, body))
    expected = lowering.on_the_cpu(arrays, [GRID, OUT], text, 8)
    assert expected.any()
    assert on_the_device(shape, body).tolist() == expected.tolist()


def computed(shape, body):
    """For what MLIR 22 cannot run: the result where %i is 2."""
    sizes = [int(each) for each in shape.split("x")]
    return on_the_device(shape, body)[128:][: np.prod(sizes)].reshape(sizes).tolist()


A, B, FOUR = DATA[2:4, :3], DATA[:3, 2:6], DATA[2, 2:6]


def test_scans():
    scan = (
        "%v, %t = vector.scan <add>, %b, %four {{inclusive = {}, reduction_dim = 0}} : <3x4>, <4>"
    )
    assert computed("3x4", scan.format("true")) == B.cumsum(0).tolist()
    assert computed("3x4", scan.format("false")) == (B.cumsum(0) - B + FOUR).tolist()


def test_a_row_at_a_position_that_is_computed():
    assert computed("4", "%v = vector.extract %b[%j] : <4> from <3x4>") == B[2].tolist()
    found = computed("3x4", "%v = vector.insert %four, %b[%k] : <4> into <3x4>")
    assert found == [FOUR.tolist(), *B[1:].tolist()]


def test_a_masked_contraction():
    body = f"""%t = arith.constant dense<1> : <4x2>
        %p = vector.create_mask %c1, %c3, %j : <2x4x3 i1>
        %v = vector.mask %p {{ vector.contract {PRODUCT} %a, %b, %t : <2x3>, <3x4> into <4x2> }}
          : <2x4x3 i1> -> <4x2>"""
    expected = np.ones((2, 4), np.int64)
    expected[:1, :3] += A[:1, :2] @ B[:2, :3]
    assert computed("4x2", body) == expected.T.tolist()


def test_narrow_factors_are_extended_with_their_signs():
    body = f"""%t = vector.broadcast %x : i64 to <4x2>
        %l = arith.trunci %a : <2x3> to <2x3 i8>
        %r = arith.trunci %b : <3x4> to <3x4 i8>
        %v = vector.contract {PRODUCT} %l, %r, %t : <2x3 i8>, <3x4 i8> into <4x2>"""
    assert computed("4x2", body) == ((A @ B).T + DATA[2, 1]).tolist()


def test_a_contraction_of_halves_adds_in_single():
    body = f"""%z = index.constant 0  %l = vector.load %a[%z, %z] : memref<8x8xf16>, <8x8 f16>
        %t = vector.load %c[%z, %z] : memref<8x8xf32>, <8x8 f32>
        %v = vector.contract {PRODUCT} %l, %l, %t : <8x8 f16>, <8x8 f16> into <8x8 f32>
        vector.store %v, %c[%z, %z] : memref<8x8xf32>, <8x8 f32>"""
    text = kernel("%a: memref<8x8xf16>, %c: memref<8x8xf32>", spelled(body))
    _, found = lowering.run(text, DATA.astype("f2"), np.ones((8, 8), "f4"), features=["float16"])
    assert found.tolist() == ((DATA @ DATA).T + 1).tolist()


def test_what_would_unroll_too_far_is_refused_at_once():
    body = f"""%z = index.constant 0  %l = vector.load %a[%z, %z] : memref<99x99xf32>, <99x99 f32>
        %v = vector.contract {PRODUCT} %l, %l, %l : <99x99 f32>, <99x99 f32> into <99x99 f32>
        vector.store %v, %a[%z, %z] : memref<99x99xf32>, <99x99 f32>"""
    with pytest.raises(InputError, match="would add over 200,000 ops"):
        lowering.compiled(kernel("%a: memref<99x99xf32>", spelled(body)))
