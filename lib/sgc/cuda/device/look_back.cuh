// Tells each tile of a single-pass scan what came before it: Merrill and Garland's decoupled look-back.
//
// A tile publishes its own total at once, and later the total through itself. It walks back over the first kind until it
// meets the second. The scratch memory starts as zeros: a word that hands out the tiles, a spare one, and the totals.
#pragma once
#include "warp.cuh"

namespace sgc::parallel {

// Tiles go out in the order in which blocks start, so a block only ever waits for one that is already running.
__device__ inline unsigned claim_tile(Word* counter) {
  __shared__ unsigned tile;
  if (threadIdx.x == 0) tile = atomicAdd((unsigned*)counter, 1);
  __syncthreads();
  return tile;
}

// Only 64 bits are written as one. So each word has 32 bits of the total beside its own copy of the status, and a reader
// believes a total when all its words agree. Each status is written once, and nothing else depends on it: no fence is needed.
template <class State> struct TileTotals {
  enum Status : unsigned { pending, own, through };
  static constexpr int words = Pieces<State>::count;
  volatile Word* all;

  __device__ void publish(Index tile, Status status, const State& total) const {
    auto pieces = Pieces<State>::of(total);
#pragma unroll
    for (int word = 0; word < words; word++) all[tile * words + word] = Word(status) << 32 | pieces.pieces[word];
  }

  __device__ Status read(Index tile, State& total) const {
    Word seen[words];
#pragma unroll
    for (int word = 0; word < words; word++) seen[word] = all[tile * words + word];
    Pieces<State> pieces;
    unsigned status = through | own;
#pragma unroll
    for (int word = 0; word < words; word++) pieces.pieces[word] = seen[word], status &= seen[word] >> 32;
    total = pieces.whole();
    return Status(status);
  }
};

// For a whole warp, which looks at 32 tiles at a time.
template <class Operation, class State>
__device__ State look_back(const Operation& operation, TileTotals<State> totals, Index tile) {
  State before = operation.identity();
#pragma unroll 1
  for (Index seen = tile - lanes + lane();; seen -= lanes) {
    State total = operation.identity();
    auto status = seen < 0 ? totals.own : totals.pending;
    unsigned complete;
    int from;
    do {
      if (seen >= 0 && status != totals.through) status = totals.read(seen, total);
      complete = __ballot_sync(all_lanes, status == totals.through);
      from = complete ? lanes - 1 - __clz(complete) : 0;
    } while (__any_sync(all_lanes, lane() >= from && status == totals.pending));

    before = operation.combine(fold_lanes(operation, lane() >= from ? total : operation.identity()), before);
    if (complete) return before;
  }
}

// Every warp gives the total of its span, and gets that of all the input before it, from `initial` on.
template <int Warps, class Operation, class State>
__device__ State before_warp(const Operation& operation, const State& total, const State& initial, Word* scratch,
                             unsigned tile) {
  __shared__ State of_warps[Warps];
  if (lane() == 0) of_warps[warp()] = total;
  __syncthreads();
  if (whole_warp() == 0) {
    TileTotals<State> totals = {scratch + 2};
    State through = scan_lanes<Warps>(operation, lane() < Warps ? of_warps[lane()] : operation.identity());
    State before = initial;
    if (tile > 0) {
      if (lane() == Warps - 1) totals.publish(tile, totals.own, through);
      before = look_back(operation, totals, tile);
    }
    through = operation.combine(before, through);
    if (lane() == Warps - 1) totals.publish(tile, totals.through, through);
    State earlier = from_lane(through, lane() - 1);
    if (lane() < Warps) of_warps[lane()] = lane() ? earlier : before;
  }
  __syncthreads();
  return of_warps[warp()];
}

}
