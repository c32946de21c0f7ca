"""A plan says that a kernel fits, or that it does not, only where that is proved."""

import random
from functools import reduce
from itertools import permutations

import pytest

from samebytes import Reader, compile_shader, plan
from samebytes.alignment import aligned
from samebytes.memory.sharing import LiveBuffer, height_in_any_order
from tests.planning.test_mlir_usage import GET, GLOBAL, TILE, module, phase
from tests.support import shaders, tools

CALL = "func.call @helper() : () -> ()"
HELPER = "func.func private @helper()"
OWN = f"%a: {TILE}"


def kernel(body, around=""):
    return module(body, around, OWN)


def calling(name, function):
    call = f"llvm.call {name}() : () -> ()"
    return f"{function} llvm.func @k() attributes {{nvvm.kernel}} {{ {call}  llvm.return }}"


UNCOUNTED = {
    **{
        f"a library's prefix in {name}": (calling(name, f"llvm.func {name}()"), name)
        for name in ["@__nv_my_sort", "@__ocml_sort_f32", "@__ockl_get_tile", "@__ockl_printf_all"]
    },
    **{
        f"a {linkage} callee": (calling("@h", f"llvm.func {linkage} @h() {{ llvm.return }}"), "@h")
        for linkage in ["weak", "linkonce"]
    },
    "a callee that will be weak": (
        kernel(CALL, f"{HELPER} attributes {{llvm.linkage = #llvm.linkage<weak>}} {{ return }}"),
        "@helper",
    ),
    "a weak buffer": (
        """llvm.mlir.global weak @s() {addr_space = 3 : i32} : !llvm.array<4 x i8>
        llvm.func @k() attributes {nvvm.kernel} {
          %s = llvm.mlir.addressof @s : !llvm.ptr<3>  llvm.return }""",
        "@s",
    ),
    "a callee": (kernel(CALL, HELPER), "@helper"),
    "a callee's callee": (
        kernel("func.call @f() : () -> ()", f"{HELPER} func.func @f() {{ {CALL} return }}"),
        "@helper",
    ),
    "a callee that is not even declared": (
        tools.generic(kernel(CALL, HELPER)).replace("callee = @helper", "callee = @gone"),
        "@gone",
    ),
    "a callee of a lowered kernel": (
        """llvm.func @helper()
        llvm.func @k() attributes {nvvm.kernel} { llvm.call @helper() : () -> ()  llvm.return }""",
        "@helper",
    ),
    "a function that is passed in": (
        module("func.call_indirect %f() : () -> ()", arguments=", %f: () -> ()"),
        "func.call_indirect",
    ),
    "a pointer to a function": (
        module("llvm.call %f() : !llvm.ptr, () -> ()", arguments=", %f: !llvm.ptr"),
        "llvm.call",
    ),
    "assembly": (
        kernel(r'llvm.inline_asm has_side_effects "{\0A.shared .b8 s[9999]; }", "" : () -> ()'),
        "llvm.inline_asm",
    ),
    "an op of an unknown dialect": (kernel('"my.sort"(%x) : (f32) -> ()'), "my.sort"),
}


@pytest.mark.parametrize("case", UNCOUNTED)
def test_code_that_cannot_be_counted_leaves_it_open(case):
    text, name = UNCOUNTED[case]
    (found,) = plan(text, 1000)
    assert found.verdict == "open"
    assert f"pass --size {name}=BYTES" in str(found)
    spare = 1000 - found.layout.height
    verdicts = [plan(text, 1000, sizes={name: n})[0].verdict for n in (0, spare, spare + 1)]
    assert verdicts == ["fits", "fits", "does not fit"]


def test_the_command_exits_3_unless_its_own_buffers_are_too_many(tmp_path):
    text = kernel(CALL, HELPER)
    result = tools.samebytes("plan", "-", "--gpu=sm_80", "-o", tmp_path / "out.csv", input=text)
    assert (result.returncode, "It fits" in result.stdout) == (3, False)
    assert "%a" in (tmp_path / "out.csv").read_text()
    assert tools.samebytes("plan", "-", "--capacity=255", input=text).returncode == 1


def test_what_is_known_to_need_nothing_leaves_nothing_open(tmp_path):
    body = """%e = math.exp %x : f32  gpu.printf "%f", %e : f32
        llvm.inline_asm has_side_effects "st.shared.f32 [0], $0;", "f" %x : (f32) -> ()"""
    for conversion in ("--convert-gpu-to-nvvm", "--convert-gpu-to-rocdl=runtime=HIP"):
        assert plan(tools.mlir_opt(kernel(body), conversion), 256)[0].fits
    (facts := tmp_path / "my.toml").write_text('["my.sort"]\neffect = "write"\n')
    text = UNCOUNTED["an op of an unknown dialect"][0]
    assert plan(text, 256, reader=Reader(facts=[facts]))[0].fits


@pytest.mark.parametrize("linkage", ["internal", "weak_odr", "linkonce_odr"])
def test_a_callee_that_only_its_equal_may_replace_is_counted(linkage):
    assert plan(calling("@h", f"llvm.func {linkage} @h() {{ llvm.return }}"), 256)[0].fits


def test_a_shader_that_imports_a_function_is_open():
    binary = shaders.assemble("""
        OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpEntryPoint GLCompute %other "other"
        OpExecutionMode %main LocalSize 1 1 1
        OpExecutionMode %other LocalSize 1 1 1
        OpDecorate %helper LinkageAttributes "helper" Import
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %helper = OpFunction %void None %type
        OpFunctionEnd
        %main = OpFunction %void None %type
        %1 = OpLabel
        %2 = OpFunctionCall %void %helper
        OpReturn
        OpFunctionEnd
        %other = OpFunction %void None %type
        %3 = OpLabel
        OpReturn
        OpFunctionEnd""")
    assert [each.verdict for each in plan(binary, 100)] == ["open", "fits"]
    assert plan(binary, 100, sizes={"helper": 100})[0].fits


@pytest.mark.parametrize("length", [64, 64_000])
def test_an_estimate_for_vulkan_is_open_either_way(length):
    text = module('"my.op"() : () -> ()', "", f"%a: memref<{length}xf32, 3>")
    (found,) = plan(text, gpu="vulkan")
    assert found.verdict == "open"
    assert "`samebytes compile` refuses the file at line" in str(found)


def test_a_launch_gets_what_compile_gives_it():
    def launch(body):
        return f"""gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %one, %g1 = %one, %g2 = %one)
            threads(%t, %t1, %t2) in (%s0 = %size, %s1 = %one, %s2 = %one) {{
              {body}  gpu.terminator }}"""

    uses = f"%b = {GET} %a = memref.alloc() : {TILE}"
    uses += phase("%a", TILE, "%x") + phase("%b", TILE, "%x")
    store = "memref.store %x, %out[%t] : memref<64xf32>"
    text = f"""{GLOBAL} func.func @f(%n: index, %x: f32, %out: memref<64xf32>) {{
        %one = arith.constant 1 : index  %size = arith.constant 64 : index
        {launch(uses)} {launch(store)} {launch(store)} return }}"""
    compiled = sorted(each.shared_bytes for each in compile_shader(text).interfaces)
    plans = plan(text, gpu="vulkan")
    assert [each.layout.height for each in plans] == compiled[::-1] == [256, 0, 0]
    assert all(each.fits for each in plans)


def test_it_must_fit_in_whatever_order_a_back_end_takes():
    flag, sums = "memref<1xi8, 3>", "memref<8xf64, 3>"
    loads = f"%u = memref.load %a[%t] : {flag}  %v = memref.load %b[%t] : {sums}"
    text = module(loads, workgroup=f"%a: {flag}, %b: {sums}")
    assert [plan(text, n)[0].verdict for n in (64, 65, 71, 72)] == [
        "does not fit",
        "open",
        "open",
        "fits",
    ]


def test_no_order_is_higher_than_the_bound():
    choose = random.Random(0)
    for _ in range(500):
        alignments = choose.choice([[1, 2, 4, 16, 128], [1, 3, 4, 6]])
        grain = choose.choice([1, 4, 6, 16])
        buffers = [
            LiveBuffer("", grain * choose.randint(1, 40), choose.choice(alignments))
            for _ in range(choose.randint(1, 5))
        ]
        highest = max(
            reduce(lambda end, each: aligned(end, each.alignment) + each.size, order, 0)
            for order in permutations(buffers)
        )
        assert highest <= height_in_any_order(buffers, [])


def test_a_table_that_may_not_say_what_was_meant_is_open():
    table = "id,lower,upper,size,gaps\na,0,9,{},{}\nb,3,5,8,\n"
    assert plan(table.format("1.6E+04", ""), 16_100)[0].verdict == "open"
    assert plan(table.format("1.6000E+04", ""), 16_100)[0].verdict == "fits"
    windows = table.format(16, "3-5@0:8")
    assert [plan(windows, n)[0].verdict for n in (16, 24)] == ["open", "fits"]
