import json
import random
import re
import struct

import numpy as np
import pytest

from samebytes import InputError, Reader, compile_shader, optimize
from samebytes.legalize import RuleSet
from samebytes.lowering import Vulkan, compiler
from samebytes.lowering.rules.op_table import built_in_rules
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.vulkan import FEATURES, RELAXED_FLOATS
from samebytes.planning import plan_kernels
from tests.lowering import samples
from tests.support import lowering, shaders, tools
from tests.support.examples import EXAMPLES
from tests.support.lowering import kernel
from tests.support.scramble import scramble

each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda each: each.path.stem)


def shared_bytes(binary):
    return sum(each.size for each in plan_kernels(Reader().read(binary))[0].buffers)


@each_example
def test_an_example_matches_numpy(example):
    text = example.path.read_text()
    binaries = [
        lowering.binary(text, version) for version in ("vulkan1.0", "vulkan1.1", "vulkan1.3")
    ]
    binaries.append(lowering.binary(optimize(text, "merge-shared-memory")))
    for buffers in shaders.run([example.job(each) for each in binaries]):
        example.check(buffers)
    assert [shared_bytes(each) for each in binaries] == [example.shared_bytes] * 4


@each_example
def test_spelling_and_the_order_of_rules_do_not_matter(example, monkeypatch):
    text = tools.generic(example.path.read_text())
    binary = lowering.binary(example.path.read_text())
    for seed in range(4):

        def shuffled(*arguments, seed=seed):
            rules = built_in_rules(*arguments)
            return random.Random(seed).sample(rules, len(rules))

        monkeypatch.setattr(compiler, "built_in_rules", shuffled)
        assert lowering.binary(scramble(text, seed)) == binary


@pytest.mark.parametrize("text", samples.newer_kernels(), ids=range(5))
@pytest.mark.parametrize(
    "features", [[], [f for f in FEATURES if f != RELAXED_FLOATS]], ids=["plain", "all features"]
)
def test_nor_for_rules_with_several_forms_or_for_a_message(text, features, monkeypatch):
    def outcome():
        try:
            result = lowering.compiled(text, features=features, explain=True)
        except InputError as error:
            return str(error)
        return result.shader.spirv(), result.interface_json(), result.outcome.explanation()

    expected = outcome()
    for seed in range(3):
        shuffle = random.Random(seed).sample
        monkeypatch.setattr(
            compiler, "built_in_rules", lambda *c, s=shuffle: s(r := built_in_rules(*c), len(r))
        )
        assert outcome() == expected
    if not isinstance(expected, str):
        respelled = scramble(tools.generic(text), 0)
        assert lowering.binary(respelled, features=features) == expected[0]


def test_the_built_in_rules_have_no_tie_and_no_dead_end():
    rules = built_in_rules(Context(Reader().read("").module, Vulkan(), None))
    rule_set = RuleSet(rules, Vulkan().target())
    assert rule_set.ties() == []
    assert [each for rule in rules for each in rule_set.dropped(rule.root)] == []


GRID = "memref<8x8xi64>"
HELPERS = f"""func.func @pick(%a: i64, %m: {GRID}, %i: index) -> (i64, i64) {{
      %v = memref.load %m[%i, %i] : {GRID}  %s = arith.addi %a, %v : i64
        return %s, %a : i64, i64 }}
    memref.global "private" constant @table : memref<200xi64> = dense<{list(range(-99, 301, 2))}>"""

BODIES = {
    "parallel loops": """%r = scf.parallel (%k, %n) = (%c0, %c1) to (%c2, %i) step (%c1, %c2)
          init (%x) -> i64 {
        %v = memref.load %m0[%k, %n] : memref<8x8xi64>
        scf.reduce(%v : i64) { ^bb(%a: i64, %b: i64): %s = arith.addi %a, %b : i64
          scf.reduce.return %s : i64 } }""",
    "loops": """%r = scf.for %k = %c1 to %i step %c2 iter_args(%s = %x) -> i64 {
          %w:2 = scf.while (%a = %s, %n = %c0) : (i64, index) -> (i64, index) {
            %go = arith.cmpi ult, %n, %k : index  %b = arith.muli %a, %x : i64
            scf.condition(%go) %b, %n : i64, index
          } do { ^bb0(%a: i64, %n: index): %m = arith.addi %n, %c1 : index
          scf.yield %a, %m : i64, index }
          scf.yield %w#0 : i64 }""",
    "branches": """%low = arith.cmpi slt, %i, %c2 : index
        %r = scf.if %low -> i64 { scf.yield %x : i64 } else {
          %s = scf.index_switch %i -> i64
          case 5 { %y = arith.muli %x, %x : i64  scf.yield %y : i64 }
          case 3 { %y = scf.execute_region -> i64 { %z = arith.addi %x, %x : i64
          scf.yield %z : i64 }
                   scf.yield %y : i64 }
          default { %y = arith.index_cast %i : index to i64  scf.yield %y : i64 }
          scf.yield %s : i64 }""",
    "calls": f"""%p:2 = func.call @pick(%x, %m0, %c1) : (i64, {GRID}, index) -> (i64, i64)
        %q:2 = func.call @pick(%p#0, %m0, %i) : (i64, {GRID}, index) -> (i64, i64)
        %s = arith.muli %p#0, %q#0 : i64  %t = arith.subi %s, %p#1 : i64
        %r = arith.xori %t, %q#1 : i64""",
    "affine": f"""%r = affine.for %k = 1 to 8 step 3 iter_args(%s = %x) -> i64 {{
          %u = affine.for %l = affine_map<(d) -> (d)>(%k) to 8 iter_args(%t = %s) -> i64 {{
            %v = affine.load %m0[%k, (%l * 3 + 1) mod 7] : {GRID}  %w = arith.addi %t, %v : i64
            affine.yield %w : i64 }}
          affine.yield %u : i64 }}""",
    "subviews": f"""%v = memref.subview %m0[1, 0] [3, 8] [2, 1] : {GRID}
        to memref<3x8xi64, strided<[16, 1], offset: 8>>
        %w = memref.subview %v[0, %i] [3, 1] [1, 1] : memref<3x8xi64, strided<[16, 1], offset: 8>>
          to memref<3xi64, strided<[16], offset: ?>>
        %r = memref.load %w[%c2] : memref<3xi64, strided<[16], offset: ?>>""",
    "reshapes": f"""%f = memref.collapse_shape %m0 [[0, 1]] : {GRID} into memref<64xi64>
        %e = memref.expand_shape %f [[0, 1, 2]] output_shape [2, 4, 8] : memref<64xi64>
        into memref<2x4x8xi64>
        %t = memref.transpose %e (a, b, c) -> (c, a, b) : memref<2x4x8xi64>
        to memref<8x2x4xi64, strided<[1, 32, 8]>>
        %c = memref.reinterpret_cast %t to offset: [3], sizes: [%c2], strides: [%i]
          : memref<8x2x4xi64, strided<[1, 32, 8]>> to memref<?xi64, strided<[?], offset: 3>>
        %n = memref.dim %c, %c0 : memref<?xi64, strided<[?], offset: 3>>
        %y = memref.load %t[%i, %c1, %n] : memref<8x2x4xi64, strided<[1, 32, 8]>>
        %z = memref.load %c[%c1] : memref<?xi64, strided<[?], offset: 3>>
        %r = arith.subi %y, %z : i64""",
    "private memory": """%p = memref.alloca() : memref<8xi64>
        %t = memref.get_global @table : memref<200xi64>
        affine.for %k = 0 to 8 { %v = affine.load %t[%k * 20] : memref<200xi64>
        affine.store %v, %p[7 - %k] : memref<8xi64> }
        %r = memref.load %p[%i] : memref<8xi64>""",
    "vectors": f"""%v = vector.load %m0[%i, %c2] : {GRID}, vector<4xi64>
        %w = vector.transfer_read %m0[%c1, %c0], %x {{in_bounds = [true]}} : {GRID}, vector<3xi64>
        %s = vector.shuffle %v, %w [6, 0, 3] : vector<4xi64>, vector<3xi64>
        %k = arith.constant dense<[1, -2, 3]> : vector<3xi64>
        %b = vector.broadcast %x : i64 to vector<3xi64>
        %less = arith.cmpi slt, %s, %b : vector<3xi64>  %d = arith.floordivsi %s, %k : vector<3xi64>
        %e = arith.select %less, %d, %k : vector<3xi1>, vector<3xi64>
        %lane = arith.andi %i, %c1 : index
        %f = vector.insert %x, %e[%lane] : i64 into vector<3xi64>
        %p = memref.alloca() : memref<4xi64>
        vector.store %f, %p[%c1] : memref<4xi64>, vector<3xi64>
        %g = memref.load %p[%c2] : memref<4xi64>
        %h = vector.extract %v[%lane] : i64 from vector<4xi64>
        %j = vector.from_elements %g, %h : vector<2xi64>
        %l = vector.reduction <xor>, %j : vector<2xi64> into i64
        %r = vector.reduction <add>, %f, %l : vector<3xi64> into i64""",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_kernel_agrees_with_the_cpu(name):
    body = f"""%c0 = arith.constant 0 : index  %c1 = index.constant 1
        %c2 = arith.constant 2 : index
        %x = memref.load %m0[%c0, %i] : {GRID}  {BODIES[name]}
        memref.store %r, %m1[%i] : memref<8xi64>"""
    arrays = [np.random.default_rng(0).integers(-999, 999, 64), np.zeros(8, np.int64)]
    program = arrays, [GRID, "memref<8xi64>"], body, 8, HELPERS
    assert list(lowering.on_the_device(*program)) == list(lowering.on_the_cpu(*program))


def test_scalars_and_dynamic_sizes_are_push_constants():
    strided = "memref<2x?xf32, strided<[?, 2], offset: ?>>"
    text = kernel(
        f"%on: i1, %in: {strided}, %scale: f64, %out: memref<?x?xf32>",
        f"""%x = gpu.thread_id x  %y = gpu.block_id x  %v = memref.load %in[%y, %x] : {strided}
        %s = arith.truncf %scale : f64 to f32  %w = arith.mulf %v, %s : f32
        %r = arith.select %on, %w, %v : f32  memref.store %r, %out[%x, %y] : memref<?x?xf32>""",
        size=3,
    )
    result = lowering.compiled(text, features=["float64"])
    (entry,) = json.loads(result.interface_json())["entry_points"]
    assert [
        (each["offset"], each["argument"], each["meaning"]) for each in entry["push_constants"]
    ] == [
        *[(0, 0, "value"), (4, 1, "size 1"), (8, 1, "offset"), (12, 1, "stride 0")],
        *[(16, 2, "value"), (24, 3, "size 0"), (28, 3, "size 1")],
    ]
    assert [(each["binding"], each["argument"]) for each in entry["buffers"]] == [(0, 1), (1, 3)]
    buffers, pushed = (
        [np.arange(20, dtype="f4").tobytes(), bytes(24)],
        struct.pack("4Id2I", 1, 3, 1, 10, 0.5, 3, 2),
    )
    ((_, out),) = shaders.run(
        [shaders.job(result.shader.spirv(), buffers, (2, 1, 1), pushed=pushed)]
    )
    assert list(np.frombuffer(out, "f4")) == [0.5, 5.5, 1.5, 6.5, 2.5, 7.5]


def test_each_kernel_is_an_entry_point_and_host_code_is_left_behind():
    text = """func.func @host() { "my.anything"() : () -> ()  return }
      gpu.module @m {
        gpu.func @count(%m: memref<2xi32>) kernel {
          %one = arith.constant 1 : i32  %zero = arith.constant 0 : index
          %old = memref.atomic_rmw addi %one, %m[%zero] : (i32, memref<2xi32>) -> i32  gpu.return }
        func.func @"size é"(%m: memref<2xi32>)
            attributes {spirv.entry_point_abi
            = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
          %one = arith.constant 1 : index  %size = gpu.block_dim x
          %n = arith.index_cast %size : index to i32
          %most = gpu.subgroup_reduce maxsi %n : (i32) -> i32
          memref.store %most, %m[%one] : memref<2xi32>  return } }"""
    binary = lowering.binary(text, workgroup_size=[5, 2, 1])
    jobs = [shaders.job(binary, [bytes(8)], (3, 1, 1), entry=name) for name in ("count", "size é")]
    assert [struct.unpack("2i", each) for (each,) in shaders.run(jobs)] == [(30, 0), (0, 8)]


@pytest.mark.parametrize("version", ["vulkan1.0", "vulkan1.3"])
def test_narrow_types_bring_their_capabilities(version):
    body = """%i = gpu.thread_id x  %v = memref.load %h[%i] : memref<4xf16>
        %n = arith.fptosi %v : f16 to i8  %s = arith.addi %n, %b : i8
        memref.store %s, %o[%i] : memref<4xi8>"""
    text = kernel("%h: memref<4xf16>, %o: memref<4xi8>, %b: i8", body, size=4)
    result = lowering.compiled(text, version, ["float16", "int8", "preserve-nan"])
    assert bool(result.extensions) == (version == "vulkan1.0")
    job = shaders.job(
        result.shader.spirv(), [np.arange(4, dtype="f2").tobytes(), bytes(4)], pushed=b"\5\0\0\0"
    )
    assert shaders.run([job])[0][1] == bytes([5, 6, 7, 8])


@pytest.mark.parametrize(
    ("op", "type", "features", "rule"),
    [
        ("arith.remsi", "i32", [], "remsi-by-division"),
        ("arith.remsi", "i32", ["signed-remainder"], "remsi"),
        ("math.copysign", "f64", ["float64"], "copysign-by-choice"),
        ("math.copysign", "f64", ["float64", "int64"], "copysign-by-bits"),
    ],
)
def test_the_target_decides_between_rival_rules(op, type, features, rule):
    body = f"%r = {op} %a, %b : {type}  memref.store %r, %m[] : memref<{type}>"
    text = kernel(f"%a: {type}, %b: {type}, %m: memref<{type}>", body)
    steps = lowering.compiled(text, features=features, explain=True).outcome.steps
    assert [step.attempts[-1].rule for step in steps if step.op == op] == [rule]


USE = "memref.store %r, %m[] : memref<f32>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f'%r = "my.op"() : () -> f32 {USE}', "6:14: .*'my.op': no rule converts it"),
        (
            "%d = arith.extf %x : f32 to f64  vector.print %d : f64",
            "6:14: .*f64 needs --enable float64",
        ),
        (
            "%h = arith.truncf %x : f32 to f8E5M2  vector.print %h : f8E5M2",
            "Vulkan has no type for f8E5M2",
        ),
        (
            f"""%v = vector.broadcast %x : f32 to vector<20000xf32>
            %r = vector.reduction <add>, %v : vector<20000xf32> into f32 {USE}""",
            "would add over 200,000 ops",
        ),
        (
            f"""%v = arith.constant dense<1.0> : vector<[4]xf32>
            %r = vector.extract %v[0] : f32 from vector<[4]xf32> {USE}""",
            "'arith.constant': Vulkan has no type for vector",
        ),
        (
            f"""%n = arith.constant 5000000000 : index  %i = arith.index_cast %n : index to i32
            %r = arith.sitofp %i : i32 to f32 {USE}""",
            "5000000000 does not fit in a 32-bit index",
        ),
        ("func.call @again() : () -> ()", "1:.*@again calls itself"),
        ("func.call @elsewhere() : () -> ()", "@elsewhere is not defined here"),
        (
            f"""%n = gpu.thread_id x  %a = memref.alloca(%n) : memref<?xf32>
            %r = memref.load %a[%n] : memref<?xf32> {USE}""",
            "needs a static, row-major memref",
        ),
        (
            """affine.for %k = 0 to 4 { %a = memref.alloc() : memref<f32, 3>
          memref.store %x, %a[] : memref<f32, 3>  gpu.barrier
          %r = memref.load %a[] : memref<f32, 3>  memref.store %r, %m[] : memref<f32> }""",
            "in a loop, with no barrier between",
        ),
        ("affine.for %k = 0 to 4 { func.call @scratch() : () -> () }", "shared memory in a loop"),
    ],
)
def test_what_is_missing_is_named_at_its_place(body, expected):
    around = """func.func @again() { func.call @again() : () -> ()  return }
        func.func private @elsewhere()
        func.func @scratch() { %a = memref.alloc() : memref<index, 3>  %t = gpu.thread_id x
          memref.store %t, %a[] : memref<index, 3>  return }"""
    with pytest.raises(InputError, match=expected):
        lowering.compiled(kernel("%x: f32, %m: memref<f32>", body, around))


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = EXAMPLES[0].path
    result = tools.samebytes("compile", source, "-o", "k.spv", "--interface", "k.json", "--explain")
    assert (tmp_path / "k.spv").read_bytes() == lowering.binary(source.read_text())
    assert json.loads((tmp_path / "k.json").read_text())["entry_points"][0]["workgroup_size"] == [
        16,
        16,
        1,
    ]
    assert re.search(
        r"matmul.mlir:30:17: math.fma\n  fma \(depth 2, benefit 1\): chosen", result.stderr
    )

    (tmp_path / "bad.mlir").write_text(re.sub(r"attributes \{.*?}", "", source.read_text()))
    result = tools.samebytes("compile", "bad.mlir", "-o", "bad.spv", "--interface", "bad.json")
    assert (result.returncode, list(tmp_path.glob("bad.*"))) == (2, [tmp_path / "bad.mlir"])
    assert re.fullmatch(r"bad.mlir:6:3: error: .*pass --workgroup-size\n", result.stderr)
    assert (
        tools.samebytes(
            "compile", "bad.mlir", "-o", "a.spv", "--workgroup-size", "16,16"
        ).returncode
        == 0
    )
    assert (tmp_path / "a.spv").read_bytes() == (tmp_path / "k.spv").read_bytes()


@pytest.mark.parametrize(("columns", "expected"), [(1, 8), (8, 1)])
def test_a_collapsed_axis_whose_size_turns_out_to_be_one_gives_no_stride(columns, expected):
    part, flat = "memref<4x?xi32, strided<[8, 1]>>", "memref<?xi32, strided<[?]>>"
    body = f"""%c1 = arith.constant 1 : index
        %s = memref.subview %m[0, 0][4, %n][1, 1] : memref<4x8xi32> to {part}
        %c = memref.collapse_shape %s [[0, 1]] : {part} into {flat}
        %r = memref.load %c[%c1] : {flat}  memref.store %r, %o[] : memref<i32>"""
    binary = lowering.binary(kernel("%m: memref<4x8xi32>, %o: memref<i32>, %n: index", body))
    buffers = [struct.pack("32i", *range(32)), bytes(4)]
    (results,) = shaders.run([shaders.job(binary, buffers, pushed=struct.pack("i", columns))])
    assert results[1] == struct.pack("i", expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            "%i = affine.min affine_map<(d) -> (d, 4294967296)>(%n)"
            "  %v = memref.load %m[%i] : memref<2xf32>",
            "4294967296 does not fit in a 32-bit index",
        ),
        (
            "%b = arith.bitcast %m : memref<2xf32> to memref<2xi32>"
            "  %i = memref.load %b[%n] : memref<2xi32>  %v = arith.sitofp %i : i32 to f32",
            "cannot see a memref as another type",
        ),
    ],
)
def test_what_would_change_its_meaning_is_refused(value, expected):
    body = f"{value}  memref.store %v, %m[%n] : memref<2xf32>"
    with pytest.raises(InputError, match=expected):
        lowering.binary(kernel("%m: memref<2xf32>, %n: index", body))


def test_a_shader_is_told_from_a_file_without_kernels():
    with pytest.raises(InputError, match="SPIR-V already"):
        compile_shader(tools.ROOT / "examples/collatz.mlir")
