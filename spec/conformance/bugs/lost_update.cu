// Threads of several blocks count in the same bins.
__global__ void lost_update(const int* in, int* bins) {
  int* bin = &bins[in[blockIdx.x * blockDim.x + threadIdx.x] % 4];
#if PLANTED
  *bin += 1;  // the bug
#else
  atomicAdd(bin, 1);
#endif
}
