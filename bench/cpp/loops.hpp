// A loop that runs on the device, in a graph's while node.
#pragma once
#include <map>

#include "common.hpp"

class Loops {
 public:
  Loops(CUmodule module, const char* conditions_path, CUstream stream) : stream(stream) {
    CUmodule conditions;
    OK(cuModuleLoad(&conditions, conditions_path));
    OK(cuModuleGetFunction(&count_down, module, "count_down"));
    OK(cuModuleGetFunction(&test, conditions, "test"));
    OK(cuModuleGetFunction(&count_down_and_test, conditions, "count_down_and_test"));
    for (CUdeviceptr* number : {&left, &rounds}) OK(cuMemAlloc(number, sizeof(int)));
  }

  // One launch of `count` rounds.
  double run(int count, bool fused) {
    CUgraphExec& exec = graphs[fused];
    if (!exec) exec = build(fused);
    OK(cuMemsetD32(left, count, 1));
    OK(cuMemsetD32(rounds, 0, 1));
    double seconds = timed(1, Until::Queued, [&] {
      OK(cuGraphLaunch(exec, stream));
      OK(cuStreamSynchronize(stream));
    });
    int done;
    OK(cuMemcpyDtoH(&done, rounds, sizeof done));
    expect(done, count);
    return seconds;
  }

 private:
  CUstream stream;
  CUfunction count_down, test, count_down_and_test;
  CUdeviceptr left, rounds;
  std::map<bool, CUgraphExec> graphs;

  template <class... Values>
  void launch(CUfunction kernel, Values... values) {
    void* arguments[] = {&values...};
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  }

  CUgraphExec build(bool fused) {
    CUgraph graph, body;
    CUgraphNode node;
    CUgraphNodeParams parameters{};
    auto& loop = parameters.conditional;
    parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    loop.type = CU_GRAPH_COND_TYPE_WHILE;
    loop.size = 1;
    OK(cuCtxGetCurrent(&loop.ctx));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphConditionalHandleCreate(&loop.handle, graph, loop.ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
#if CUDA_VERSION >= 13000
    OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
#else
    OK(cuGraphAddNode(&node, graph, nullptr, 0, &parameters));
#endif
    OK(cuStreamBeginCaptureToGraph(stream, loop.phGraph_out[0], nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (fused) {
      launch(count_down_and_test, left, rounds, loop.handle);
    } else {
      launch(count_down, left, rounds);
      launch(test, left, loop.handle);
    }
    OK(cuStreamEndCapture(stream, &body));
    CUgraphExec exec;
    OK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
  }
};
