// The kernels that every side of the benchmark launches.
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void spin(unsigned nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < nanoseconds);
}

// One step of a small solver: three different kernels, as a real loop has.
//
// With factors of 3 and 0.25, a step adds 1 to each element if its number is odd. So the result shows every launch.
#define EACH int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)
extern "C" {
__global__ void scale(const float* x, float* out, float a, int n) { EACH out[i] = a * x[i]; }
__global__ void add(const float* x, const float* y, float* out, int n) { EACH out[i] = x[i] + y[i]; }
__global__ void damp(float* x, float a, int step, int n) { EACH x[i] = x[i] * a + (step & 1); }
}

// One round of a loop that runs on the device.
extern "C" __global__ void count_down(int* left, int* rounds) { --*left, ++*rounds; }
