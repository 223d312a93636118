// Opening memory that another process owns. That one is this program again, run with --own.
#pragma once
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "common.hpp"

// Writes the handle, and keeps the memory until nobody reads the output any more.
inline int own_shared(size_t bytes) {
  CUcontext context;
  CUdeviceptr memory;
  CUipcMemHandle handle;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  OK(cuMemAlloc(&memory, bytes));
  OK(cuMemsetD8(memory, 7, bytes));
  OK(cuCtxSynchronize());
  OK(cuIpcGetMemHandle(&handle, memory));
  pollfd output{STDOUT_FILENO, 0, 0};
  return write(STDOUT_FILENO, &handle, sizeof handle) < 0 || poll(&output, 1, -1) < 0;
}

inline CUipcMemHandle start_owner(size_t bytes) {
  CUipcMemHandle handle;
  std::string command = "/proc/" + std::to_string(getpid()) + "/exe --own " + std::to_string(bytes) + " </dev/null";
  FILE* owner = popen(command.c_str(), "re");
  if (!owner || fread(&handle, sizeof handle, 1, owner) != 1) throw std::runtime_error("the owner gave no handle");
  return handle;
}

inline double open_shared(int count, size_t bytes) {
  static std::map<size_t, CUipcMemHandle> handles;
  if (!handles.count(bytes)) handles[bytes] = start_owner(bytes);
  double seconds = 0;
  for (int i = 0; i < count; i++) {
    CUdeviceptr memory;
    unsigned char last;
    seconds += timed(1, Until::Queued, [&] {
      OK(cuIpcOpenMemHandle(&memory, handles[bytes], CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    });
    OK(cuMemcpyDtoH(&last, memory + bytes - 1, 1));
    expect(last, 7);
    OK(cuIpcCloseMemHandle(memory));
  }
  return seconds;
}
