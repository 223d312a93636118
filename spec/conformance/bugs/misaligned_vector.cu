// Four ints are read at once from an address that is a multiple of 4 only.
__global__ void misaligned_vector(const int* in, int* out) {
  const int* at = in + 4 * threadIdx.x + 1;
#if PLANTED
  int4 four = *(const int4*)at;  // the bug
#else
  int4 four = make_int4(at[0], at[1], at[2], at[3]);
#endif
  out[threadIdx.x] = four.x + four.y + four.z + four.w;
}
