// The index wraps one step late.
__global__ void failed_assert(const int* in, int* out, int n) {
  int next = (threadIdx.x + 1) % (PLANTED ? n + 1 : n);
  assert(next < n);  // the bug
  out[threadIdx.x] = in[next];
}
