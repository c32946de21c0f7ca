"""One arena, viewed as several types."""

import struct

import numpy as np
import pytest

from samebytes import optimize
from tests.support import lowering, shaders
from tests.support.lowering import kernel

TYPES = {"i8": "i1", "i16": "i2", "f16": "f2", "i32": "i4", "f32": "f4", "i64": "i8", "f64": "f8"}
TYPES |= {"index": "i4", "vector<2xf16>": "2f2", "vector<4xi8>": "4i1", "vector<2xf64>": "2f8"}


def reversing(n, type):
    """Through shared memory of its own, from `%a{n}` and back."""
    row, shared = f"memref<16x{type}>", f"memref<16x{type}, 3>"
    return f"""%s{n} = memref.alloc() : {shared}
        %v{n} = memref.load %a{n}[%t] : {row}  memref.store %v{n}, %s{n}[%t] : {shared}  gpu.barrier
        %w{n} = memref.load %s{n}[%u] : {shared}  memref.store %w{n}, %a{n}[%t] : {row}  gpu.barrier
        """


def test_what_merging_wrote_compiles_to_as_few_bytes():
    body = "%t = gpu.thread_id x  %last = index.constant 15  %u = index.sub %last, %t\n"
    body += "".join(reversing(n, type) for n, type in enumerate(TYPES))
    arguments = ", ".join(f"%a{n}: memref<16x{type}>" for n, type in enumerate(TYPES))
    merged = optimize(kernel(arguments, body, size=16), "merge-shared-memory")
    result = lowering.compiled(merged, "vulkan1.2", lowering.ALL_TYPES)
    assert result.interfaces[0].shared_bytes == 16 * 16
    arrays = [np.zeros(16, each) for each in TYPES.values()]
    for array in arrays:
        array[:] = np.random.default_rng(0).integers(-128, 128, array.shape)
    (found,) = shaders.run([shaders.job(result.shader.spirv(), [a.tobytes() for a in arrays])])
    assert found == [array[::-1].tobytes() for array in arrays]


@pytest.mark.parametrize("space", [", 3", ""])
def test_bytes_stored_as_one_type_are_loaded_as_another(space):
    arena, words, flags = (f"memref<{each}{space}>" for each in ("16xi8", "2xi32", "4xi1"))
    atomic = f"memref.atomic_rmw addi %one, %words[%c1] : (i32, {words}) -> i32" * bool(space)
    body = f"""%c0 = index.constant 0  %c1 = index.constant 1  %c4 = index.constant 4
        %arena = memref.alloca() : {arena}  %one = arith.constant 1 : i32
        affine.for %k = 0 to 16 {{ %b = arith.index_cast %k : index to i8
          memref.store %b, %arena[%k] : {arena} }}
        %flags = memref.view %arena[%c4][] : {arena} to {flags}
        %no = arith.constant false  memref.store %no, %flags[%c1] : {flags}
        %words = memref.view %arena[%c4][] : {arena} to {words}  {atomic}
        %v = vector.load %words[%c0] : {words}, vector<2xi32>
        %flag = memref.load %flags[%c1] : {flags}  %zeros = arith.constant dense<0> : vector<2xi32>
        %r = arith.select %flag, %zeros, %v : vector<2xi32>
        vector.store %r, %m[%c0] : memref<2xi32>, vector<2xi32>"""
    binary = lowering.binary(kernel("%m: memref<2xi32>", body), features=["int8"])
    ((out,),) = shaders.run([shaders.job(binary, [bytes(8)])])
    assert list(out) == [4, 0, 6, 7, 8 + bool(space), 9, 10, 11]


def test_a_storage_buffer_may_have_several_types():
    body = """%z = index.constant 0  %f = memref.view %m[%z][] : memref<12xi8> to memref<f32>
        memref.store %x, %f[] : memref<f32>  %c4 = index.constant 4  %c1 = index.constant 1
        %i = memref.view %m[%c4][] : memref<12xi8> to memref<2xindex>
        memref.store %n, %i[%c1] : memref<2xindex>"""
    text = kernel("%m: memref<12xi8>, %x: f32, %n: index", body)
    (found,) = lowering.run(text, np.zeros(12, "i1"), 1.5, -7)
    assert found.tobytes() == struct.pack("<f2i", 1.5, 0, -7)
