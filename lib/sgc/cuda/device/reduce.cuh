// A reduction in one launch. The block that ends last combines the results of all, in their order, so the answer
// depends on the size alone.
#pragma once
#include "warp.cuh"

namespace sgc::parallel {

// Writes a result for the host, a word for each number, and gives the place after it.
template <class T> __device__ Word* deliver(Word* to, T number) { return *to = number, to + 1; }
__device__ inline Word* deliver(Word* to, double number) { return deliver(to, __double_as_longlong(number)); }
__device__ inline Word* deliver(Word* to, float number) { return deliver(to, double(number)); }

template <class... Fields> __device__ Word* deliver(Word* to, const Row<Fields...>& numbers) {
  if constexpr (sizeof...(Fields) > 1) return deliver(deliver(to, numbers.head), numbers.rest);
  else return deliver(to, numbers.head);
}

// Publishes the first thread's state, and tells the whole block whether all the others have published theirs.
template <class State> __device__ bool is_last_block(const State& state, State* results, unsigned* ended) {
  bool last = false;
  if (threadIdx.x == 0) {
    results[blockIdx.x] = state;
    __threadfence();
    last = atomicInc(ended, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}

// The scratch memory has 16 bytes that start with a zero, and are left so, and then a state for each block.
template <class Input, class Operation, class Finish>
__device__ void reduce(const Input& input, Index span, const Operation& operation, Word* scratch, Finish finish) {
  using State = typename Operation::State;
  __shared__ State of_warps[Input::warps];
  State* of_blocks = (State*)(scratch + 2);

  State state = fold_span(input, operation, input.start(blockIdx.x, span), span, Ignore());
#pragma unroll 1
  for (bool is_total = gridDim.x == 1;; is_total = true) {
    if (lane() == 0) of_warps[warp()] = state;
    __syncthreads();
    if (whole_warp() == 0)
      state = fold_lanes<Input::warps>(operation, lane() < Input::warps ? of_warps[lane()] : operation.identity());
    if (is_total) break;
    if (!is_last_block(state, of_blocks, (unsigned*)scratch)) return;

    unsigned share = (gridDim.x + Input::threads - 1) / Input::threads, first = threadIdx.x * share;
    state = operation.identity();
#pragma unroll 1
    for (unsigned block = first; block < min(first + share, gridDim.x); block++)
      state = operation.combine(state, of_blocks[block]);
    state = fold_lanes(operation, state);
  }
  if (threadIdx.x == 0) finish(state);
}

}
