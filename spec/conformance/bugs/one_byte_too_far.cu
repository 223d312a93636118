// The terminator needs a byte of its own.
__global__ void one_byte_too_far(char* text, int size) {
  int length = PLANTED ? size : size - 1;
  if (threadIdx.x < length) text[threadIdx.x] = 'a' + threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) text[length] = 0;  // the bug
}
