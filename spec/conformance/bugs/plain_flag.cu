// Threads stop searching once another has found the value, so the flag must be volatile.
#if PLANTED
typedef int Flag;
#else
typedef volatile int Flag;
#endif

__global__ void plain_flag(const int* in, Flag* found, int n, int wanted) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (*found) return;  // the bug
    if (in[i] == wanted) *found = i;  // the bug
  }
}
