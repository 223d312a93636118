// The tile is read before the other warps have filled it.
__global__ void missing_barrier(const int* in, int* out) {
  __shared__ int tile[128];
  int value = in[threadIdx.x];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = value;  // the bug
  if (!PLANTED) __syncthreads();
  value = tile[127 - threadIdx.x];  // the bug
  out[threadIdx.x] = value;
}
