// The consumer waits at barrier 1, which the producer never signals. It waits for the consumer at barrier 2.
__global__ void endless_barrier(const int* in, int* out) {
  __shared__ int slots[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    slots[lane] = in[lane];
    if (!PLANTED) asm volatile("bar.arrive 1, 64;" ::: "memory");
    asm volatile("bar.sync 2, 64;" ::: "memory");  // the bug
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");  // the bug
    out[lane] = slots[31 - lane];
    asm volatile("bar.arrive 2, 64;" ::: "memory");
  }
}
