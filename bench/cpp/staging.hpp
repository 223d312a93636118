// Moves pageable memory on eight threads, each through two pinned chunks of its own.
#pragma once
#include <algorithm>
#include <cstring>
#include <future>
#include <vector>

#include "common.hpp"

class Staging {
 public:
  Staging() {
    OK(cuCtxGetCurrent(&context));
    OK(cuMemAllocHost(reinterpret_cast<void**>(&chunks), THREADS * 2 * CHUNK));
    for (CUstream& lane : lanes) lane = new_stream();
  }

  void upload(CUdeviceptr to, const unsigned char* from, size_t bytes) {
    each_chunk(bytes, [&](size_t at, size_t length, char* chunk, CUstream lane) {
      OK(cuStreamSynchronize(lane));
      memcpy(chunk, from + at, length);
      OK(cuMemcpyHtoDAsync(to + at, chunk, length, lane));
    });
  }

  void download(unsigned char* to, CUdeviceptr from, size_t bytes) {
    each_chunk(bytes, [&](size_t at, size_t length, char* chunk, CUstream lane) {
      OK(cuMemcpyDtoHAsync(chunk, from + at, length, lane));
      OK(cuStreamSynchronize(lane));
      memcpy(to + at, chunk, length);
    });
  }

 private:
  static constexpr size_t THREADS = 8, CHUNK = 2 << 20;
  CUcontext context;
  char* chunks;
  CUstream lanes[THREADS * 2];

  template <class Move>
  void each_chunk(size_t bytes, Move move) {
    std::vector<std::future<void>> threads;
    for (size_t thread = 0; thread < THREADS; thread++)
      threads.push_back(std::async(std::launch::async, [&, thread] {
        OK(cuCtxSetCurrent(context));
        for (size_t at = thread * CHUNK, slot = thread * 2; at < bytes; at += THREADS * CHUNK, slot ^= 1)
          move(at, std::min(CHUNK, bytes - at), chunks + slot * CHUNK, lanes[slot]);
      }));
    for (auto& thread : threads) thread.get();
  }
};
