// Shows which driver calls wait for another stream's running kernel, and which calls of other threads they hold up.
//
//   nvcc -O2 -std=c++17 -arch=native bench/cpp/stalls.cu -o stalls -lcuda && ./stalls
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "common.hpp"

using Call = std::function<void()>;
using Clock = std::chrono::steady_clock;
constexpr unsigned KERNEL_MS = 150;

__global__ void spin(unsigned nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

__global__ void deep(int* p) {
  volatile int stack[1000];
  for (int i = 0; i < 1000; i++) stack[i] = i;
  p[1] = stack[unsigned(p[0]) % 1000];
}

static double milliseconds(const Call& call) {
  auto start = Clock::now();
  call();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

static void use_new_page() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *static_cast<volatile char*>(page) = 1;
  munmap(page, 1);
}

class Probe {
 public:
  CUstream slow = new_stream(), idle = new_stream();

  // Times `call` beside a long kernel, and the worst delay of other threads' launches, queries and new pages.
  void operator()(const char* name, const Call& call, const Call& prepare = [] {}) {
    OK(cuCtxSynchronize());
    spin<<<1, 1, 0, slow>>>(KERNEL_MS * 1000000);
    OK(cuEventRecord(event, slow));
    prepare();
    std::atomic<bool> over{false};
    auto watch = [&](double& worst, Call other) {
      return std::thread([&, other] {
        cudaSetDevice(0);
        for (; !over; std::this_thread::sleep_for(std::chrono::milliseconds(1))) worst = std::max(worst, milliseconds(other));
      });
    };
    double launch = 0, query = 0, page = 0;
    std::thread watchers[] = {watch(launch, [&] { spin<<<1, 1, 0, watched>>>(0); }), watch(query, [&] { cuEventQuery(event); }),
                              watch(page, use_new_page)};
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    double own = milliseconds(call);
    over = true;
    for (auto& watcher : watchers) watcher.join();
    printf("%-44s %8.1f %8.1f %8.1f %8.1f\n", name, own, launch, query, page);
  }

 private:
  CUstream watched = new_stream();
  CUevent event = [] { CUevent made; OK(cuEventCreate(&made, CU_EVENT_DISABLE_TIMING)); return made; }();
};

int main() {
  cudaFuncAttributes loaded;
  cudaFuncGetAttributes(&loaded, spin);
  cudaFuncGetAttributes(&loaded, deep);
  Probe probe;
  CUdeviceptr memory, small;
  void *pinned, *large;
  OK(cuMemAlloc(&memory, 1 << 20));
  OK(cuMemAlloc(&small, 8));
  OK(cuMemHostAlloc(&pinned, 1 << 20, 0));
  printf("Milliseconds, beside a kernel of %u\n%-44s %8s %8s %8s %8s\n", KERNEL_MS, "", "itself", "a launch", "a query", "a page");

  probe("nothing", [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  std::vector<CUstream> streams(100);
  probe("100 new streams", [&] { std::generate(streams.begin(), streams.end(), new_stream); });
  probe("a kernel that needs a larger stack", [&] { deep<<<1, 1, 0, probe.idle>>>(reinterpret_cast<int*>(memory)); });
  probe("freeing plain memory", [&] { OK(cuMemFree(small)); });
  probe("pinning 256 MiB", [&] { OK(cuMemHostAlloc(&large, 256 << 20, 0)); });
  probe("freeing pinned memory", [&] { OK(cuMemFreeHost(large)); });

  CUgraph graph;
  OK(cuStreamBeginCapture(probe.idle, CU_STREAM_CAPTURE_MODE_RELAXED));
  for (int i = 0; i < 100; i++) spin<<<1, 1, 0, probe.idle>>>(0);
  OK(cuStreamEndCapture(probe.idle, &graph));
  std::vector<CUgraphExec> graphs(300);
  probe("instantiating 300 graphs", [&] { for (auto& it : graphs) OK(cuGraphInstantiate(&it, graph, 0)); });
  probe("their first launches", [&] { for (auto it : graphs) OK(cuGraphLaunch(it, probe.idle)); });

  auto launch = [](int count, CUstream stream) { while (count--) spin<<<1, 1, 0, stream>>>(0); };
  probe("1,000 launches behind it", [&] { launch(1000, probe.slow); });
  probe("1,100 launches behind it", [&] { launch(1100, probe.slow); });
  probe("100 on each of 16 other streams, after 1,000", [&] { for (int i = 0; i < 16; i++) launch(100, streams[i]); },
        [&] { launch(1000, probe.slow); });

  auto read = [&](CUstream stream) { OK(cuMemcpyDtoHAsync(pinned, memory, 4, stream)); };
  probe("a read, with 32 streams' copies behind it", [&] { read(probe.idle); OK(cuStreamSynchronize(probe.idle)); }, [&] {
    for (int i = 0; i < 32; i++) {
      spin<<<1, 1, 0, streams[i]>>>(KERNEL_MS * 1000000);
      read(streams[i]);
    }
  });
}
