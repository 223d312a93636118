// Copies of one size between the host and the device. Each changes a byte first, and looks for it after.
#pragma once
#include <sys/mman.h>

#include <cstdint>
#include <memory>

#include "staging.hpp"

class Transfers {
 public:
  Transfers(size_t bytes, Staging& staging) : bytes(bytes), staging(staging), pageable(bytes) {
    for (size_t i = 0; i < bytes; i++) pageable[i] = i * 2654435761u >> 13;
    OK(cuMemAlloc(&device, bytes));
    OK(cuMemcpyHtoD(device, pageable.data(), bytes));
  }

  double upload(int count) { return plain_upload(count, pageable.data()); }
  double download(int count) { return plain_download(count, pageable.data()); }
  double upload_pinned(int count) { return plain_upload(count, pinned()); }
  double download_pinned(int count) { return plain_download(count, pinned()); }

  double upload_after_blocking_stream(int count) {
    if (!had_blocking_stream) {
      CUstream stream;
      OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
      OK(cuMemcpyHtoDAsync(device, pageable.data(), bytes, stream));
      OK(cuStreamSynchronize(stream));
      OK(cuStreamDestroy(stream));
      had_blocking_stream = true;
    }
    return upload(count);
  }

  double upload_staged(int count) {
    return checked(count, pageable.data(), [&] { staging.upload(device, pageable.data(), bytes); });
  }

  double download_staged(int count) {
    return checked(count, pageable.data(), [&] { staging.download(pageable.data(), device, bytes); });
  }

  // New pages are untouched, so the copy also pays for faulting them in. They are released after the timing.
  double download_new_staged(int count) {
    std::vector<std::unique_ptr<unsigned char[]>> made;
    double seconds = timed(count, Until::Finished, [&] {
      unsigned char* fresh = made.emplace_back(new unsigned char[bytes]).get();
      madvise(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(fresh) & ~uintptr_t{4095}), bytes, MADV_HUGEPAGE);
      staging.download(fresh, device, bytes);
    });
    expect(made.back()[bytes - 1], last_on_device());
    return seconds;
  }

 private:
  size_t bytes;
  Staging& staging;
  std::vector<unsigned char> pageable;
  unsigned char* page_locked = nullptr;
  CUdeviceptr device;
  bool had_blocking_stream = false;

  unsigned char* pinned() {
    if (!page_locked) {
      OK(cuMemAllocHost(reinterpret_cast<void**>(&page_locked), bytes));
      memcpy(page_locked, pageable.data(), bytes);
    }
    return page_locked;
  }

  unsigned char last_on_device() {
    unsigned char last;
    OK(cuMemcpyDtoH(&last, device + bytes - 1, 1));
    return last;
  }

  double plain_upload(int count, unsigned char* host) {
    return checked(count, host, [&] { OK(cuMemcpyHtoD(device, host, bytes)); });
  }

  double plain_download(int count, unsigned char* host) {
    return checked(count, host, [&] { OK(cuMemcpyDtoH(host, device, bytes)); });
  }

  template <class Copy>
  double checked(int count, unsigned char* host, Copy copy) {
    host[bytes - 1] = ~last_on_device();
    double seconds = timed(count, Until::Finished, copy);
    expect(host[bytes - 1], last_on_device());
    return seconds;
  }
};
