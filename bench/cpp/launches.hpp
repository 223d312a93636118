// Launches, graphs and pool allocations on one stream.
#pragma once
#include <map>
#include <vector>

#include "common.hpp"

class Launches {
 public:
  explicit Launches(const char* ptx_path) {
    CUmodule module;
    OK(cuModuleLoad(&module, ptx_path));
    OK(cuModuleGetFunction(&saxpy, module, "saxpy"));
    OK(cuMemAlloc(&x, n * sizeof(float)));
    OK(cuMemAlloc(&y, n * sizeof(float)));

    CUmemoryPool pool;
    cuuint64_t keep_all = ~0ull;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
  }

  double launch(int count) {
    return checked(count, 1, [&] { queue(); });
  }

  double launch_sync(int count) {
    return checked(count, 1, [&] { queue(); OK(cuStreamSynchronize(stream)); });
  }

  double launch_context_sync(int count) {
    return checked(count, 1, [&] { queue(); OK(cuCtxSynchronize()); });
  }

  double graph(int count, size_t launches) {
    CUgraphExec& exec = graphs[launches];
    if (!exec) {
      CUgraph captured;
      OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
      for (size_t i = 0; i < launches; i++) queue();
      OK(cuStreamEndCapture(stream, &captured));
      OK(cuGraphInstantiate(&exec, captured, 0));
    }
    return checked(count, launches, [&] { OK(cuGraphLaunch(exec, stream)); OK(cuStreamSynchronize(stream)); });
  }

  double allocate(int count, size_t bytes) {
    return timed(count, Until::Queued, [&] {
      CUdeviceptr memory;
      OK(cuMemAllocAsync(&memory, bytes, stream));
      OK(cuMemFreeAsync(memory, stream));
    });
  }

 private:
  CUstream stream = new_stream();
  CUfunction saxpy;
  CUdeviceptr x, y;
  float a = 2;
  int n = 256;
  std::map<size_t, CUgraphExec> graphs;

  void queue() {
    void* arguments[] = {&a, &x, &y, &n};
    OK(cuLaunchKernel(saxpy, 1, 1, 1, n, 1, 1, 0, stream, arguments, nullptr));
  }

  template <class Work>
  double checked(int count, size_t launches_each, Work work) {
    std::vector<float> host(n, 1);
    for (CUdeviceptr vector : {x, y}) OK(cuMemcpyHtoD(vector, host.data(), n * sizeof(float)));
    double seconds = timed(count, Until::Queued, work);
    OK(cuMemcpyDtoH(host.data(), y, n * sizeof(float)));
    expect(host.back(), 1 + a * count * launches_each);
    return seconds;
  }
};
