// What the C++ cases share.
#pragma once
#include <cuda.h>

#include <chrono>
#include <stdexcept>
#include <string>

inline void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(std::string(call) + " returned " + std::to_string(result));
}
#define OK(call) check(call, #call)

inline void expect(double actual, double wanted) {
  if (actual != wanted)
    throw std::runtime_error("wrong result: " + std::to_string(actual) + " instead of " + std::to_string(wanted));
}

enum class Until { Queued, Finished };

// The seconds that `count` repeats take, from an idle device.
template <class Work>
double timed(int count, Until until, Work work) {
  OK(cuCtxSynchronize());
  auto started = std::chrono::steady_clock::now();
  for (int i = 0; i < count; i++) work();
  if (until == Until::Finished) OK(cuCtxSynchronize());
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
  OK(cuCtxSynchronize());
  return taken.count();
}

inline CUstream new_stream() {
  CUstream stream;
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

// Makes the first device's primary context current, and loads the kernels.
inline CUmodule start(const char* ptx_path) {
  CUcontext context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));

  CUmemoryPool pool;
  cuuint64_t keep_all = ~0ull;
  OK(cuDeviceGetDefaultMemPool(&pool, 0));
  OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));

  CUmodule module;
  OK(cuModuleLoad(&module, ptx_path));
  return module;
}
