// One operation has no case.
__global__ void trap(const int* in, int* out) {
  int value = in[threadIdx.x];
  switch (value % 3) {
    case 0: value += 1; break;
    case 1: value *= 2; break;
#if !PLANTED
    case 2: value = -value; break;
#endif
    default: asm volatile("trap;");  // the bug
  }
  out[threadIdx.x] = value;
}
