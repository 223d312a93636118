// Threads past the end of the input leave their part of the tile unset.
__global__ void unset_shared(const int* in, int* out, int n) {
  __shared__ int tile[64];
  if (threadIdx.x < n) tile[threadIdx.x] = in[threadIdx.x];
  else if (!PLANTED) tile[threadIdx.x] = 0;
  __syncthreads();
  int sum = 0;
  for (int i = 0; i < 64; i++) sum += tile[i];  // the bug
  if (threadIdx.x == 0) *out = sum;
}
