"""What the passes must keep, and what may not count."""

import re

import pytest

from samebytes import diff, fingerprint
from tests.support import shaders, tools
from tests.support.forms import ANY_ORDER
from tests.support.random_glsl import random_shader

FRAGMENT = """#version 460
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_EXT_nonuniform_qualifier : require
    #extension GL_EXT_control_flow_attributes : require
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer Node;
    layout(buffer_reference) buffer Node {{ Node next; int v; }};
    layout(location = 0) in vec2 uv;
    layout(location = 1) flat in int n;
    layout(location = 2) in float unused;
    layout(location = 0) out vec4 color;
    layout(constant_id = 7) const int K = 3;
    const int TWICE = 2 * K;
    layout(binding = 0) uniform texture2D images[];
    layout(binding = 1) uniform sampler linear;
    layout(binding = 2) buffer A {{ int v; }} plain;
    layout(binding = 3) buffer B {{ int v; }} twin;
    layout(binding = 4) coherent buffer C {{ int v; }} watched;
    layout(binding = 5) buffer D {{ volatile int v; }} changing;
    layout(binding = 6, r32i) uniform coherent iimage2D picture;
    layout(push_constant) uniform P {{ Node head; }};
    #define SAMPLER sampler2D(images[0], linear)
    void main() {{ {} }}"""


def normalized(body, passes="normalize"):
    binary = shaders.glsl(FRAGMENT.format(body), stage="frag", target="vulkan1.2")
    output = shaders.validate(shaders.optimized(binary, passes), "vulkan1.2")
    assert shaders.optimized(output, passes) == output
    assert not shaders.broken_rules(output)
    return shaders.disassemble(output)


@pytest.mark.parametrize("passes", ["cse", "normalize"])
@pytest.mark.parametrize(
    ("expression", "instruction", "copies"),
    [
        ("plain.v", "OpLoad %int", 1),
        ("textureLod(SAMPLER, uv, 0.0).x", "OpImageSampleExplicitLod", 1),
        ("watched.v", "OpLoad %int", 2),
        ("changing.v", "OpLoad %int", 2),
        ("imageLoad(picture, ivec2(0)).x", "OpImageRead", 2),
        ("atomicAdd(plain.v, 0)", "OpAtomicIAdd", 2),
        ("dFdx(uv.x)", "OpDPdx", 2),
        ("texture(SAMPLER, uv).x", "OpImageSampleImplicitLod", 2),
        ("subgroupAdd(uv.x)", "OpGroupNonUniformFAdd", 2),
    ],
)
def test_what_is_merged_and_what_is_pinned(expression, instruction, copies, passes):
    text = normalized(f"color = vec4({expression}, {expression}, 0, 0);", passes)
    assert text.count(instruction) == copies


def test_a_derivative_stays_out_of_the_branch_that_uses_it():
    source = FRAGMENT.format("float d = dFdx(uv.x) * 2.0; if (n > 0) color = vec4(d);")
    binary = shaders.spirv_opt(shaders.glsl(source, stage="frag"))
    text = shaders.disassemble(shaders.optimized(binary, ANY_ORDER))
    assert text.index("OpDPdx") < text.index("OpSelectionMerge") < text.index("OpFMul")


def test_a_division_stays_under_its_guard():
    text = normalized("if (n != 0) plain.v = 7 / n; if (n != 0) twin.v = 7 / n;")
    assert re.findall("OpSelectionMerge|OpSDiv", text) == ["OpSelectionMerge", "OpSDiv"] * 2


def test_each_block_makes_its_own_sampled_image():
    body = "color = n > 0 ? texture(SAMPLER, uv) : vec4(0); "
    text = normalized(
        "if (texture(SAMPLER, uv).x > 0.5) color = textureLod(SAMPLER, uv, 1.0);" + body
    )
    assert text.count("OpSampledImage") == 3


def test_decorations_are_part_of_an_op():
    text = normalized("precise float a = uv.x * uv.y; color = vec4(a, uv.x * uv.y, 0, 0);")
    assert (text.count("OpFMul"), text.count("NoContraction")) == (2, 1)
    text = normalized("color = textureLod(sampler2D(images[nonuniformEXT(n)], linear), uv, 0.0);")
    assert len(re.findall(r"OpDecorate %\w+ NonUniform", text)) >= 3


def test_the_interface_and_nominal_structs_stay():
    text = normalized("float dead = uv.x; color = vec4(head.next.v);")
    for kept in ("%unused = OpVariable", "%K = OpSpecConstant", "%TWICE = OpSpecConstantOp"):
        assert kept in text
    assert "%A = OpTypeStruct %int" in text
    assert "%B = OpTypeStruct %int" in text


def test_controls_survive():
    text = normalized("""[[dont_unroll]] for (int i = 0; i < n; i++) plain.v += i;
        [[unroll, dependency_length(4)]] for (int i = 0; i < 4; i++) twin.v += i;
        [[dont_flatten]] if (n > 0) color = vec4(1);""")
    controls = re.findall(r"Op(?:LoopMerge %\w+|SelectionMerge) %\w+ (.*)", text)
    assert controls == ["DontUnroll", "Unroll|DependencyLength 4", "DontFlatten"]


@pytest.mark.parametrize("flag", ["-g", "-gV", "-gVS"])
def test_debug_information_is_kept_unless_stripped(flag):
    binary = shaders.glsl(random_shader(1), flag)
    output = shaders.validate(shaders.optimized(binary, "normalize,merge-shared-memory,normalize"))
    kept = shaders.disassemble(output)
    assert ("OpLine" if flag == "-g" else "DebugLine") in kept
    assert 'OpName %main "main"' in kept
    assert shaders.optimized(shaders.as_text(output)) == output
    stripped = shaders.validate(shaders.optimized(binary, strip_debug=True))
    assert not re.search("OpName|OpLine|OpSource|OpString|Debug", shaders.disassemble(stripped))
    assert fingerprint(binary) == fingerprint(stripped) == fingerprint(shaders.optimized(binary))


def test_names_and_lines_count_in_no_hash():
    source = random_shader(2)
    assert fingerprint(shaders.glsl(source, "-g")) == fingerprint(shaders.glsl(source, "-g0"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a + 31u", "a - 31u"),
        ("977u", "978u"),
        ("binding = 0", "binding = 1"),
        ("N = 16u", "N = 32u"),
    ],
)
def test_a_change_of_meaning_changes_the_hash_and_shows_in_the_diff(old, new):
    before, after = shaders.glsl(random_shader(3)), shaders.glsl(random_shader(3).replace(old, new))
    assert fingerprint(before) != fingerprint(after)
    assert 0 < len(re.findall(r"(?m)^[-+] ", diff(before, after))) < 10
    assert diff(before, shaders.optimized(before)) == ""


def test_mlir_reads_the_text_and_its_reprint_converts_back():
    binary = shaders.optimized(shaders.spirv_opt(shaders.glsl(random_shader(4))), strip_debug=True)
    assert shaders.optimized(tools.generic(shaders.as_text(binary)), "none") == binary


def test_the_commands_take_binaries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    binary = shaders.glsl(random_shader(5))
    (tmp_path / "a.spv").write_bytes(binary)
    assert tools.samebytes("opt", "-", input=binary, text=False).stdout == shaders.optimized(binary)
    assert tools.samebytes("opt", "a.spv", "-o", "a.mlir").returncode == 0
    assert tools.samebytes("opt", "a.mlir", "--strip-debug", "-o", "b.spv").returncode == 0
    assert (tmp_path / "b.spv").read_bytes() == shaders.optimized(binary, strip_debug=True)
    hashes = tools.samebytes("hash", "a.spv", "a.mlir", "b.spv").stdout.split()[::2]
    assert hashes == [fingerprint(binary)] * 3
    assert tools.samebytes("diff", "a.spv", "b.spv").returncode == 0
    assert "need a folder" in tools.samebytes("opt", "a.spv", "b.spv").stderr
    result = tools.samebytes("opt", tools.ROOT / "examples/saxpy.mlir", "-o", "c.spv")
    assert (result.returncode, (tmp_path / "c.spv").exists()) == (2, False)


def test_a_gather_with_a_bias_stays_before_a_return():
    body = "vec4 g = textureGather(SAMPLER, uv, 0, 1.0); if (uv.x > 0.5) return; color = g;"
    source = FRAGMENT.format(body).replace(
        "460", "460\n#extension GL_AMD_texture_gather_bias_lod : require"
    )
    text = shaders.disassemble(
        shaders.optimized(shaders.spirv_opt(shaders.glsl(source, stage="frag")))
    )
    assert text.index("OpImageGather") < text.index("OpFOrdGreaterThan")


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_debug_information_that_spirv_opt_has_been_through(flag):
    passes = "normalize,merge-shared-memory,normalize"
    for seed in range(3):
        output = shaders.optimized(
            shaders.spirv_opt(shaders.glsl(random_shader(seed), flag)), passes
        )
        assert shaders.optimized(shaders.validate(output), passes) == output


def test_a_chain_of_twin_phis_becomes_one():
    steps = "".join(f"if (n > {k}) {{ x = x * 3 + {k}; y = {k} + y * 3; }}" for k in range(300))
    source = FRAGMENT.format(f"int x = n, y = x; {steps} plain.v = x; twin.v = y;")
    binary = shaders.spirv_opt(shaders.glsl(source, stage="frag"), "--ssa-rewrite")
    assert shaders.disassemble(shaders.optimized(binary)).count("OpPhi") == 300
