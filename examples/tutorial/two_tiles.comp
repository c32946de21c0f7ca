#version 450
// Two shared arrays that are never in use at the same time.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
shared float first[64], second[64];

void main() {
    uint thread = gl_LocalInvocationID.x, next = (thread + 1) % 64;
    first[thread] = data[gl_GlobalInvocationID.x];
    barrier();
    float y = first[next];
    barrier();
    second[thread] = y * y;
    barrier();
    data[gl_GlobalInvocationID.x] = second[next];
}
