// What every random kernel uses. No function here has undefined behaviour for any argument.
#define ALL 0xffffffffu
#define LANE (threadIdx.x & 31)

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;
struct Mixed { unsigned char small; double real; short pair[2]; u64 wide; };

__constant__ u32 constants[8] = {0, 1, 0x80000000, 0xffffffff, 0x9e3779b9, 77, 0x7fffffff, 0x10000};
__device__ const short globals[8] = {-32768, 32767, -1, 0, 255, 256, 12345, -77};

// A NaN's sign and payload are the compiler's choice, so they never reach a result.
__device__ inline u32 bits(u32 x) { return x; }
__device__ inline u32 bits(u64 x) { return (u32)x ^ (u32)(x >> 32) * 0x85ebca6bu; }
__device__ inline u32 bits(float x) { return x != x ? 1u : __float_as_uint(x); }
__device__ inline u32 bits(double x) { return x != x ? 1u : bits((u64)__double_as_longlong(x)); }

// Keeps variables from all ending as NaN or infinity.
__device__ inline u32 tame(u32 x) { return x; }
__device__ inline u64 tame(u64 x) { return x; }
__device__ inline float tame(float x) { return fabsf(x) < 1e12f ? x : (float)(bits(x) % 1001) * 0.37f; }
__device__ inline double tame(double x) { return fabs(x) < 1e24 ? x : (double)(bits(x) % 1001) * 0.37; }

// Adds a value to a thread's digest, so that no statement is dead code.
template <typename T> __device__ inline T note(u32& digest, T x) {
  digest = (digest ^ digest >> 15) * 0x2c1b3c6du + bits(x);
  return tame(x);
}

template <typename T> __device__ inline T divisor(T x) { return x == 0 || x == (T)-1 ? (T)3 : x; }

__device__ inline float through_half(float x) {
  asm("{ .reg .b16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(x));
  return x;
}

__device__ inline float through_bfloat16(float x) {
  asm("{ .reg .b16 h; cvt.rn.bf16.f32 h, %0; cvt.f32.bf16 %0, h; }" : "+f"(x));
  return x;
}

// Called through pointers. The kernels share them, because ptxas links each kernel with every possible callee.
__device__ u32 add_low(u32 a, u64 b) { return a + (u32)b; }
__device__ u32 shift_down(u32 a, u64 b) { return b >> (a & 63); }
__device__ u32 alternate(u32 a, u64 b) { return a & 1 ? ~a : __popcll(b); }
__device__ u32 (*functions[3])(u32, u64) = {add_low, shift_down, alternate};
