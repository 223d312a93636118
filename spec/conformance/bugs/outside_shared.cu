// The tile was sized for a smaller block.
__global__ void outside_shared(const int* in, int* out) {
  __shared__ int tile[PLANTED ? 64 : 128];
  int value = in[threadIdx.x];
  tile[threadIdx.x] = value;  // the bug
  __syncthreads();
  out[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
