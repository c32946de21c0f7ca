"""Edits to a shader's source that leave it the same program, and some that do not."""

import pytest

from samebytes import diff, fingerprint
from tests.support import shaders

SOURCE = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { float d[]; };
shared float s[64]; shared float u[64];
float square(float v) { return v * v; }
float clipped(float v) { if (v < 0.0) return 0.0; return v; }
void main() {
  uint t = gl_LocalInvocationID.x;
  float sum = 0.0; float top = 0.0; vec2 pair; float table[4];
  for (uint i = t; i < 640; i += 64) {
    float x = d[i];
    sum += square(x); top = max(top, x);
  }
  float p = clipped(sum); float q = clipped(top);
  pair.x = p; pair.y = q; table[t % 4] = p;
  s[t] = pair.x; u[t] = pair.y;
  barrier();
  switch (t) { case 1: sum = 3.0; break; case 2: sum = 5.0; break; }
  d[t] = s[63 - t] * u[63 - t] - table[t % 4] * sum;
}"""


def swapped(first, second):
    return SOURCE.replace(first, "@").replace(second, first).replace("@", second)


def built(source, *flags):
    return shaders.glsl(source, *flags, target="vulkan1.2")


@pytest.mark.parametrize(
    "source",
    [
        swapped(*SOURCE.splitlines()[4:6]),
        swapped("float sum = 0.0;", "float top = 0.0;"),
        swapped("case 1: sum = 3.0; break;", "case 2: sum = 5.0; break;"),
        SOURCE.replace("square(x)", "x * x"),
        SOURCE.replace(
            "float x = d[i];", "uint at = i; float x = d[at]; float dead[9]; dead[i] = x;"
        ),
        SOURCE.replace("void main", "shared int w[8]; float unused() { return 1.0; } void main"),
    ],
    ids=range(6),
)
def test_a_harmless_edit_keeps_the_hash(source):
    assert built(source) != built(SOURCE)
    assert fingerprint(built(source)) == fingerprint(built(SOURCE))


@pytest.mark.parametrize(
    "source",
    [
        swapped("sum += square(x);", "top = max(top, x);"),
        swapped("float p = clipped(sum);", "float q = clipped(top);"),
    ],
    ids=range(2),
)
def test_the_order_of_statements_counts_only_by_default(source):
    pair = built(source), built(SOURCE)
    assert len({fingerprint(each) for each in pair}) == 2
    assert len({fingerprint(each, any_order=True) for each in pair}) == 1


@pytest.mark.parametrize(("statement", "variables"), [("continue", 1), ("d[1] = 2.0", 0)])
def test_a_loop_with_a_continue_keeps_its_counter_so_that_mesa_unrolls_it(statement, variables):
    source = f"""#version 450
        layout(binding = 0) buffer B {{ float d[]; }};
        void main() {{ float sum = 0.0;
          for (int i = 0; i < 4; i++) {{ if (d[i] < 0.0) {statement}; sum += d[i]; }}
          d[0] = sum; }}"""
    output = shaders.disassemble(shaders.validate(shaders.optimized(built(source)), "vulkan1.2"))
    assert output.count("OpVariable %_ptr_Function") == variables


@pytest.mark.parametrize(
    "source",
    [
        swapped("= pair.x;", "= pair.y;"),
        swapped("case 1:", "case 2:"),
        SOURCE.replace("sum = 0.0", "sum = 1.0"),
        SOURCE.replace("3.0; break;", "3.0;"),
        SOURCE.replace("square(x)", "clipped(x)"),
    ],
    ids=range(5),
)
def test_a_change_of_meaning_changes_it(source):
    assert fingerprint(built(source)) != fingerprint(built(SOURCE))


def test_a_value_keeps_the_name_of_its_variable():
    text = shaders.disassemble(shaders.validate(shaders.optimized(built(SOURCE)), "vulkan1.2"))
    assert "%top = OpPhi" in text


def test_what_debug_information_describes_stays_and_the_hash_agrees():
    output = shaders.validate(shaders.optimized(built(SOURCE, "-gVS")), "vulkan1.2")
    assert "%sum = OpVariable" in shaders.disassemble(output)
    assert fingerprint(output) == fingerprint(built(SOURCE, "-gVS"))


@pytest.mark.parametrize("flags", [["-g"], ["-gVS"]])
def test_a_diff_shows_a_starting_value_alone_and_says_where(flags):
    edited = SOURCE.replace("sum = 0.0", "sum = 3.0")
    lines = diff(built(SOURCE, *flags), built(edited, *flags)).splitlines()[2:]
    old, new = [line for line in lines if line[0] in "+-"]
    assert lines[0].endswith("@@ main")
    assert all(each in old for each in ("spv.loop", "= 0.0", "= sum", ":10"))
    assert "= 3.0" in new


def test_a_discard_stays_out_of_a_continue_construct():
    source = """#version 450
        layout(location = 0) in float x; layout(location = 0) out float y;
        void test(float v) { if (v > 3.0) discard; }
        void main() { y = 0.0; for (int i = 0; i < 9; test(y), i++) y += x; }"""
    assert shaders.validate(shaders.optimized(shaders.glsl(source, stage="frag")))


def test_with_addresses_a_pointer_is_not_passed_by_value():
    text = """OpCapability Addresses  OpCapability Kernel  OpMemoryModel Physical32 OpenCL
        OpEntryPoint Kernel %main "main"
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %local = OpTypePointer Function %int
        %global = OpTypePointer CrossWorkgroup %int  %null = OpConstantNull %local
        %reader = OpTypeFunction %int %local  %kernel = OpTypeFunction %void %global
        %f = OpFunction %int DontInline %reader  %p = OpFunctionParameter %local  %a = OpLabel
        %v = OpLoad %int %p  OpReturnValue %v  OpFunctionEnd
        %main = OpFunction %void None %kernel  %out = OpFunctionParameter %global  %b = OpLabel
        %r = OpFunctionCall %int %f %null  OpStore %out %r  OpReturn  OpFunctionEnd"""
    output = shaders.disassemble(shaders.optimized(shaders.assemble(text, target="spv1.0")))
    assert "OpLoad" not in output.partition("OpFunctionCall")[0]
