// A digit is used as an index before it has been reduced to one.
__global__ void outside_local(const int* in, int* out, int n) {
  int counts[10] = {};
  for (int i = 0; i < n; i++) {
    int digit = PLANTED ? in[i] : in[i] % 10;
    counts[digit]++;  // the bug
  }
  out[threadIdx.x] = counts[threadIdx.x];
}
