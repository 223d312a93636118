// The struct carries an address in ordinary host memory.
struct Span { const int* data; long long size; };

__global__ void host_pointer(Span span, int* out) {
  if (threadIdx.x >= span.size) return;
  int value = span.data[threadIdx.x];  // the bug
  out[threadIdx.x] = value + 1;
}
