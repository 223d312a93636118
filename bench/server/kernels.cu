// The kernels of the server soak. Each is one block, and does its work after a delay.

static __device__ void linger(unsigned nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < nanoseconds);
}

extern "C" __global__ void add(int* values, int n, int amount, unsigned nanoseconds) {
  linger(nanoseconds);
  for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] += amount;
}

extern "C" __global__ void set(float* values, int n, float value, unsigned nanoseconds) {
  linger(nanoseconds);
  for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = value;
}
