// The kernels behind CUDeviceArray.ascending, .random and .sorted_random. `rake ptx` compiles them to generators.ptx.
//
// Each takes its element type as a code, in the order of ELEMENTS in src/memory/scalar.rs. All arithmetic is spelt
// with correctly rounded operations, so that one seed gives one result on every GPU.

typedef unsigned long long u64;

enum Element { INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64, HALF, BFLOAT16, FLOAT, DOUBLE };

#define EACH_INDEX(i, count) \
  for (u64 i = blockIdx.x * (u64)blockDim.x + threadIdx.x; i < count; i += gridDim.x * (u64)blockDim.x)

// Fills a new array, whose start is aligned, with one 16-byte store for each thread and step.
template <class T, class Make> __device__ __forceinline__ void generate(void* out, u64 count, Make make) {
  const int lanes = 16 / sizeof(T);
  struct alignas(16) Pack { T lane[lanes]; };
  EACH_INDEX(pack, count / lanes) {
    Pack values;
#pragma unroll
    for (int lane = 0; lane < lanes; lane++) values.lane[lane] = (T)make(pack * lanes + lane);
    ((Pack*)out)[pack] = values;
  }
  EACH_INDEX(i, count % lanes) ((T*)out)[count - 1 - i] = (T)make(count - 1 - i);
}

template <class Make> __device__ __forceinline__ void generate_integers(void* out, u64 count, int element, Make make) {
  if (element <= UINT8) generate<unsigned char>(out, count, make);
  else if (element <= UINT16) generate<unsigned short>(out, count, make);
  else if (element <= UINT32) generate<unsigned>(out, count, make);
  else generate<u64>(out, count, make);
}

__device__ __forceinline__ unsigned short to_half(double value) {
  unsigned short bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
}

// Rounds to odd first, so that the second rounding gives what a single one would.
__device__ __forceinline__ unsigned short to_bfloat16(double value) {
  float truncated = __double2float_rz(value);
  unsigned bits = __float_as_uint(truncated) | (truncated != value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class Make> __device__ __forceinline__ void generate_reals(void* out, u64 count, int element, Make make) {
  if (element == HALF) generate<unsigned short>(out, count, [&](u64 i) { return to_half(make(i)); });
  else if (element == BFLOAT16) generate<unsigned short>(out, count, [&](u64 i) { return to_bfloat16(make(i)); });
  else if (element == FLOAT) generate<float>(out, count, make);
  else generate<double>(out, count, make);
}

// `first` and `step` are integers modulo 2^64 or the bits of doubles.
extern "C" __global__ void ascending(void* out, u64 count, int element, u64 first, u64 step) {
  double start = __longlong_as_double(first), stride = __longlong_as_double(step);
  if (element < HALF) generate_integers(out, count, element, [&](u64 i) { return first + i * step; });
  else generate_reals(out, count, element, [&](u64 i) { return __dadd_rn(start, __dmul_rn((double)i, stride)); });
}

// Output number `index` of SplitMix64.
__device__ __forceinline__ u64 split_mix(u64 seed, u64 index) {
  u64 bits = seed + (index + 1) * 0x9e3779b97f4a7c15ull;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
  return bits ^ bits >> 31;
}

// `span` is the number of values, zero for 2^64. Draws below `reject` would favour some values (Lemire's method).
extern "C" __global__ void random_integers(void* out, u64 count, int element, u64 seed, u64 least, u64 span, u64 reject) {
  seed = split_mix(seed, 0);
  generate_integers(out, count, element, [&](u64 i) {
    u64 bits = split_mix(seed, i);
    if (span == 0) return bits;
    for (u64 retry = 0; bits * span < reject; retry++) bits = split_mix(bits, retry);
    return least + __umul64hi(bits, span);
  });
}

// `least` and `greatest` are the outermost values of the element type in the range, so rounding cannot leave it.
extern "C" __global__ void random_reals(void* out, u64 count, int element, u64 seed, double from, double to,
                                        double least, double greatest) {
  seed = split_mix(seed, 0);
  if (element == FLOAT) {
    // Most GPUs are many times slower at doubles.
    float start = from, end = to, low = least, high = greatest;
    generate<float>(out, count, [&](u64 i) {
      // One draw serves two neighbours, or drawing would be slower than storing.
      u64 bits = split_mix(seed, i / 2);
      float part = __fmul_rn((float)((unsigned)(i % 2 ? bits : bits >> 32) >> 8), 0x1p-24f);
      return fminf(fmaxf(__fmaf_rn(part, end, __fmaf_rn(-part, start, start)), low), high);
    });
    return;
  }
  generate_reals(out, count, element, [&](u64 i) {
    double part = __dmul_rn((double)(split_mix(seed, i) >> 11), 0x1p-53);
    return fmin(fmax(__fma_rn(part, to, __fma_rn(-part, from, from)), least), greatest);
  });
}

// Maps an element's bits to an unsigned number in the same order.
template <class T> __device__ __forceinline__ T rank(T bits, int element) {
  const T sign = (T)1 << (sizeof(T) * 8 - 1);
  if (element >= HALF) return bits & sign ? ~bits : bits | sign;
  return element % 2 == 0 ? bits ^ sign : bits;
}

template <class T> __device__ __forceinline__ void compare_and_swap(T* values, u64 count, int element, u64 partner) {
  EACH_INDEX(low, count) {
    u64 high = low ^ partner;
    if (high <= low || high >= count) continue;
    T a = values[low], b = values[high];
    if (rank(b, element) < rank(a, element)) values[low] = b, values[high] = a;
  }
}

// One pass of a bitonic network whose comparisons all point one way, so that it sorts any count.
extern "C" __global__ void sort_pass(void* values, u64 count, int element, u64 partner) {
  if (element <= UINT8) compare_and_swap((unsigned char*)values, count, element, partner);
  else if (element <= UINT16 || element == HALF || element == BFLOAT16) compare_and_swap((unsigned short*)values, count, element, partner);
  else if (element <= UINT32 || element == FLOAT) compare_and_swap((unsigned*)values, count, element, partner);
  else compare_and_swap((u64*)values, count, element, partner);
}
