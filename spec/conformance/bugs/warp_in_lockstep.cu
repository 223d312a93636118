// The lanes of a warp need not move together.
__global__ void warp_in_lockstep(const int* in, int* out) {
  __shared__ int partial[32];
  int lane = threadIdx.x, sum = in[lane];
  partial[lane] = sum;
  __syncwarp();
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    if (lane < step) {
      sum += partial[lane + step];  // the bug
      partial[lane] = sum;  // the bug
    }
    if (!PLANTED) __syncwarp();
  }
  if (lane == 0) *out = sum;
}
