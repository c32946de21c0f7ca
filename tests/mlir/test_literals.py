"""Two spellings have one hash exactly when MLIR reads them as one attribute."""

import random
import struct

import pytest

from samebytes import fingerprint, optimize
from tests.support import tools

SPELLINGS = """
    255 : i8 | -1 : i8 | 0xFF : i8 | 255 : ui8 | -1 : si8 | 255 : i16 | 255 | 255 : i64
    255 : index | true | 1 : i1 | -1 : i1 | false | [255] | [255 : i64] | [0xff : i64] | {a = 0xff}
    {a = 255} | 0.1 | 1.0e-1 : f64 | 0.1 : f32 | 0.100000001 : f32 | 0x3DCCCCCD : f32 | 0.1 : f16
    0.09998 : f16 | 0.1 : bf16 | 0x3DCD : bf16 | 0.0 : f32 | -0.0 : f32 | 0x80000000 : f32
    1.0e-46 : f32 | 1.e-45 : f32 | 0x7FC00000 : f32 | 0x7fc00001 : f32 | 0x7F800000 : f32
    1.0e39 : f32 | 65519.0 : f16 | 65520.0 : f16 | [0x7FF0000000000000 : f64]
    [0x7FF0000000000000] | 1.5 : f8E4M3FN | 15.0e-1 : f8E4M3FN | array<i8: 255, 1>
    array<i8: -1, 0x1> | array<f32: 1.0> | array<f32: 0x3F800000> | array<i8>
    dense<1> : tensor<2xi8> | dense<[1, 1]> : tensor<2xi8> | dense<"0x0101"> : tensor<2xi8>
    dense<"0x01"> : tensor<2xi8> | dense<[1, 255]> : tensor<2xi8> | dense<"0x01ff"> : tensor<2xi8>
    dense<[[1], [255]]> : tensor<2x1xi8> | dense<"0x01ff"> : tensor<2x1xi8>
    dense<> : tensor<0xi8> | dense<[0.0, -0.0]> : vector<2xf32> | dense<0.0> : vector<2xf32>
    dense<[true, true]> : tensor<2xi1> | dense<true> : tensor<2xi1> | dense<[1, 0]> : tensor<2xi1>
    dense<[true, false]> : tensor<2xi1> | affine_map<(i, j)[n] -> (j + n)>
    affine_map<(d0, d1)[s0] -> (d1 + s0)> | affine_map<(d1, d0)[s0] -> (d1 + s0)>
    affine_set<(i)[n] : (n - i >= 0)> | affine_set<(d0)[s0] : (s0 - d0 >= 0)> | (i32) -> (i32)
    (i32) -> i32 | memref<4xf32, affine_map<(i) -> (i * 2)>>
    memref<4xf32, affine_map<(d0) -> (d0 * 2)>> | loc("f":1:2) | #place | loc(#place)
"""


def holder(attribute):
    return f'"my.op"() {{a = {attribute}}} : () -> ()\n'


def as_mlir_reads(text):
    lines = tools.mlir_opt(text, "--mlir-print-local-scope").splitlines()
    return [line for line in lines if "my.op" in line]


def test_hashes_agree_exactly_where_mlir_does():
    place = '#place = loc("f":1:2)\n'
    ops = [
        holder(each.strip()) for line in SPELLINGS.strip().splitlines() for each in line.split("|")
    ]
    theirs = as_mlir_reads(place + "".join(ops))
    ours = [fingerprint(place + op) for op in ops]
    assert [ours.index(each) for each in ours] == [theirs.index(each) for each in theirs]
    assert as_mlir_reads(optimize(place + "".join(ops))) == theirs


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_a_float_keeps_its_bits(type):
    generator, width = random.Random(0), int(type[-2:])
    numbers = [f"0x{generator.getrandbits(width):X}" for _ in range(500)]
    numbers += [
        f"{generator.uniform(-9, 9) * 10 ** generator.randint(-46, 38):.9e}" for _ in range(500)
    ]
    text = "".join(holder(f"{each} : {type}") for each in numbers)
    assert as_mlir_reads(optimize(text)) == as_mlir_reads(text)


def test_a_long_list_is_its_bytes():
    data = struct.pack("<200f", *range(200)).hex()
    listed = ", ".join(f"{each}.0" for each in range(200))
    keys = {
        fingerprint(holder(f"dense<{each}> : tensor<200xf32>"))
        for each in (f'"0x{data}"', f"[{listed}]")
    }
    assert len(keys) == 1


@pytest.mark.parametrize(
    "attribute", ["256 : i8", "-1 : ui8", "1 : f32", "dense<[1]> : tensor<2xi8>"]
)
def test_what_mlir_would_refuse_stays_as_it_is(attribute):
    assert attribute in optimize(holder(attribute))
