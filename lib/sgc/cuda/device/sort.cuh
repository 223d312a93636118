// One pass of a stable radix sort, which reads and writes each key once: Adinets and Merrill's Onesweep.
//
// A tile counts its digits first and publishes the counts, so that later tiles can look back while it ranks its keys.
#pragma once
#include "keys.cuh"
#include "look_back.cuh"
#include "operations.cuh"

namespace sgc::parallel {

struct NoPayload {};

// The lanes that have the same digit as this one. The match instruction is slower when most of them differ.
__device__ inline unsigned lanes_with(unsigned digit) {
  unsigned peers = all_lanes;
#pragma unroll
  for (int bit = 0; bit < digit_bits; bit++) {
    // Written in C++, this takes twice the instructions.
    unsigned alike;
    asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
                 "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                 : "=r"(alike) : "r"(digit), "r"(1 << bit));
    peers &= alike;
  }
  return peers;
}

// For the threads that stand for the digits, the sum of the lower digits' counts. The whole block calls it.
template <class T> __device__ T below_digit(T count) {
  __shared__ T of_warps[digits / lanes];
  T through = scan_lanes<lanes, true>(Sum<T>(), count);
  if (threadIdx.x < digits && lane() == lanes - 1) of_warps[warp()] = through;
  __syncthreads();
#pragma unroll
  for (int lower = 0; lower < digits / lanes - 1; lower++) through += lower < warp() ? of_warps[lower] : 0;
  return through - count;
}

// One digit's count in each tile. A word has its status in the top byte, so it needs no fence. Statuses rise from pass
// to pass, so the words are zeroed only once.
template <int Window> struct DigitTotals {
  static constexpr int count_bits = 56;
  volatile Word* all;
  int place;

  __device__ unsigned own() const { return 2 * place + 1; }
  __device__ unsigned through() const { return 2 * place + 2; }
  __device__ void publish(Index tile, unsigned status, Word count) const { all[tile * digits] = Word(status) << count_bits | count; }

  // The first tile publishes only the total through itself, which ends every walk.
  __device__ Word look_back(int tile) const {
    Word before = 0;
    while (true) {
      Word seen[Window];
#pragma unroll
      for (int back = 0; back < Window; back++) seen[back] = all[Index(max(tile - 1 - back, 0)) * digits];
#pragma unroll
      for (Word word : seen) {
        unsigned status = word >> count_bits;
        if (status < own()) break;
        before += word & ((Word(1) << count_bits) - 1);
        if (status == through()) return before;
        tile--;
      }
    }
  }
};

template <int Threads, int Items, int Window, class Key, class Payload> struct SortPass {
  static constexpr int warps = Threads / lanes, tile_size = Threads * Items;
  static constexpr bool has_payload = !__is_empty(Payload);
  static_assert(Threads >= digits);

  // The first pass reads numbers and the last one writes numbers. In between they are keys.
  const Key* keys;
  Key* sorted_keys;
  // With none, each key carries its index.
  const Payload* payload;
  Payload* sorted_payload;
  Index size;
  Order<Key> order;
  int place;
  // From `count_digits`.
  const Word* counts;
  Word* totals;

  struct Shared {
    union {
      Key keys[tile_size];
      Payload payload[tile_size];
    };
    // First how many of each digit a warp has, and then where in the tile its next one goes.
    unsigned places[warps][digits];
    // From a place in the tile to one in the output.
    Index shifts[digits];
  };

  __device__ unsigned digit_of(Key key) const { return digit_at(key, place); }

  __device__ void sort(unsigned tile) const {
    __shared__ Shared shared;
    Index first = Index(tile) * tile_size;
    int count = min(size - first, Index(tile_size)), own = whole_warp() * lanes * Items + lane();

    // The last tile is padded with the greatest key, which stays behind the real ones.
    Key held[Items], greatest = Key(~0ull);
    load(held, keys + first + own, count, count - own, place == 0 ? order.bits(greatest) : greatest);
    if (place == 0) {
#pragma unroll
      for (Key& key : held) key = order.key(key);
    }
    unsigned* places = shared.places[warp()];
#pragma unroll
    for (int digit = 0; digit < digits; digit += lanes) places[digit + lane()] = 0;
    __syncwarp();
#pragma unroll
    for (Key& key : held) atomicAdd(&places[digit_of(key)], 1);
    __syncthreads();

    DigitTotals<Window> of_digit = {totals + threadIdx.x, place};
    unsigned total = 0;
    if (threadIdx.x < digits) {
#pragma unroll
      for (auto& of_warp : shared.places) total += of_warp[threadIdx.x];
      if (tile > 0) of_digit.publish(tile, of_digit.own(), total);
    }
    unsigned start = below_digit(total);
    Word before = 0;
    if (tile == 0) before = below_digit(threadIdx.x < digits ? counts[place * digits + threadIdx.x] : 0);
    if (threadIdx.x < digits) {
      unsigned next = start;
#pragma unroll
      for (auto& of_warp : shared.places) {
        unsigned of_this = of_warp[threadIdx.x];
        of_warp[threadIdx.x] = next;
        next += of_this;
      }
    }
    __syncthreads();

    unsigned ranks[Items];
#pragma unroll
    for (int item = 0; item < Items; item++) {
      Key key = afresh(held[item]);
      shared.keys[ranks[item] = rank(places, digit_of(key))] = key;
    }

    if (threadIdx.x < digits) {
      if (tile > 0) before = of_digit.look_back(tile);
      of_digit.publish(tile, of_digit.through(), before + total);
      shared.shifts[threadIdx.x] = before - start;
    }
    __syncthreads();
    if (count == tile_size) write_tile(shared, ranks, first, own, tile_size);
    else write_tile(shared, ranks, first, own, count);
  }

  template <class T> __device__ static void load(T (&held)[Items], const T* from, int count, int left, T padding) {
    if (count == tile_size) {
#pragma unroll
      for (int item = 0; item < Items; item++) held[item] = from[item * lanes];
    } else {
#pragma unroll
      for (int item = 0; item < Items; item++) held[item] = item * lanes < left ? from[item * lanes] : padding;
    }
  }

  // Hides a key from the compiler, which would otherwise keep its digit from the counting and run out of registers.
  __device__ static Key afresh(Key key) {
    Word hidden = key;
    asm volatile("" : "+l"(hidden));
    return hidden;
  }

  // Takes the next places for a warp's keys, in the order of the lanes.
  __device__ static unsigned rank(unsigned* places, unsigned digit) {
    unsigned peers = lanes_with(digit), through = __popc(peers & ~(~1u << lane())), start = 0;
    int last = lanes - 1 - __clz(peers);
    if (lane() == last) start = atomicAdd(&places[digit], through);
    return __shfl_sync(all_lanes, start, last) + through - 1;
  }

  __device__ __forceinline__ void write_tile(Shared& shared, const unsigned (&ranks)[Items], Index first, int own, int count) const {
    __builtin_assume(threadIdx.x < Threads);
    unsigned sorted_digits[Items];
#pragma unroll
    for (int item = 0; item < Items; item++) {
      Key key = shared.keys[item * Threads + threadIdx.x];
      Key* to = sorted_keys + threadIdx.x + shared.shifts[sorted_digits[item] = digit_of(key)];
      if (item * Threads + threadIdx.x < count) to[item * Threads] = place == sizeof key - 1 ? order.bits(key) : key;
    }
    if constexpr (has_payload) {
      Payload held[Items];
      if (payload) {
        load(held, payload + first + own, count, count - own, Payload());
      } else {
#pragma unroll
        for (int item = 0; item < Items; item++) held[item] = first + own + item * lanes;
      }
      __syncthreads();
#pragma unroll
      for (int item = 0; item < Items; item++) shared.payload[ranks[item]] = held[item];
      __syncthreads();
#pragma unroll
      for (int item = 0; item < Items; item++) {
        Payload* to = sorted_payload + threadIdx.x + shared.shifts[sorted_digits[item]];
        Payload value = shared.payload[item * Threads + threadIdx.x];
        if (item * Threads + threadIdx.x < count) to[item * Threads] = value;
      }
    }
  }
};

}
