// Writes the kept elements side by side, in order, in one pass.
#pragma once
#include "look_back.cuh"
#include "operations.cuh"

namespace sgc::parallel {

// A thread takes `Items` elements. Those past `room` are counted, but not written.
template <int Items, class Input, class Columns>
__device__ void select(const Input& input, const Columns& out, Index room, Index* count, Word* scratch, unsigned tile) {
  constexpr int span = lanes * Items;
  // They wait here and not in registers, so that more blocks can load while this one looks back.
  __shared__ typename Input::Value of_warps[Input::warps][span];
  auto* kept = of_warps[warp()];

  int total = 0;
  input.fetching_ahead().walk(input.start(tile, span), span, Ignore(), [&](const auto& group) {
    int place = total;
#pragma unroll
    for (bool is_kept : group.kept) place += __popc(__ballot_sync(all_lanes, is_kept) & ((1u << lane()) - 1));
    auto* to = kept + place;
#pragma unroll
    for (int item = 0; item < Input::width; item++)
      if (group.kept[item]) *to++ = group.values[item], place++;
    total = __shfl_sync(all_lanes, place, lanes - 1);
  });

  Index before = before_warp<Input::warps>(Count(), Index(total), Index(0), scratch, tile);
  if (tile == gridDim.x - 1 && threadIdx.x == Input::threads - 1) *count = before + total;
  int fitting = max(min(Index(total), room - before), Index(0));
#pragma unroll 4
  for (int place = lane(); place < fitting; place += lanes) write(out, before + place, kept[place]);
}

}
