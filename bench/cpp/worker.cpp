// The floor for any binding: the same driver calls straight from C++. harness/worker.rb describes the protocol.
#include <iostream>

#include "allocations.hpp"
#include "interprocess.hpp"
#include "launches.hpp"
#include "loops.hpp"
#include "partitions.hpp"
#include "steps.hpp"
#include "transfers.hpp"

class Cases {
 public:
  Cases(CUmodule module, const char* conditions_path)
      : module(module), conditions_path(conditions_path), launches(module, stream), steps(module, stream) {}

  double run(const std::string& name, int count, size_t size) {
    if (name == "launch") return launches.launch(count);
    if (name == "launch_sync") return launches.launch_sync(count);
    if (name == "launch_context_sync") return launches.launch_context_sync(count);
    if (name == "graph") return launches.graph(count, size);
    if (name == "loop") return loops().run(count, false);
    if (name == "loop_fused") return loops().run(count, true);
    if (name == "steps") return steps.plain(count);
    if (name == "steps_with_temporary") return steps.with_temporary(count);
    if (name == "steps_with_read") return steps.with_read(count);
    if (name == "beside_in_partition") return beside_in_partition(module, count);
    if (name == "open_shared") return open_shared(count, size);
    if (name == "allocate") return allocate_mixed(count, stream);
    if (name == "upload_after_blocking_stream") return transfers(size).upload_after_blocking_stream(count);
    if (name == "upload") return transfers(size).upload(count);
    if (name == "download") return transfers(size).download(count);
    if (name == "upload_pinned") return transfers(size).upload_pinned(count);
    if (name == "download_pinned") return transfers(size).download_pinned(count);
    if (name == "upload_staged") return transfers(size).upload_staged(count);
    if (name == "download_staged") return transfers(size).download_staged(count);
    if (name == "download_new_staged") return transfers(size).download_new_staged(count);
    throw std::runtime_error("no case named " + name);
  }

 private:
  CUmodule module;
  const char* conditions_path;
  CUstream stream = new_stream();
  Launches launches;
  Steps steps;
  std::unique_ptr<Staging> staging;
  std::map<size_t, Transfers> transfers_by_size;
  std::unique_ptr<Loops> made_loops;

  Loops& loops() {
    if (!made_loops) made_loops = std::make_unique<Loops>(module, conditions_path, stream);
    return *made_loops;
  }

  Transfers& transfers(size_t bytes) {
    // Made late, because each of its streams would slow `cuCtxSynchronize` down in the launch cases.
    if (!staging) staging = std::make_unique<Staging>();
    return transfers_by_size.try_emplace(bytes, bytes, *staging).first->second;
  }
};

static void serve(Cases& cases) {
  std::string name;
  int count;
  size_t size;
  while (std::cin >> name >> count >> size) {
    try {
      double seconds = cases.run(name, count, size);
      std::cout << "ok " << seconds << std::endl;
    } catch (const std::exception& error) {
      std::cout << "error " << error.what() << std::endl;
    }
  }
}

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: worker KERNELS.ptx CONDITIONS.ptx");
  if (std::string(argv[1]) == "--own") return own_shared(std::stoull(argv[2]));
  Cases cases(start(argv[1]), argv[2]);
  std::cout << "ok CUDA " << CUDA_VERSION / 1000 << "." << CUDA_VERSION % 1000 / 10 << ", compiler " << __VERSION__
            << std::endl;
  serve(cases);
} catch (const std::exception& error) {
  std::cout << "error " << error.what() << std::endl;
  return 1;
}
