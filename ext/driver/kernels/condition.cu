// The kernel that tests the flag of a graph's while or if. `rake ptx` compiles it to condition.ptx.

typedef unsigned long long u64;

// The driver provides it, since CUDA 12.4.
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(u64 condition, unsigned value);

// As in src/kernel/condition.rs.
const int MOST_WITNESSES = 8;

// Words that are not zero once a block has raised. Those that are not needed are null.
struct Witnesses { const u64* at[MOST_WITNESSES]; };

// The condition holds if the flag has one of the mask's bits, and no block has raised. Without a flag it can only be cleared.
extern "C" __global__ void test_flag(const void* flag, u64 condition, u64 mask, int width, Witnesses witnesses) {
  u64 bits = mask;
  if (flag) {
    if (width == 1) bits = *(const unsigned char*)flag;
    else if (width == 2) bits = *(const unsigned short*)flag;
    else if (width == 4) bits = *(const unsigned*)flag;
    else bits = *(const u64*)flag;
  }
  bool holds = bits & mask;
#pragma unroll
  for (int i = 0; i < MOST_WITNESSES; i++) {
    if (witnesses.at[i] && *witnesses.at[i]) holds = false;
  }
  if (flag || !holds) cudaGraphSetConditional(condition, holds);
}
