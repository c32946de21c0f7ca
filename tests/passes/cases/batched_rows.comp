#version 450
// The author issues twelve 16-byte reads together, and then uses them.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer L { vec4 left[]; };
layout(binding = 1) readonly buffer R { vec4 right[]; };
layout(binding = 2) writeonly buffer O { vec4 result[]; };
layout(push_constant) uniform P { uint trips; uint pitch; };
void main() {
  uint t = gl_GlobalInvocationID.x;
  vec4 s0 = vec4(0), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
  for (uint k = 0; k < trips; ++k) {
    uint l = k * pitch + (t / 8) * 8, r = k * pitch + t % 8;
    vec4 x0 = left[l], x1 = left[l + 1], x2 = left[l + 2], x3 = left[l + 3];
    vec4 x4 = left[l + 4], x5 = left[l + 5], x6 = left[l + 6], x7 = left[l + 7];
    vec4 p = right[r], q = right[r + 8], u = right[r + 16], v = right[r + 24];
#define ROW(x) (x[0] * p + x[1] * q + x[2] * u + x[3] * v)
    s0 += ROW(x0); s1 += ROW(x1); s2 += ROW(x2); s3 += ROW(x3);
    s4 += ROW(x4); s5 += ROW(x5); s6 += ROW(x6); s7 += ROW(x7);
  }
  t *= 8;
  result[t] = s0; result[t + 1] = s1; result[t + 2] = s2; result[t + 3] = s3;
  result[t + 4] = s4; result[t + 5] = s5; result[t + 6] = s6; result[t + 7] = s7;
}
