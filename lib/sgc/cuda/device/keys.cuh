// Numbers as unsigned keys of the same width and order, and the passes that only read such keys.
#pragma once
#include "warp.cuh"

namespace sgc::parallel {

constexpr int digit_bits = 8, digits = 1 << digit_bits;

template <class Key> __device__ unsigned digit_at(Key key, int place) {
  return __byte_perm(sizeof key > 4 && place >= 4 ? Word(key) >> 32 : key, 0, 0x4440 + place % 4);
}

template <class Key> struct Order {
  // The sign bit of a signed type; all the other bits for a falling order.
  Key flipped;
  // For a floating type, the bits below the sign, and those of infinity. Otherwise zeros.
  Key magnitude, infinity;
  // The bits of -0.0 if it is to tie with 0.0, and otherwise zero.
  Key second_zero;

  __device__ Key mirrored(Key bits) const { return bits >> (sizeof(Key) * 8 - 1) ? bits ^ magnitude : bits; }
  __device__ Key key(Key bits) const { return mirrored(bits == second_zero ? 0 : bits) ^ flipped; }
  __device__ Key bits(Key key) const { return mirrored(key ^ flipped); }
  __device__ bool is_nan(Key bits) const { return Key(bits & magnitude) > infinity; }
};

// An input of keys. A NaN fails but is kept: the passes that follow will move it, and must have room for it.
template <int Threads, int Loads, int Width, class Key>
__device__ auto keys(Run run, Index size, const Key* column, Order<Key> order, int nan_site) {
  return fuse<Key, Threads, Loads, Width>(run, size, row(column), [=](Element& e, Index, Key bits, auto keep) {
    keep(order.key(bits));
    if (order.is_nan(bits)) e.raise(nan_site);
  });
}

// Adds up how often each digit stands in each place of the keys. A block takes fewer than 2**32 of them.
template <class Input> __device__ void count_digits(const Input& input, Index span, Word* counts) {
  constexpr int places = sizeof(typename Input::Value);
  __shared__ unsigned own[places * digits];
  for (int slot = threadIdx.x; slot < places * digits; slot += Input::threads) own[slot] = 0;
  __syncthreads();
  auto count = [&](typename Input::Value key, Index) {
#pragma unroll
    for (int place = 0; place < places; place++) atomicAdd(own + place * digits + digit_at(key, place), 1);
  };
  input.walk(input.start(blockIdx.x, span), span, count, Ignore());
  __syncthreads();
  for (int slot = threadIdx.x; slot < places * digits; slot += Input::threads)
    if (own[slot]) atomicAdd(&counts[slot], Word(own[slot]));
}

template <class Key> struct LeastKey {
  using State = Key;
  static constexpr bool commutes = true;
  __device__ Key identity() const { return Key(~0ull); }
  __device__ Key add(Key least, Key key, Index) const { return combine(least, key); }
  __device__ Key combine(Key a, Key b) const { return b < a ? b : a; }
};

// Writes the number that comes first in each span. The first n of all lie in the n spans whose own come first.
template <class Input, class Key> __device__ void find_leaders(const Input& input, Index span, Order<Key> order, Key* leaders) {
  Index first = input.start(blockIdx.x, span);
  Key least = fold_span(input, LeastKey<Key>(), first, span, Ignore());
  if (first < input.size && lane() == 0) leaders[Index(blockIdx.x) * Input::warps + warp()] = order.bits(least);
}

}
