// The last block to finish adds up all the blocks' sums. An atomic alone does not publish them.
__global__ void missing_fence(const int* in, int* sums, unsigned* finished, int* out) {
  int sum = __reduce_add_sync(0xffffffff, in[blockIdx.x * 32 + threadIdx.x]);
  if (threadIdx.x != 0) return;
  sums[blockIdx.x] = sum;  // the bug
  if (!PLANTED) __threadfence();
  if (atomicAdd(finished, 1) != gridDim.x - 1) return;
  if (!PLANTED) __threadfence();
  int total = 0;
  for (int block = 0; block < gridDim.x; block++) total += sums[block];  // the bug
  *out = total;
}
