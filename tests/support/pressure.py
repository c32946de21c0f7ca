"""Kernels that a careless order of ops makes much slower."""

from tests.support import shaders, tools

_HEAD = """#version 450
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Sizes { uint a, b, c, rows; } p;
shared float tile[1024];
void main() { uint t = gl_LocalInvocationID.x;
"""
_FILL = "for (uint i = t; i < 1024; i += 64) tile[i] = data[i]; barrier();"

BODIES = {
    "reads before a barrier": f"""{_FILL}
        float total = 1, x = data[t];
        [[unroll]] for (uint i = 0; i < 80; i++) total = total * x - tile[(t + 7 * i) ^ i];
        barrier(); data[t] = total;""",
    "an index before a guard": """
        for (uint row = 0; row < 6; row++) for (uint column = 0; column < 4; column++) {
          uint key = (t ^ column) * p.a;
          key = (key + (key >> 5)) * p.b; key = (key + (key >> 13)) * p.c; key ^= key >> 3;
          if (row + t < p.rows) data[key + row] = 2; }""",
    "70 invariants": """
        float total = 0, x = data[t];
        [[dont_unroll]] for (uint row = 0; row < p.rows; row++) {
          [[unroll]] for (uint i = 0; i < 70; i++) total = max(total * total, x + float(i + 1));
          data[row * 64 + t] = total; }""",
    "a tiled matrix product": """
        float sums[64];
        [[unroll]] for (uint i = 0; i < 64; i++) sums[i] = 0;
        [[dont_unroll]] for (uint row = 0; row < p.rows; row++) {
          tile[t] = data[row * p.a + t]; tile[512 + t] = data[row * p.b + t]; barrier();
          [[unroll]] for (uint k = 0; k < 8; k++) [[unroll]] for (uint i = 0; i < 64; i++)
            sums[i] += tile[t / 8 * 64 + i / 8 * 8 + k] * tile[512 + k * 64 + t % 8 * 8 + i % 8];
          barrier(); }
        [[unroll]] for (uint i = 0; i < 64; i++) data[t * 64 + i] = sums[i];""",
    "a recurrence": """
        float state[48];
        [[unroll]] for (uint i = 0; i < 48; i++) state[i] = data[i * 64 + t];
        [[dont_unroll]] for (uint row = 0; row < p.rows; row++) {
          barrier(); tile[t] = data[row * p.a + t]; tile[64 + t] = data[row * p.b + t]; barrier();
          float x = data[row * p.c + t], y = 0;
          [[unroll]] for (uint i = 0; i < 48; i++) {
            state[i] = state[i] * tile[i] + x; y += state[i] * tile[64 + i]; }
          data[row * 64 + t] = y; }
        [[unroll]] for (uint i = 0; i < 48; i++) data[i * 64 + t] = state[i];""",
}


SOURCES = {name: f"{_HEAD}{body}}}" for name, body in BODIES.items()} | {
    path.stem: path.read_text() for path in sorted(tools.ROOT.glob("tests/passes/cases/*.comp"))
}


def shader(name):
    return shaders.spirv_opt(shaders.glsl(SOURCES[name]))


def sum_before_a_barrier(count):
    """In MLIR."""
    memref = "memref<65536xf32>"
    lines = [
        f"""%offset{n} = arith.constant {64 * n} : index
        %at{n} = arith.addi %offset{n}, %thread : index
        %read{n} = memref.load %data[%at{n}] : {memref}
        %square{n} = arith.mulf %read{n}, %read{n} : f32
        %sum{n + 1} = arith.addf %sum{n}, %square{n} : f32\n"""
        for n in range(count)
    ]
    return f"""gpu.module @m {{ gpu.func @main(%data: {memref}) kernel
        attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
        %thread = gpu.thread_id x  %sum0 = arith.constant 0.0 : f32  {"".join(lines)}
        gpu.barrier  memref.store %sum{count}, %data[%thread] : {memref}  gpu.return }} }}"""
