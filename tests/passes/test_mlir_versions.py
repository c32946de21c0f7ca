"""The attributes that the passes interpret, as each version of MLIR spells and numbers them."""

import re

import pytest

from samebytes import Reader
from tests.support import tools

pytestmark = pytest.mark.parametrize("version", [15, 16, 19, 22])

INTEGER = dict(zip("eq ne slt sle ult ule".split(), "eq ne sgt sge ugt uge".split(), strict=True))
FLOAT = {"olt": "ogt", "ole": "oge", "ult": "ugt", "ule": "uge"}
FLOAT |= {name: name for name in "oeq one ord ueq une uno".split()}


def normalized(text, version):
    """By way of the tool's custom syntax, and of its generic form, which must agree."""
    tool = tools.require(f"mlir-opt-{version}")
    outputs = []
    for source in (text, tools.output_of(tool, "--mlir-print-op-generic", input=text)):
        program = Reader(mlir_opt=tool).read(source)
        program.run("normalize")
        outputs.append(tools.output_of(tool, input=program.text()))
    assert outputs[0] == outputs[1]
    return outputs[0]


@pytest.mark.parametrize(
    ("spelling", "type", "mirrors"),
    [
        ("arith.cmpi {},", "i32", INTEGER),
        ('llvm.icmp "{}"', "i32", INTEGER),
        ("arith.cmpf {},", "f32", FLOAT),
        ('llvm.fcmp "{}"', "f32", FLOAT),
    ],
)
def test_a_comparison_becomes_its_mirror(spelling, type, mirrors, version):
    def program(predicates, operands):
        return "".join(
            f"""func.func @f{n}(%a: {type}, %b: {type}) -> i1 {{
              %0 = {spelling.format(predicate)} {operands} : {type}  return %0 : i1 }}"""
            for n, predicate in enumerate(predicates)
        )

    for given, expected in ((mirrors, mirrors.values()), (mirrors.values(), mirrors)):
        wanted = tools.output_of(f"mlir-opt-{version}", input=program(expected, "%a, %b"))
        assert normalized(program(given, "%b, %a"), version) == wanted


def test_a_branch_keeps_its_segments_when_an_argument_goes(version):
    text = """func.func @f(%c: i1, %a: i32, %b: i32) -> i32 {
          cf.cond_br %c, ^p(%a, %b : i32, i32), ^q(%a : i32)
        ^p(%unused: i32, %x: i32): return %x : i32
        ^q(%y: i32): cf.cond_br %c, ^p(%a, %y : i32, i32), ^r(%y : i32)
        ^r(%z: i32): return %a : i32 }"""
    assert re.findall(r"cond_br %arg0, \^bb\d(.*?), \^bb\d(.*)", normalized(text, version)) == [
        ("(%arg2 : i32)", ""),
        ("(%arg1 : i32)", ""),
    ]


def test_volatile_and_atomic_loads_stay(version):
    loads = ["%p {volatile_} : !llvm.ptr -> i32"]
    if version >= 19:
        loads = ["volatile %p : !llvm.ptr -> i32"]
        loads += ["%p atomic monotonic {alignment = 4 : i64} : !llvm.ptr -> i32"]
    for load, copies in [*[(each, 2) for each in loads], ("%p : !llvm.ptr -> i32", 1)]:
        text = f"""llvm.func @f(%p: !llvm.ptr) -> i32 {{ %0 = llvm.load {load}
            %1 = llvm.load {load}  %2 = llvm.sub %0, %1 : i32  llvm.return %2 : i32 }}"""
        assert normalized(text, version).count("llvm.load") == copies


def test_the_map_of_an_affine_access_keeps_its_meaning(version):
    text = """func.func @f(%m: memref<?x?xi32>, %i: index) -> i32 {
        %0 = affine.load %m[%i + 1, %i * 2 + %i] : memref<?x?xi32>  return %0 : i32 }"""
    assert "%arg0[%arg1 + 1, %arg1 * 3]" in normalized(text, version)


def test_a_tensor_is_read_before_its_buffer_is_written(version):
    tie = "to_buffer %t : tensor<4xi32> to" if version > 19 else "to_memref %t :"
    text = f"""func.func @f(%t: tensor<4xi32>, %i: index, %a: i32) -> i32 {{
        %m = bufferization.{tie} memref<4xi32>
        %0 = tensor.extract %t[%i] : tensor<4xi32>
        memref.store %a, %m[%i] : memref<4xi32>  return %0 : i32 }}"""
    output = normalized(text, version)
    assert output.index("tensor.extract") < output.index("memref.store")


def test_two_atomics_that_two_versions_give_one_number_have_two_hashes(version):
    text = """func.func @f(%m: memref<i32>, %v: i32) {{
        %0 = memref.atomic_rmw {} %v, %m[] : (i32, memref<i32>) -> i32  return }}""".format
    theirs = Reader(mlir_opt=tools.require(f"mlir-opt-{version}")).read(text("assign"))
    assert theirs.fingerprint() != Reader().read(text("andi")).fingerprint()
