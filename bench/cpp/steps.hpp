// A loop of three different kernels, whose arrays change places after each step.
#pragma once
#include <utility>
#include <vector>

#include "common.hpp"

class Steps {
 public:
  Steps(CUmodule module, CUstream stream) : stream(stream) {
    OK(cuModuleGetFunction(&scale, module, "scale"));
    OK(cuModuleGetFunction(&add, module, "add"));
    OK(cuModuleGetFunction(&damp, module, "damp"));
    for (CUdeviceptr* vector : {&x, &y, &scratch}) OK(cuMemAlloc(vector, BYTES));
  }

  double plain(int count) {
    return checked(count, [&](int number) { step(scratch, number); });
  }

  double with_temporary(int count) {
    return checked(count, [&](int number) {
      CUdeviceptr temporary;
      OK(cuMemAllocAsync(&temporary, BYTES, stream));
      step(temporary, number);
      OK(cuMemFreeAsync(temporary, stream));
    });
  }

  double with_read(int count) {
    float first = 0;
    double seconds = checked(count, [&](int number) {
      step(scratch, number);
      OK(cuMemcpyDtoHAsync(&first, x, sizeof first, stream));
      OK(cuStreamSynchronize(stream));
    });
    expect(first, 1 + count / 2);
    return seconds;
  }

 private:
  static constexpr int N = 1024;
  static constexpr size_t BYTES = N * sizeof(float);
  CUstream stream;
  CUfunction scale, add, damp;
  CUdeviceptr x, y, scratch;

  template <class... Values>
  void launch(CUfunction kernel, Values... values) {
    void* arguments[] = {&values...};
    OK(cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
  }

  void step(CUdeviceptr scaled, int number) {
    launch(scale, x, scaled, 3.0f, N);
    launch(add, scaled, x, y, N);
    launch(damp, y, 0.25f, number, N);
    std::swap(x, y);
  }

  template <class Step>
  double checked(int count, Step each) {
    std::vector<float> host(N, 1);
    OK(cuMemcpyHtoD(x, host.data(), BYTES));
    int number = 0;
    double seconds = timed(count, Until::Queued, [&] { each(number++); });
    OK(cuMemcpyDtoH(host.data(), x, BYTES));
    expect(host.back(), 1 + count / 2);
    return seconds;
  }
};
