"""Cooperative matrices. Lavapipe has those of 8 by 8."""

import numpy as np
import pytest

from samebytes import InputError
from tests.lowering.samples import matrix_product
from tests.support import lowering, shaders
from tests.support.lowering import kernel

FEATURES = ["cooperative-matrix", "float16", "int8"]
A, B = np.random.default_rng(0).integers(-9, 9, (2, 8, 16))
C = np.random.default_rng(1).integers(1, 9, (8, 8))
SUM = A[:, :8] @ B[:, :8] + A[:, 8:] @ B[:, 8:] + C


def multiplied(text, factors="f2", total="f4"):
    arrays = A.astype(factors), B.astype(factors), C.astype(total)
    return lowering.run(text, *arrays, features=FEATURES)[2]


def test_products_in_a_loop():
    assert multiplied(matrix_product(8)).tolist() == SUM.tolist()
    assert multiplied(matrix_product(8, transpose=", transpose")).tolist() == (A @ B.T + C).tolist()


def test_integers_have_the_sign_of_their_matrix():
    assert multiplied(matrix_product(8, "si8", "i32"), "i1", "i4").tolist() == SUM.tolist()
    text = matrix_product(8, "ui8", "i32", transpose=", transpose")
    assert multiplied(text, "u1", "i4").tolist() == (A % 256 @ (B.T % 256) + C).tolist()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[("addf", SUM + C), ("subf", SUM - C), ("mulf", SUM * C), ("divf", SUM / C)],
        *[("maxf", np.maximum(SUM, C)), ("minf", np.minimum(SUM, C)), ("negatef", -SUM)],
        *[("addi", SUM + C), ("subi", SUM - C), ("muli", SUM * C), ("negates", -SUM)],
        *[("divs", np.trunc(SUM / C)), ("divu", (SUM % 2**32 // C).astype("i4"))],
    ],
)
def test_an_op_on_each_element(name, expected):
    operands = "%d : (!C)" if "negate" in name else "%d, %c : (!C, !C)"
    after = f"%e = gpu.subgroup_mma_elementwise {name} {operands} -> !C"
    types, dtypes = (
        (("f16", "f32"), ("f2", "f4")) if name[-1] == "f" else (("si8", "i32"), ("i1", "i4"))
    )
    found = multiplied(matrix_product(8, *types, after), *dtypes)
    np.testing.assert_allclose(found, expected, rtol=1e-6 * (name == "divf"))


def test_a_constant_and_a_threads_own_elements():
    after = """%half = arith.constant 0.5 : f32  %k = gpu.subgroup_mma_constant_matrix %half : !C
        %x0 = gpu.subgroup_mma_extract_thread_local %c[%z] : !C -> f32
        %e = gpu.subgroup_mma_insert_thread_local %x0, %k[%z] : f32, !C -> !C"""
    found = multiplied(matrix_product(8, after=after))
    assert [(found == C).sum(), (found == 0.5).sum()] == [8, 56]


def test_a_tile_passes_through_shared_memory_and_is_widened():
    half, single = [f'!gpu.mma_matrix<8x8x{each}, "COp">' for each in ("f16", "f32")]
    body = f"""%t = gpu.thread_id x  %z = index.constant 0  %s = memref.alloc() : memref<8x8xf16, 3>
        %v = vector.load %a[%t, %z] : memref<8x8xf16>, vector<8xf16>
        vector.store %v, %s[%t, %z] : memref<8x8xf16, 3>, vector<8xf16>  gpu.barrier
        %x = gpu.subgroup_mma_load_matrix %s[%z, %z] {{leadDimension = 8 : index}}
          : memref<8x8xf16, 3> -> {half}
        %y = gpu.subgroup_mma_elementwise extf %x : ({half}) -> {single}
        gpu.subgroup_mma_store_matrix %y, %m[%z, %z] {{leadDimension = 8 : index, transpose}}
          : {single}, memref<8x8xf32>"""
    text = kernel("%a: memref<8x8xf16>, %m: memref<8x8xf32>", body, size=8)
    _, found = lowering.run(text, C.astype("f2"), np.zeros((8, 8), "f4"), features=FEATURES)
    assert found.tolist() == C.T.tolist()
    listing = shaders.disassemble(lowering.binary(text, features=FEATURES))
    assert listing.count("NonPrivatePointer") == 9


def test_what_is_missing_is_named():
    with pytest.raises(InputError, match="needs --enable cooperative-matrix"):
        lowering.compiled(matrix_product(16), features=["float16"])
    arrays = [np.zeros((16, 32), "f2")] * 2 + [np.zeros((16, 16), "f4")]
    with pytest.raises(InputError, match=r"needs the matrices 16x16xf16.* but it has only 8x8"):
        lowering.run(matrix_product(16), *arrays, features=FEATURES)


@pytest.mark.parametrize("lanes", [2, 4])
@pytest.mark.parametrize("transpose", ["", ", transpose"])
def test_in_a_memref_of_vectors_the_lead_dimension_counts_those(lanes, transpose):
    rows, tile = f"memref<8x{16 // lanes}xvector<{lanes}xf32>>", '!gpu.mma_matrix<8x8xf32, "COp">'
    lead = f"leadDimension = {16 // lanes} : index"
    body = f"""%z = index.constant 0  %half = index.constant {8 // lanes}
        %x = gpu.subgroup_mma_load_matrix %a[%z, %half] {{{lead}{transpose}}} : {rows} -> {tile}
        gpu.subgroup_mma_store_matrix %x, %b[%z, %z] {{{lead}}} : {tile}, {rows}"""
    source = np.arange(128, dtype="f4").reshape(8, -1, lanes)
    text = kernel(f"%a: {rows}, %b: {rows}", body, size=8)
    _, found = lowering.run(text, source, source * 0, features=FEATURES)
    right = source.reshape(8, 16)[:, 8:]
    assert found.reshape(8, 16)[:, :8].tolist() == (right.T if transpose else right).tolist()
