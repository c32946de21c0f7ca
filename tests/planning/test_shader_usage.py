"""All of a shader's shared memory is counted, as `merge-shared-memory` leaves it."""

import re

import pytest

from samebytes import InputError, Reader
from samebytes.passes.merge_shared_memory import MergeSharedMemory
from samebytes.planning import plan_kernels
from tests.support import shaders, tools


def compute(declarations, body):
    source = f"""#version 450
        #extension GL_EXT_shared_memory_block : require
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x_id = 5, local_size_y = 2) in;
        layout(binding = 0) buffer D {{ uint d[]; }};
        layout(constant_id = 0) const uint N = 64u;
        layout(constant_id = 1) const uint M = 32u;
        layout(constant_id = 2) const bool WIDE = false;
        {declarations}
        void main() {{ uint t = gl_LocalInvocationID.x, x = d[t]; {body} d[t] = x; }}"""
    return shaders.glsl(source, target="vulkan1.2")


def plan(binary, **options):
    (only,) = plan_kernels(Reader().read(binary), **options)
    return only


def phase(name, type="uint"):
    return f"{name}[t] = {type}(x); barrier(); x += uint({name}[x]); barrier();"


@pytest.mark.parametrize(
    ("declarations", "body", "size"),
    [
        ("struct S { vec3 p; float w; }; shared S a[10];", "a[t].w = 1.0;", 160),
        ("shared vec3 a[10]; shared bool b;", "a[t].x = 1.0; b = true;", 164),
        ("shared mat3 a[2][3];", "a[t][t] = mat3(1.0);", 288),
        ("shared vec4 a[1 << 28];", "a[t].x = 1.0;", 1 << 32),
        ("layout(buffer_reference) buffer R { uint r; }; shared R a[10];", "x = a[t].r;", 80),
        ("shared A { layout(offset = 1024) uint a[4]; };", "a[t] = x;", 1040),
        ("layout(std140) shared A { uint a[4]; layout(row_major) mat2x4 m; };", "a[t] = x;", 128),
        ("shared A { uint a[100]; }; shared B { float b[70]; };", "a[t] = uint(b[t]);", 400),
        ("shared uint a[gl_WorkGroupSize.y];", "a[t] = x;", 8),
    ],
)
def test_a_variable_of_any_shape_is_counted(declarations, body, size):
    found = plan(compute(declarations, body), capacity=size + 12)  # A vec3 may follow a bool.
    assert (found.layout.height, found.verdict) == (size, "fits")


@pytest.mark.parametrize(
    ("declarations", "spec", "size"),
    [
        ("shared uint a[N * M];", {0: 10, 1: 3}, 120),
        ("shared uint a[WIDE ? 100 : 10];", {2: 1}, 400),
        ("shared uint a[gl_WorkGroupSize.x];", {5: 7}, 28),
        ("shared A { uint a[N]; };", {0: 9}, 36),
        ("struct S { uint a[N]; }; shared S s[2];\n#define a s[t].a\n", {0: 9}, 72),
    ],
)
def test_a_specialized_size_is_open_until_each_constant_is_given(declarations, spec, size):
    binary = compute(declarations, "a[t] = x;")
    for missing in spec:
        found = plan(binary, gpu="vulkan", spec={n: spec[n] for n in spec if n != missing})
        assert found.verdict == "open"
        assert re.findall(r"--spec (\d)", str(found)) == [str(missing)]
    found = plan(binary, gpu="vulkan", spec=spec)
    assert (found.layout.height, found.verdict) == (size, "fits")


def declared_bytes(binary, spec):
    """Of the 32-bit arrays of a shader, once spirv-opt has specialized it."""
    values = " ".join(f"{number}:{value}" for number, value in spec.items())
    for step in [f"--set-spec-const-default-value={values}", "--freeze-spec-const"]:
        binary = shaders.spirv_opt(binary, step)
    text = shaders.disassemble(
        shaders.spirv_opt(binary, "--fold-spec-const-op-composite"), "--raw-id"
    )
    made = {name: rest.split() for name, rest in re.findall(r"(%\d+) = (.*)", text)}
    types = [made[made[t][2]] for t in re.findall(r"OpVariable (\S+) Workgroup", text)]
    sizes = [4 * int(made[(t if t[0] == "OpTypeArray" else made[t[1]])[2]][2]) for t in types]
    return max(sizes) if types[0][0] == "OpTypeStruct" else sum(sizes)


@pytest.mark.parametrize("explicit_layout", [False, True])
def test_the_plan_is_what_the_pass_gives_for_any_values(explicit_layout):
    body = f"c[t] = x; {phase('a')} x += c[x]; barrier(); {phase('b')} {phase('f', 'float')}"
    binary = compute("shared uint a[N], b[M], c[8]; shared float f[M];", body)
    merged = shaders.optimized(binary, [MergeSharedMemory(explicit_layout=explicit_layout)])
    for spec in [{0: 64, 1: 32}, {0: 1, 1: 300}, {0: 500, 1: 2}]:
        found = plan(binary, spec=spec, explicit_layout=explicit_layout)
        assert (
            found.layout.height
            == declared_bytes(merged, spec)
            == plan(merged, spec=spec).layout.height
        )


def test_two_types_fit_only_with_an_explicit_layout(tmp_path):
    body = phase("a") + phase("b", "float")
    (tmp_path / "k.spv").write_bytes(compute("shared uint a[N]; shared float b[4096];", body))
    statuses = [
        tools.samebytes("plan", tmp_path / "k.spv", "--gpu=vulkan", *options).returncode
        for options in [
            [],
            ["--spec=0=4096"],
            ["--spec=0=4096", "--explicit-layout"],
            ["--spec=9=1"],
        ]
    ]
    assert statuses == [3, 1, 0, 2]


def test_a_shader_has_no_dynamic_memory_on_nvidia():
    assert (
        plan(compute("shared uint a[13000];", "a[t] = x;"), gpu="sm_90a").verdict == "does not fit"
    )


def test_an_explicit_layout_needs_a_new_enough_shader():
    source = "#version 450\nshared uint a, b; void main() { a = b; }"
    with pytest.raises(InputError, match=r"needs SPIR-V 1\.4"):
        plan(shaders.glsl(source), explicit_layout=True)


def test_each_entry_point_counts_a_common_variable_and_its_own_arguments():
    text = """OpCapability Addresses  OpCapability Kernel  OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %one "one"  OpEntryPoint Kernel %two "two"
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %zero = OpConstantNull %int
        %pointer = OpTypePointer Workgroup %int  %v = OpVariable %pointer Workgroup
        %plain = OpTypeFunction %void  %taking = OpTypeFunction %void %pointer
        %one = OpFunction %void None %plain  %l1 = OpLabel OpStore %v %zero OpReturn OpFunctionEnd
        %two = OpFunction %void None %taking  %local = OpFunctionParameter %pointer
        %l2 = OpLabel OpStore %v %zero OpReturn OpFunctionEnd"""
    program = Reader().read(shaders.assemble(text, target="spv1.0"))
    found = [(each.layout.height, each.verdict) for each in plan_kernels(program, capacity=4)]
    assert found == [(4, "fits"), (4, "open")]


def test_an_untyped_variable_is_counted():
    text = """OpCapability Shader  OpCapability UntypedPointersKHR
        OpCapability WorkgroupMemoryExplicitLayoutKHR  OpExtension "SPV_KHR_untyped_pointers"
        OpExtension "SPV_KHR_workgroup_memory_explicit_layout"  OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %v  OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %block Block  OpMemberDecorate %block 0 Offset 96
        %void = OpTypeVoid  %type = OpTypeFunction %void  %int = OpTypeInt 32 0
        %block = OpTypeStruct %int  %pointer = OpTypeUntypedPointerKHR Workgroup
        %v = OpUntypedVariableKHR %pointer Workgroup %block
        %main = OpFunction %void None %type  %l = OpLabel  %x = OpLoad %int %v
        OpReturn OpFunctionEnd"""
    assert plan(shaders.assemble(text, target="vulkan1.2")).layout.height == 100


def test_buffers_that_are_live_together_say_so_whatever_their_types():
    binary = compute("shared uint a[64]; shared float b[64];", "a[t] = uint(b[x]);")
    for explicit_layout in False, True:
        assert "may be used after" in plan(binary, explicit_layout=explicit_layout).why("a", "b")
    assert "--explicit-layout" not in str(plan(binary))


def test_an_explicit_layout_that_cannot_be_used_says_so():
    binary = compute("shared uint a[64]; shared bool b[64];", phase("a") + phase("b", "bool"))
    assert "only with --explicit-layout" in str(plan(binary))
    assert "No explicit layout is used" in str(plan(binary, explicit_layout=True))


def test_a_barrier_that_does_not_count_is_named():
    declarations, body = "shared uint a[64], b[64];", phase("a") + phase("b")
    assert "does not count" not in str(plan(compute(declarations, body)))
    guarded = str(plan(compute(declarations, f"if (x > 3u) return; {body}")))
    assert re.search(r"reach the barrier at word \d+ together, .* nor do 3 more", guarded)


def test_a_barrier_goes_by_its_line_if_the_shader_has_lines():
    text = shaders.disassemble(
        compute("shared uint a[64], b[64];", "if (x > 3u) barrier(); a[t] = b[t];")
    )
    text = text.replace("OpSource ", '%file = OpString "k.comp"\nOpSource ', 1)
    binary = shaders.assemble(
        text.replace("OpControlBarrier", "OpLine %file 12 0\nOpControlBarrier")
    )
    assert "the barrier on line 12 together" in str(plan(binary))


def test_an_open_workgroup_size_is_named_where_it_keeps_old_values():
    declarations, body = "shared uint a[64], b[64];", phase("a") + phase("b")
    assert "workgroup's size" not in str(plan(compute(declarations, body)))
    looped = compute(declarations, f"for (uint k = 0u; k < 9u; k++) {{ {body} }}")
    assert "does not fix the workgroup's size" in str(plan(looped))
