// The bound lets one thread too many through.
__global__ void read_past_end(const int* in, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (PLANTED ? i > n : i >= n) return;
  int value = in[i];  // the bug
  out[i] = 2 * value;
}
