// What a plain CUDA kernel needs in order to run under block.cpp.
#define __global__
#define __launch_bounds__(...)

using uchar = unsigned char;
using int64_t = long;
struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

struct Index { unsigned x; };
extern Index threadIdx;
extern uchar dynamic_shared_memory[];
void __syncthreads();
void launch(float *source, float *out, int count);
void begin_copy(void *target, const void *source, int bytes);
void await_copies(unsigned groups_left);

namespace tl {
template <int BYTES> void cp_async_gs(void *target, const void *source) {
    begin_copy(target, source, BYTES);
}
template <int BYTES> void cp_async_gs_conditional(void *target, const void *source, bool copies) {
    static const char zeros[BYTES] = {};
    begin_copy(target, copies ? source : zeros, BYTES);
}
void cp_async_commit();
template <unsigned LEFT> void cp_async_wait() { await_copies(LEFT); }
}
