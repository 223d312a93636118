// How C++ sets a graph's condition. It is apart from kernels.cu, which older drivers must be able to load.

// In a kernel of its own, as any binding must that takes a flag in memory.
extern "C" __global__ void test(const int* flag, cudaGraphConditionalHandle condition) {
  cudaGraphSetConditional(condition, *flag != 0);
}

// In the round's own kernel, which saves a node.
extern "C" __global__ void count_down_and_test(int* left, int* rounds, cudaGraphConditionalHandle condition) {
  ++*rounds;
  cudaGraphSetConditional(condition, --*left != 0);
}
