#version 450
// Sixteen bounds-checked reads, and then the arithmetic. With each row's arithmetic between the
// guards, the driver waits for every row before it asks for the next.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { vec4 pixels[]; };
layout(binding = 1) writeonly buffer O { vec4 result[]; };
layout(push_constant) uniform P { int width; int height; };
#define AT(r, c) (y + r < height && x + c < width ? pixels[(y + r) * width + x + c] : vec4(0))
#define READ(r) vec4 a##r = AT(r, 0), b##r = AT(r, 1), c##r = AT(r, 2), d##r = AT(r, 3)
#define BLUR(r) (a##r + 3.0 * (b##r + c##r) + d##r)
void main() {
  int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y);
  READ(0); READ(1); READ(2); READ(3);
  result[y * width + x] = BLUR(0) + 3.0 * (BLUR(1) + BLUR(2)) + BLUR(3);
}
