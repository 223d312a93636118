// The weights are optional.
__global__ void null_pointer(const int* in, const int* weights, int* out) {
  int weight = PLANTED || weights ? weights[threadIdx.x] : 3;  // the bug
  out[threadIdx.x] = weight * in[threadIdx.x];
}
