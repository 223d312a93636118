// Pool allocations of mixed sizes, in the sequence that ruby/allocations.rb describes.
#pragma once
#include <random>
#include <utility>
#include <vector>

#include "common.hpp"

inline double allocate_mixed(int count, CUstream stream) {
  constexpr size_t SIZES = 34, ALIVE = 8;
  std::vector<size_t> sizes = {1};
  while (sizes.size() < SIZES) sizes.push_back(sizes.back() * 3 / 2 + 1);
  std::minstd_rand random(1);
  std::vector<std::pair<size_t, size_t>> turns(count);
  for (auto& [slot, bytes] : turns) {
    slot = random() % ALIVE;
    bytes = sizes[random() % SIZES] * sizeof(float);
  }

  CUdeviceptr alive[ALIVE];
  for (CUdeviceptr& memory : alive) OK(cuMemAllocAsync(&memory, sizeof(float), stream));
  auto turn = turns.begin();
  double seconds = timed(count, Until::Queued, [&] {
    auto [slot, bytes] = *turn++;
    OK(cuMemFreeAsync(alive[slot], stream));
    OK(cuMemAllocAsync(&alive[slot], bytes, stream));
  });
  for (CUdeviceptr memory : alive) OK(cuMemFreeAsync(memory, stream));
  return seconds;
}
