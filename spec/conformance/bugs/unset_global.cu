// The sums are added to what the new array happened to hold.
__global__ void unset_global(const int* in, int* out) {
  int sum = PLANTED ? out[threadIdx.x] : 0;  // the bug
  sum += in[2 * threadIdx.x] + in[2 * threadIdx.x + 1];
  out[threadIdx.x] = sum;
}
