// The first element has no left neighbour.
__global__ void read_before_start(const int* in, int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int left = PLANTED || i > 0 ? in[i - 1] : 0;  // the bug
  out[i] = in[i] - left;
}
