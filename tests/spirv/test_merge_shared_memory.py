import re
import struct

import pytest

from samebytes import InputError, Reader
from tests.support import shaders, tools

MERGE = "merge-shared-memory"
OVERLAY = MERGE.replace("memory", "memory{explicit-layout}")


def compute(body, declarations="shared uint a[64], b[64];", target="vulkan1.2"):
    """`put a` writes one element for each thread, and `get a` reads another thread's."""
    body = re.sub(r"\bput (\w+)", r"\1[t] = x + t;", body)
    body = re.sub(r"\bget (\w+)", r"x = 3u * x + uint(\1[63u - t]);", body)
    source = f"""#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_null_initializer : require
        #extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer D {{ uint d[]; }};
        layout(push_constant) uniform P {{ uint n; }};
        layout(constant_id = 0) const uint N = 64u;
        layout(constant_id = 1) const int M = 64;
        {declarations}
        void wait() {{ barrier(); }}
        void main() {{ uint t = gl_LocalInvocationID.x, x = d[t]; {body} d[t] = x; }}"""
    return shaders.glsl(source, target=target)


def saving(binary, passes=MERGE, constants=({},)):
    """The bytes saved, once the result is found valid, final, and right on a driver."""
    program = Reader().read(binary)
    (counts,) = program.run(passes)
    output = shaders.validate(program.spirv(), "vulkan1.3")
    assert shaders.optimized(output, passes) == shaders.optimized(output, "none")
    if not counts["bytes saved"]:
        assert output == shaders.optimized(binary, "none")
        return 0
    data, pushed = [struct.pack("64I", *range(64))], struct.pack("I", 3)
    jobs = [
        shaders.job(each, data, pushed=pushed, constants=values)
        for values in constants
        for each in (binary, output)
    ]
    results = shaders.run(jobs)
    assert results[::2] == results[1::2]
    return counts["bytes saved"]


A, B = " put a barrier(); get a ", " put b barrier(); get b "
LOOP = "for (uint k = 0u; k < n; k++)"


def rewritten_by(stores):
    return f"{LOOP} {{ {stores} barrier(); get a barrier(); {B} barrier(); }}"


SHARE = {
    "a barrier between": f"{A} barrier(); {B}",
    "a barrier in a function": f"{A} wait(); {B}",
    "a barrier on both arms": f"{A} if (n > 1u) barrier(); else wait(); {B}",
    "threads that leave afterwards": f"{A} barrier(); {B} if (t > 9u) return;",
    "a whole group that leaves": f"if (gl_WorkGroupID.x > n) return; {A} barrier(); {B}",
    "wholly rewritten on each trip": rewritten_by("put a"),
    "rewritten by a loop": rewritten_by(
        "if (t < 16u) for (uint i = t; i < 64u; i += 16u) a[i] = x;"
    ),
    "rewritten by the linear id": rewritten_by("a[gl_LocalInvocationIndex] = x;"),
    "some threads skip an inner trip": rewritten_by(
        "for (uint i = 0u; i < n; i++) { if (x > 9u) continue; x++; } put a"
    ),
}

KEEP_APART = {
    "no barrier between": A + B,
    "a barrier that may be skipped": f"{A} if (n > 1u) barrier(); {B}",
    "a barrier of a subgroup": f"{A} subgroupBarrier(); {B}",
    "only a fence": f"{A} memoryBarrierShared(); {B}",
    "a barrier that only some threads reach": f"if (t < 9u) {{ {A} barrier(); {B} }}",
    "a barrier after some threads left": f"if (t > 9u) return; {A} barrier(); {B}",
    "a loop that some threads leave": f"""{LOOP} {{ {A} barrier(); {B} barrier();
        if (t > k) break; }}""",
    "a count that a branch changes": f"""uint m = n; if (t > 9u) m++;
        if (m > 3u) {{ {A} barrier(); {B} }}""",
    "no barrier on the back edge": f"{LOOP} {{ {A} barrier(); {B} }}",
    "a continue that skips the barrier": f"""{LOOP} {{ {A} barrier(); {B}
        if (k == 1u) continue; barrier(); }}""",
    "a case that falls through": f"switch (n) {{ case 3u: {A} case 4u: {B} }}",
    "read after the other's phase": f"put a barrier(); {B} barrier(); get a",
    "only half rewritten": rewritten_by("if (t < 32u) put a"),
    "rewritten by a loop that may stop": rewritten_by(
        "for (uint i = 0u; i < 64u; i++) { if (i == x) break; a[i] = x; }"
    ),
    "rewritten only sometimes": rewritten_by("if (k != 1u) put a"),
    "updated by an atomic": rewritten_by("atomicAdd(a[t], x);"),
    "loaded whole": f"put a barrier(); uint all[64] = a; get all barrier(); {B}",
}


@pytest.mark.parametrize("case", SHARE | KEEP_APART)
def test_when_bytes_are_shared(case):
    binary = compute((SHARE | KEEP_APART)[case])
    assert [saving(binary), saving(shaders.spirv_opt(binary))] == [256 * (case in SHARE)] * 2


def test_a_store_to_part_of_each_element_rewrites_nothing():
    body = f"""{LOOP} {{ a[t].x = x; barrier(); x += a[63u - t].y; barrier();
        b[t] = uvec2(x); barrier(); x += b[63u - t].y; barrier(); }}"""
    assert saving(compute(body, "shared uvec2 a[64], b[64];")) == 0


def test_a_variable_that_a_callback_reads_stays_apart():
    declarations = """#extension GL_NV_cooperative_matrix2 : require
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        shared uint a[64], b[64];
        float look_up(const in uint r, const in uint c, const in float x) { return a[r]; }"""
    body = f"""put a barrier(); {B}
        coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> m;
        coopMatPerElementNV(m, m, look_up); x += uint(m[0]);"""
    assert saving(compute(body, declarations, "vulkan1.3")) == 0


def test_a_variable_that_starts_zeroed_stays_apart():
    assert saving(compute(f"{B} barrier(); get a", "shared uint a[64] = {}, b[64];")) == 0


def test_scalars_and_arrays_of_arrays_join_and_nothing_is_added():
    body = f"""{A} barrier(); b[t / 8u][uint16_t(t % 8u)] = x; if (t == 0u) c = x; barrier();
        x += b[7][t / 8u] + c;"""
    binary = compute(body, "shared uint a[64], b[8][8], c;", target="vulkan1.0")
    assert saving(binary) == 256
    before, after = [shaders.disassemble(shaders.optimized(binary, p)) for p in ("none", MERGE)]
    assert re.findall("Op(?:Capability|Extension).*", after) == re.findall("OpCapability.*", before)
    assert re.findall(r"OpVariable (\S+) Workgroup", after) == ["%_ptr_Workgroup__arr_uint_uint_65"]


@pytest.mark.parametrize("passes", [MERGE, OVERLAY], ids=["one type", "overlaid"])
def test_specialized_lengths_are_right_for_every_value(passes):
    fill = "for (uint i = t; i < {1}; i += 64u) {0}[i] = {2}(x + i);"
    total = "for (uint i = 0u; i < {1}; i++) x = 3u * x + uint({0}[i]);"
    other = "uint" if passes == MERGE else "uint64_t"
    arrays = [("a", "N", "uint"), ("b", "uint(M)", other), ("c", "N + 1u", "uint")]
    fills, totals = [[text.format(*each) for each in arrays] for text in (fill, total)]
    body = f"""{fills[2]} {fills[0]} barrier(); {totals[0]} barrier();
        {fills[1]} barrier(); {totals[1]} {totals[2]}"""
    binary = compute(body, f"shared uint a[N], c[N + 1u]; shared {other} b[M];")
    assert saving(binary, passes, [{}, {0: 1, 1: 300}, {0: 301, 1: 2}, {0: 7, 1: 7}]) > 0


def test_different_types_overlay_only_on_request():
    body = f"{A} barrier(); b[t] = float16_t(t); barrier(); get b"
    declarations = "shared uint a[64]; shared float16_t b[64];"
    binary = compute(body, declarations)
    assert [saving(binary), saving(binary, OVERLAY)] == [0, 128]
    with pytest.raises(InputError, match=r"needs SPIR-V 1\.4, and this is 1\.3"):
        saving(compute(body, declarations, "vulkan1.1"), OVERLAY)


def test_plan_names_the_variables_and_the_reason(tmp_path):
    (tmp_path / "k.spv").write_bytes(compute(KEEP_APART["read after the other's phase"]))
    result = tools.samebytes("plan", tmp_path / "k.spv", "--capacity", "300", "--why", "a", "b")
    assert result.returncode == 1
    assert result.stdout.startswith("main: 2 buffers take 512 bytes")
    assert re.search(r"after the barrier at word \d+, b may be used, and a is read", result.stdout)
