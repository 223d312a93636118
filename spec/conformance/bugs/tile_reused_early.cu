// The next round overwrites the tile while other warps still read it.
__global__ void tile_reused_early(const int* in, int* out, int rounds) {
  __shared__ int tile[64];
  int sum = 0;
  for (int round = 0; round < rounds; round++) {
    int value = in[64 * round + threadIdx.x];
    tile[threadIdx.x] = value;  // the bug
    __syncthreads();
    sum += tile[63 - threadIdx.x];  // the bug
    if (!PLANTED) __syncthreads();
  }
  out[threadIdx.x] = sum;
}
