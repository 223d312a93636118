// Sums by key, and histograms. Atomics on one address take turns, so a block first gathers what it can in shared
// memory, where each key has several copies of its sum.
#pragma once
#include "operations.cuh"

namespace sgc::parallel {

struct Adder {
  Run run;
  int overflow_site;

  __device__ void operator()(double* sum, double amount, Index) const { atomicAdd(sum, amount); }
  __device__ void operator()(unsigned* count, unsigned amount, Index) const { atomicAdd(count, amount); }
  __device__ void operator()(long long* count, unsigned amount, Index) const { atomicAdd((Word*)count, Word(amount)); }
  __device__ void operator()(long long* sum, long long amount, Index index) const {
    if (overflows(atomicAdd((Word*)sum, Word(amount)), amount)) fail(run, index, overflow_site);
  }

  // Adds without an atomic.
  template <class T> __device__ T plus(T a, T b, Index) const { return a + b; }
  __device__ long long plus(long long a, long long b, Index index) const {
    if (overflows(a, b)) fail(run, index, overflow_site);
    return Word(a) + Word(b);
  }
};

// An element is a key and an amount, or a key alone, which counts as one.
template <class Partial, class Input, class Visit> __device__ void each_amount(const Input& input, Index span, Visit visit) {
  auto take = [&](const typename Input::Value& value, Index index) {
    if constexpr (Input::Value::fields == 1) visit(value.head, Partial(1), index);
    else visit(value.head, Partial(value.rest.head), index);
  };
  input.walk(input.start(blockIdx.x, span), span, take, Ignore());
}

// For keys that all have room. `copies` is a power of two, and `keys * copies` at most `Slots`.
template <class Partial, int Slots, class Input, class Total>
__device__ void sum_few_keys(const Input& input, Index span, Adder add, Total* sums, int keys, int copies) {
  __shared__ Partial partials[Slots];
  for (int slot = threadIdx.x; slot < keys * copies; slot += Input::threads) partials[slot] = 0;
  __syncthreads();
  each_amount<Partial>(input, span, [&](int key, Partial amount, Index index) {
    add(&partials[key * copies + (threadIdx.x & (copies - 1))], amount, index);
  });
  __syncthreads();

  Index last = min((blockIdx.x + Index(1)) * Input::warps * span, input.size) - 1;
  for (int key = threadIdx.x; key < keys; key += Input::threads) {
    Partial sum = 0;
    // Each thread starts in another bank.
    for (int copy = 0; copy < copies; copy++) sum = add.plus(sum, partials[key * copies + ((copy + key) & (copies - 1))], last);
    if (sum != 0) add(&sums[key], sum, last);
  }
}

// For any number of keys. Each lane has a cache that keeps the first keys that it meets. A key that is common enough to
// be a bottleneck is nearly always among those.
template <class Partial, int RowBits, class Input, class Total>
__device__ void sum_many_keys(const Input& input, Index span, Adder add, Total* sums) {
  constexpr int rows = 1 << RowBits;
  constexpr unsigned vacant = ~0u;
  __shared__ Partial partials[rows * lanes];
  __shared__ unsigned owners[rows * lanes];
  for (int slot = threadIdx.x; slot < rows * lanes; slot += Input::threads) partials[slot] = 0, owners[slot] = vacant;
  __syncthreads();

  auto slot_of = [&](unsigned key, unsigned multiplier) { return (key * multiplier >> (32 - RowBits)) * lanes + lane(); };
  auto claims = [&](unsigned key, int slot) {
    unsigned owner = *(volatile unsigned*)&owners[slot];
    if (owner == vacant) owner = atomicCAS(&owners[slot], vacant, key);
    return owner == key || owner == vacant;
  };
  // The second choice differs from lane to lane, so no pair of keys collides in all of them.
  unsigned first_multiplier = 0x9e3779b1, second_multiplier = 0x85ebca6b * (2 * lane() + 1);
  each_amount<Partial>(input, span, [&](Index key, Partial amount, Index index) {
    int slot = slot_of(key, first_multiplier);
    if (key < vacant && (claims(key, slot) || claims(key, slot = slot_of(key, second_multiplier))))
      add(&partials[slot], amount, index);
    else
      add(&sums[key], amount, index);
  });
  __syncthreads();

  // Most of a row belongs to one key if that is common, and goes out as one sum.
  Index last = min((blockIdx.x + Index(1)) * Input::warps * span, input.size) - 1;
  for (int row = threadIdx.x; row < rows; row += Input::threads) {
    unsigned key = vacant;
    Partial sum = 0;
    for (int copy = 0; copy < lanes; copy++) {
      int slot = row * lanes + (copy + row) % lanes;
      if (owners[slot] == vacant) continue;
      if (owners[slot] != key && key != vacant) add(&sums[key], sum, last), sum = 0;
      key = owners[slot];
      sum = add.plus(sum, partials[slot], last);
    }
    if (key != vacant) add(&sums[key], sum, last);
  }
}

}
