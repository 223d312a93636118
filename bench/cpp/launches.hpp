// Launches and graphs on one stream.
#pragma once
#include <map>
#include <vector>

#include "common.hpp"

class Launches {
 public:
  Launches(CUmodule module, CUstream stream) : stream(stream) {
    OK(cuModuleGetFunction(&saxpy, module, "saxpy"));
    OK(cuMemAlloc(&x, n * sizeof(float)));
    OK(cuMemAlloc(&y, n * sizeof(float)));
  }

  double launch(int count) {
    return checked(count, 1, [&] { queue(); });
  }

  double launch_sync(int count) {
    return checked(count, 1, [&] { queue(); wait(); });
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
    return checked(count, launches, [&] { OK(cuGraphLaunch(exec, stream)); wait(); });
  }

  // The seconds of one launch, less those of reading the clock. The first reading only warms the clock's code.
  double time_one() {
    using Clock = std::chrono::steady_clock;
    Clock::now();
    auto before = Clock::now();
    auto started = Clock::now();
    queue();
    return std::chrono::duration<double>((Clock::now() - started) - (started - before)).count();
  }

  void queue() {
    void* arguments[] = {&a, &x, &y, &n};
    OK(cuLaunchKernel(saxpy, 1, 1, 1, n, 1, 1, 0, stream, arguments, nullptr));
  }

  void wait() { OK(cuStreamSynchronize(stream)); }

  void upload() { OK(cuMemcpyHtoDAsync(x, ones.data(), n * sizeof(float), stream)); }

  void reset() {
    for (CUdeviceptr vector : {x, y}) OK(cuMemcpyHtoD(vector, ones.data(), n * sizeof(float)));
    OK(cuCtxSynchronize());
  }

  double result() {
    float last;
    wait();
    OK(cuMemcpyDtoH(&last, y + (n - 1) * sizeof(float), sizeof last));
    return last;
  }

 private:
  CUstream stream;
  CUfunction saxpy;
  CUdeviceptr x, y;
  float a = 2;
  int n = 256;
  std::vector<float> ones = std::vector<float>(n, 1);
  std::map<size_t, CUgraphExec> graphs;

  template <class Work>
  double checked(int count, size_t launches_each, Work work) {
    reset();
    double seconds = timed(count, Until::Queued, work);
    expect(result(), 1 + a * count * launches_each);
    return seconds;
  }
};
