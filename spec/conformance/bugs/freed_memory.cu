// The host has freed a row that the table still points to.
__global__ void freed_memory(const unsigned long long* rows, int* out) {
  const int* row = (const int*)rows[blockIdx.x];
  int value = row[threadIdx.x];  // the bug
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
