"""All of an MLIR kernel's shared memory is counted, for the target that is named."""

import re

import pytest

from samebytes import Reader
from samebytes.lowering import compile_kernels
from samebytes.planning import plan_kernels
from tests.support import tools
from tests.support.kernels import RandomKernel

SHARED = "#gpu.address_space<workgroup>"
TILE = f"memref<64xf32, {SHARED}>"
DYNAMIC = f"%all = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>"


def module(body="", around="", workgroup="", host="", arguments=""):
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @m {{ {around}
        gpu.func @k(%out: memref<64xf32>, %n: index {arguments}) workgroup({workgroup}) kernel
            attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
          %t = gpu.thread_id x
          %x = memref.load %out[%t] : memref<64xf32>
          {body}
          gpu.return
      }} }}
      func.func @host(%out: memref<64xf32>, %n: index, %some: i32) {{
        %few = arith.constant 100 : i32  %many = arith.constant 60000 : i32  {host}  return }} }}"""


def launched(*sizes):
    call = "gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)"
    arguments = "args(%out: memref<64xf32>, %n: index)"
    return "\n".join(f"{call} dynamic_shared_memory_size {each} {arguments}" for each in sizes)


def plans(text, **options):
    return plan_kernels(Reader(locations=True).read(text), text, **options)


GLOBAL = f'memref.global "private" @g : {TILE}'
GET = f"memref.get_global @g : {TILE}"
CALLEE = f"func.func @f() -> {TILE} {{ %a = memref.alloc() : {TILE}  return %a : {TILE} }}"
CALL = f"func.call @f() : () -> {TILE}"

BYTES = {
    "a global, named twice": (module(f"%a = {GET}  %b = {GET}", GLOBAL), 256),
    "a global that it does not use": (module("", GLOBAL), 0),
    "a global of a callee's callee": (
        module(
            "func.call @f() : () -> ()",
            f"""{GLOBAL} func.func @e() {{ %a = {GET}  %i = gpu.thread_id x
              %y = arith.constant 1.0 : f32  memref.store %y, %a[%i] : {TILE}  return }}
            func.func @f() {{ func.call @e() : () -> ()  return }}""",
        ),
        256,
    ),
    "a global of LLVM": (
        module(
            "%p = llvm.mlir.addressof @g : !llvm.ptr<3>",
            "llvm.mlir.global @g() {addr_space = 3 : i32} : !llvm.array<10 x struct<(i8, f64)>>",
        ),
        160,
    ),
    "a global in another space": (
        module(
            "%a = memref.get_global @g : memref<9xf32, 1>", "memref.global @g : memref<9xf32, 1>"
        ),
        0,
    ),
    "a callee's allocation, for each call": (module(f"%a = {CALL}  %b = {CALL}", CALLEE), 512),
    "padded rows": (module(workgroup="%a: memref<4x8xf32, strided<[9, 1], offset: 2>, 3>"), 148),
    "a transposing map": (
        module("%a = memref.alloc() : memref<4x8xi8, affine_map<(i, j) -> (j, i * 2)>, 3>"),
        56,
    ),
    "a dynamic size that is a constant": (
        module("%c = arith.constant 5 : index  %a = memref.alloc(%c) : memref<?x2xf32, 3>"),
        40,
    ),
    "an argument": (module(arguments=f", %a: {TILE}"), 256),
    "an argument that lies in the launch's memory": (
        module(
            arguments=f", %a: {TILE}",
            host=f"%a = memref.alloc() : {TILE} {launched('%many')[:-1]}, %a: {TILE})",
        ),
        60000,
    ),
    "a reduction": (module("%r = gpu.all_reduce add %x uniform {} : (f32) -> f32"), 128),
    "barriers in memory": (
        module(
            "%b = nvgpu.mbarrier.create -> !nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 4>"
        ),
        32,
    ),
    "a tensor": (
        module(f"%a = bufferization.alloc_tensor() {{memory_space = {SHARED}}} : tensor<8xf16>"),
        16,
    ),
    "the largest launch": (module(DYNAMIC, host=launched("%few", "%many")), 60000),
    "a launch's size that is not used": (
        module(workgroup=f"%a: {TILE}", host=launched("%few")),
        356,
    ),
}

OPEN = {
    "dynamic memory with no launch": (module(DYNAMIC), "dynamic"),
    "a launch that computes the size": (module(host=launched("%few", "%some")), "dynamic"),
    "a global of no size": (
        module("%a = memref.get_global @g : memref<0xi8, 3>", "memref.global @g : memref<0xi8, 3>"),
        "dynamic",
    ),
    "a dynamic size": (module("%a = memref.alloca(%n) : memref<?xf32, 3>"), "%a"),
    "a dynamic stride": (module(workgroup="%a: memref<4xf32, strided<[?]>, 3>"), "%a"),
    "a scalable vector": (module(workgroup="%a: memref<4xvector<[4]xf32>, 3>"), "%a"),
    "an unknown space": (module('%a = memref.alloc() : memref<4xf32, "lds">'), "%a"),
    "a recursion": (
        module(f"%b = {CALL}", CALLEE.replace("  return", f"\n%again = {CALL}  return")),
        "%a",
    ),
}


@pytest.mark.parametrize("case", BYTES)
def test_it_is_counted(case):
    text, size = BYTES[case]
    (plan,) = plans(text, capacity=size)
    assert (plan.layout.height, plan.verdict) == (size, "fits")


@pytest.mark.parametrize("case", OPEN)
def test_it_is_open_until_its_size_is_given(case):
    text, name = OPEN[case]
    (plan,) = plans(text, capacity=1000)
    assert (plan.verdict, plan.fits, list(plan.open)) == ("open", False, [name])
    verdicts = [plans(text, capacity=1000, sizes={name: n})[0].verdict for n in (1000, 1001)]
    assert verdicts == ["fits", "does not fit"]


def test_a_launch_counts_its_size_and_what_it_captures():
    text = f"""{GLOBAL}
      func.func @f(%n: index, %x: f32) {{
        %size = arith.constant 1000 : i32
        %a = {GET}
        %view = memref.cast %a : {TILE} to memref<?xf32, {SHARED}>
        gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %n, %g1 = %n, %g2 = %n)
            threads(%t0, %t1, %t2) in (%s0 = %n, %s1 = %n, %s2 = %n)
            dynamic_shared_memory_size %size {{
          memref.store %x, %view[%t0] : memref<?xf32, {SHARED}>
          memref.store %x, %a[%t0] : {TILE}
          gpu.terminator }}
        return }}"""
    assert [(each.name, each.size) for each in plans(text)[0].buffers] == [
        ("@g", 256),
        ("dynamic", 1000),
    ]


@pytest.mark.parametrize("case", ["a global of a callee's callee", "a reduction"])
def test_mlirs_own_lowering_declares_as_much(case):
    text = BYTES[case][0].replace("gpu.return", 'gpu.printf "%f", %x : f32 gpu.return')
    lowered = tools.mlir_opt(text, "--convert-gpu-to-nvvm")
    (length,) = re.findall(r"addr_space = 3.*array<(\d+) x f32>", lowered)
    assert plans(text)[0].layout.height == plans(lowered)[0].layout.height == 4 * int(length)


def test_the_spirv_dialect_is_counted():
    type = "!spirv.ptr<!spirv.array<10 x !spirv.struct<(vector<3xf32>, i1)>>, Workgroup>"
    text = f"""spirv.module Logical GLSL450 {{
      spirv.GlobalVariable @v : {type}
      spirv.func @main() "None" {{ %v = spirv.mlir.addressof @v : {type}  spirv.Return }}
      spirv.EntryPoint "GLCompute" @main }}"""
    assert [plan.layout.height for plan in plans(text)] == [160]


@pytest.mark.parametrize(
    ("gpu", "static", "verdict"),
    [
        ("sm_90", 49152, "fits"),
        ("sm_90", 49153, "does not fit"),
        ("sm_100f", 49153, "does not fit"),
        ("sm_90a", 49153, "fits"),
        ("gfx950", 49153, "fits"),
        ("sm_86", 49152, "does not fit"),
    ],
)
def test_nvidia_limits_static_memory_further(gpu, static, verdict):
    text = module(DYNAMIC, workgroup=f"%a: memref<{static}xi8, 3>", host=launched("%many"))
    assert plans(text, gpu=gpu)[0].verdict == verdict


def phase(name, type, value):
    return f"""memref.store {value}, {name}[%t] : {type}  gpu.barrier
        {name}_got = memref.load {name}[%n] : {type}
        memref.store {name}_got, {name}[%n] : {type}  gpu.barrier\n"""


INTEGERS, FLAGS, INDICES = [TILE.replace("f32", each) for each in ("i32", "i1", "index")]
VALUES = "%i = arith.fptosi %x : f32 to i32  %flag = arith.cmpf ogt, %x, %x : f32\n"
FOR_VULKAN = {
    "two types": (
        module(
            VALUES + phase("%a", TILE, "%x") + phase("%b", INTEGERS, "%i"),
            workgroup=f"%a: {TILE}, %b: {INTEGERS}",
        ),
        512,
    ),
    "indices are integers": (
        module(
            VALUES + phase("%a", INDICES, "%t") + phase("%b", INTEGERS, "%i"),
            workgroup=f"%a: {INDICES}, %b: {INTEGERS}",
        ),
        256,
    ),
    "Booleans are wide": (module(VALUES + phase("%a", FLAGS, "%flag"), "", f"%a: {FLAGS}"), 256),
    "a global is merged too": (
        module(
            f"%b = {GET}" + phase("%a", TILE, "%x") + phase("%b", TILE, "%x"), GLOBAL, f"%a: {TILE}"
        ),
        256,
    ),
    "a buffer that is not used": (module(workgroup=f"%a: {TILE}"), 0),
}


@pytest.mark.parametrize("case", FOR_VULKAN)
def test_a_plan_for_vulkan_is_what_compile_gives(case):
    text, size = FOR_VULKAN[case]
    program = Reader(locations=True).read(text)
    before = program.text()
    (plan,) = plan_kernels(program, text, gpu="vulkan")
    assert program.text() == before
    assert plan.layout.height == compile_kernels(program).interfaces[0].shared_bytes == size


def test_a_plan_for_vulkan_keeps_the_names_and_gives_the_reason():
    text = FOR_VULKAN["two types"][0]
    assert plans(text)[0].why("%a", "%b") == "%a and %b may share bytes."
    assert "an array for each type" in plans(text, gpu="vulkan")[0].why("%a", "%b")


def test_a_plan_is_no_lower_than_what_the_pass_leaves():
    texts = "\n// -----\n".join(RandomKernel(seed).text() for seed in range(30))
    generic = tools.mlir_opt(texts, "--split-input-file", "--mlir-print-op-generic")
    for seed, text in enumerate(generic.split("// -----")):
        program = Reader().read(text)
        (plan,) = plan_kernels(program)
        (counts,) = program.run("merge-shared-memory")
        left = sum(each.size for each in plan.buffers) - counts["bytes saved"]
        assert left <= plan.layout.height < left + 32, seed


def test_a_symbol_keeps_its_escapes():
    (plan,) = plans(module().replace("@k", '@"\\C3\\A9"'))
    assert plan.title == "@\\C3\\A9"
