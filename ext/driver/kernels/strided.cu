// The kernel behind copies and fills of tensor views. `rake ptx` compiles it to strided.ptx.

typedef unsigned long long u64;

// As in src/kernel/strided.rs.
const int MOST_AXES = 8;

// The steps are in bytes.
struct Axis { u64 size, to_step, from_step; };
// The innermost comes first.
struct Axes { Axis at[MOST_AXES]; };

struct alignas(16) Pair { u64 low, high; };

template <class T> __device__ __forceinline__ void move(char* to, const char* from, u64 from_offset, T pattern) {
  if (from) pattern = *(const T*)(from + from_offset);
  *(T*)to = pattern;
}

// Moves `count` units of `width` bytes. Without `from` it stores `pattern`.
extern "C" __global__ void copy_strided(char* to, const char* from, u64 pattern, u64 count, int width, int rank,
                                        Axes axes) {
  for (u64 i = blockIdx.x * (u64)blockDim.x + threadIdx.x; i < count; i += gridDim.x * (u64)blockDim.x) {
    u64 rest = i, to_offset = 0, from_offset = 0;
    // Unrolled, so that the axes are read where the parameters lie and need no stack.
#pragma unroll
    for (int axis = 0; axis < MOST_AXES; axis++) {
      bool is_outermost = axis + 1 >= rank;
      u64 outer = is_outermost ? 0 : rest / axes.at[axis].size, index = rest - outer * axes.at[axis].size;
      to_offset += index * axes.at[axis].to_step;
      from_offset += index * axes.at[axis].from_step;
      if (is_outermost) break;
      rest = outer;
    }
    if (width == 1) move(to + to_offset, from, from_offset, (unsigned char)pattern);
    else if (width == 2) move(to + to_offset, from, from_offset, (unsigned short)pattern);
    else if (width == 4) move(to + to_offset, from, from_offset, (unsigned)pattern);
    else if (width == 8) move(to + to_offset, from, from_offset, pattern);
    else move(to + to_offset, from, from_offset, Pair{pattern, pattern});
  }
}
