"""Each attribute that a rule interprets, as every MLIR prints it."""

import operator
import re
import struct

import numpy as np
import pytest

from samebytes import InputError, Reader
from samebytes.lowering import compile_kernels
from tests.support import lowering, shaders, tools

VERSIONS = [15, 16, 19, 22]
each_version = pytest.mark.parametrize("version", VERSIONS)


def tool(version):
    return tools.require(f"mlir-opt-{version}")


def generic(text, version):
    return tools.output_of(tool(version), "--mlir-print-op-generic", input=text)


def module(body, attributes="", arguments="%m: memref<64xi32>"):
    return f"""gpu.module @m {{ gpu.func @main({arguments}) kernel {attributes} {{
        %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index  %c8 = arith.constant 8 : index
        {body}
        gpu.return }} }}"""


def binary(text, **options):
    return lowering.binary(text, workgroup_size=[1, 1, 1], **options)


def results(binaries, start):
    jobs = [shaders.job(each, [np.array(start, "i4").tobytes()]) for each in binaries]
    return [list(np.frombuffer(buffers[0], "i4")) for buffers in shaders.run(jobs)]


def unsigned(function):
    return lambda a, b: function(a, b, key=lambda n: n % 2**32)


ATOMICS = {
    "addi": operator.add,
    "assign": lambda _, b: b,
    "andi": operator.and_,
    "ori": operator.or_,
    "maxs": max,
    "mins": min,
    "maxu": unsigned(max),
    "minu": unsigned(min),
}


def atomics(kinds):
    return module(
        "%v = arith.constant 6 : i32\n"
        + "".join(
            f"""%i{n} = arith.constant {n} : index
            memref.atomic_rmw {kinds[n // 2]} %v, %m[%i{n}] : (i32, memref<64xi32>) -> i32\n"""
            for n in range(2 * len(kinds))
        )
    )


@each_version
def test_atomics_keep_their_kinds(version):
    kinds = ATOMICS | ({"xori": operator.xor} if version >= 22 else {})
    text = atomics(list(kinds))
    binaries = [binary(each, mlir_opt=tool(version)) for each in (text, generic(text, version))]
    binaries += [binary(text), binary(generic(text, version))]  # Its types tell which it is.
    expected = [function(old, 6) for function in kinds.values() for old in (-11, 3)]
    for found in results(binaries, [-11, 3] * 32):
        assert found[: len(expected)] == expected


@pytest.mark.parametrize(("version", "kind"), [(19, "assign"), (19, "ori"), (22, "mins")])
def test_a_generic_file_that_could_mean_two_things_is_refused(version, kind):
    text = atomics([kind])
    printed = generic(text, version)
    inside_custom = re.sub(r'.*"gpu.module_end".*', "", f"module {{\n{printed} }}")
    for each in (printed, inside_custom):
        with pytest.raises(InputError, match=r"up to MLIR 21 and .* --mlir-opt TOOL"):
            binary(each)
    assert binary(printed, mlir_opt=tool(version)) == binary(text)


@pytest.mark.parametrize("version", [16, 22])
def test_bytecode_says_which_mlir_wrote_it(version):
    text = atomics(["assign", "mins"]).replace("gpu.module @m", "module")
    text = text.replace("gpu.func", "func.func").replace("gpu.return", "return")
    text = text.replace("kernel", "attributes {gpu.kernel}")
    data = tools.run(tool(version), "--emit-bytecode", input=text.encode(), text=False).stdout
    assert binary(data) == binary(text)


def test_compiling_twice_reads_the_numbers_alike():
    program = Reader(mlir_opt=tool(19)).read(atomics(["assign", "ori"]))
    first, second = [compile_kernels(program, None, [1, 1, 1]).shader.spirv() for _ in range(2)]
    assert first == second


def body(version):
    """It reads the first 32 numbers, and stores a result of each kind after them."""
    part = "memref<2x?xi32, affine_map<(d0, d1)[s0] -> (d0 * 8 + s0 + d1)>>"
    cast = "memref<?xi32, affine_map<(d0)[s0, s1] -> (d0 * s1 + s0)>>"
    shape = "output_shape [%c8, 8]" if version >= 19 else ""
    maximum = "maximumf" if version >= 19 else "maxf"
    text = f"""%v = vector.load %m[%c0] : memref<64xi32>, vector<4xi32>
        %pad = arith.constant 0 : i32
        %w = vector.transfer_read %m[%c8], %pad {{in_bounds = [true]}}
          : memref<64xi32>, vector<4xi32>
        %s = vector.shuffle %v, %w [7, 2, 5, 0] : vector<4xi32>, vector<4xi32>
        %r0 = vector.extract %s[2] : {"i32 from" * (version >= 19)} vector<4xi32>
        %t = vector.insert %r0, %s[1] : i32 into vector<4xi32>
        %r1 = vector.reduction <add>, %t : vector<4xi32> into i32
        %r2 = vector.reduction <maxsi>, %t : vector<4xi32> into i32
        %any = memref.cast %m : memref<64xi32> to memref<?xi32>
        %grid = memref.expand_shape %any [[0, 1]] {shape} : memref<?xi32> into memref<?x8xi32>
        %rows = memref.dim %grid, %c0 : memref<?x8xi32>
        %part = memref.subview %grid[%c1, 2] [2, %c2] [1, 1] : memref<?x8xi32> to {part}
        %columns = memref.dim %part, %c1 : {part}
        %r3 = memref.load %part[%c1, %c1] : {part}
        %cast = memref.reinterpret_cast %m to offset: [%columns], sizes: [%c2], strides: [%rows]
          : memref<64xi32> to {cast}
        %r4 = memref.load %cast[%c1] : {cast}
        %r5 = affine.for %k = %c1 to 9 step 3 iter_args(%sum = %pad) -> i32 {{
          %x = affine.load %m[%k * 2] : memref<64xi32>  %y = arith.addi %sum, %x : i32
          affine.yield %y : i32 }}
        %less = arith.cmpi slt, %r0, %r1 : i32  %more = arith.cmpi ugt, %r0, %r1 : i32
        %order = arith.cmpi ugt, %less, %more : i1
        %r6 = arith.extui %order : i1 to i32
        %f = arith.sitofp %r0 : i32 to f32  %g = arith.sitofp %r1 : i32 to f32
        %h = arith.{maximum} %f, %g : f32  %below = arith.cmpf olt, %f, %h : f32
        %r7 = arith.select %below, %r3, %r4 : i32
        %depth = gpu.block_dim z  %r8 = arith.index_cast %depth : index to i32"""
    stores = [f"affine.store %r{n}, %m[{32 + n}] : memref<64xi32>" for n in range(9)]
    return "\n".join([text, *stores])


@each_version
def test_positions_sizes_maps_and_predicates_are_read_alike(version):
    text = module(body(version))
    binaries = [
        lowering.binary(generic(text, version), workgroup_size=[1, 1, 3]),
        lowering.binary(text, workgroup_size=[1, 1, 3], mlir_opt=tool(version)),
    ]
    for found in results(binaries, range(64)):
        assert found[32:41] == [9, 29, 11, 19, 10, 24, 1, 19, 3]


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_index_ops_and_switches_are_read_alike(version):
    text = module("""%two = index.constant 2  %t = gpu.thread_id x  %n = index.add %t, %two
        %less = index.cmp slt(%t, %n)  %k = arith.select %less, %n, %t : index
        %r = scf.index_switch %k -> i32
        case 2 { %a = arith.constant 7 : i32  scf.yield %a : i32 }
        default { %a = arith.constant 9 : i32  scf.yield %a : i32 }
        %s = gpu.subgroup_reduce add %r : (i32) -> i32
        memref.store %s, %m[%c0] : memref<64xi32>""")
    assert binary(text, mlir_opt=tool(version)) == binary(text)


@pytest.mark.parametrize(
    ("version", "stated"),
    [
        (15, "spv.entry_point_abi = #spv.entry_point_abi<local_size = dense<2> : vector<3xi32>>"),
        (16, "spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 2, 2]>"),
        (16, "gpu.known_block_size = array<i32: 2, 2, 2>"),
        (19, "known_block_size = array<i32: 2, 2, 2>"),
    ],
)
def test_a_stated_size_wins_over_the_option(version, stated):
    text = module("", f"attributes {{{stated}}}")
    result = lowering.compiled(text, workgroup_size=[7, 1, 1], mlir_opt=tool(version))
    assert result.interfaces[0].workgroup_size == [2, 2, 2]


def test_host_code_in_the_old_spv_dialect_is_left_behind():
    host = 'func.func @host() -> i32 { %0 = "spv.Undef"() : () -> i32  return %0 : i32 }'
    text = atomics(["addi"])
    assert binary(text + host) == binary(text)


def test_a_layout_may_be_a_linear_map():
    type = "memref<2x2xi32, affine_map<(d0, d1)[s0] -> (d0 * s0 + 1 + d1 * 3)>>"
    store = f"%v = arith.constant 5 : i32  memref.store %v, %m[%c1, %c1] : {type}"
    shader = binary(module(store, arguments=f"%m: {type}"), mlir_opt=tool(15))
    ((out,),) = shaders.run([shaders.job(shader, [bytes(64)], pushed=struct.pack("i", 10))])
    assert list(np.flatnonzero(np.frombuffer(out, "i4"))) == [14]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("array<i64: 7, 2, 5, 0>", '"7, 2, 5, 0"'),
        ("static_position = array<i64: 2>", "static_position = 2 : i64"),
        ("#gpu<dim z>", "#my.dim<z>"),
        ("#vector.kind<add>", "#my.kind<add>"),
        ("predicate = 2 : i64", 'predicate = "slt"'),
        ("step = 3 : index", "step = #my.step<3>"),
    ],
)
def test_an_unknown_spelling_is_refused(old, new):
    text = generic(module(body(22)), 22)
    assert old in text
    with pytest.raises(InputError, match="spelled in no way that samebytes knows"):
        binary(text.replace(old, new))
