// A small kernel and its wait in one green context, beside a kernel that fills another.
#pragma once
#include "common.hpp"

inline double beside_in_partition(CUmodule module, int count) {
  using Clock = std::chrono::steady_clock;
  CUfunction spin;
  OK(cuModuleGetFunction(&spin, module, "spin"));
  auto launch = [&](unsigned nanoseconds, unsigned grid, unsigned block, CUstream stream) {
    void* arguments[] = {&nanoseconds};
    OK(cuLaunchKernel(spin, grid, 1, 1, block, 1, 1, 0, stream, arguments, nullptr));
  };

  CUdevResource whole, shares[2];
  unsigned groups = 1;
  OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&shares[0], &groups, &whole, &shares[1], 0, 16));
  CUgreenCtx greens[2];
  CUstream streams[2];
  for (int i = 0; i < 2; i++) {
    CUdevResourceDesc description;
    OK(cuDevResourceGenerateDesc(&description, &shares[i], 1));
    OK(cuGreenCtxCreate(&greens[i], description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxStreamCreate(&streams[i], greens[i], CU_STREAM_NON_BLOCKING, 0));
  }

  // The first repeat only warms the new streams.
  std::chrono::duration<double> total{};
  for (int repeat = 0; repeat <= count; repeat++) {
    launch(2'000'000, 8 * whole.sm.smCount, 1024, streams[1]);
    for (auto due = Clock::now() + std::chrono::microseconds(300); Clock::now() < due;) {}
    auto started = Clock::now();
    launch(0, 1, 256, streams[0]);
    OK(cuStreamSynchronize(streams[0]));
    if (repeat > 0) total += Clock::now() - started;
    OK(cuStreamSynchronize(streams[1]));
  }

  for (int i = 0; i < 2; i++) {
    OK(cuStreamDestroy(streams[i]));
    OK(cuGreenCtxDestroy(greens[i]));
  }
  return total.count();
}
