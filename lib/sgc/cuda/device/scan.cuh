// An inclusive scan in one pass, of an input that filters nothing.
#pragma once
#include "look_back.cuh"
#include "operations.cuh"

namespace sgc::parallel {

// A thread takes `Items` elements. The operation also has `advance`, which is `add` for a sum that will be written, and
// `value`. `convert` is Row<T...>(Element&, value), and makes that ready for the columns.
template <int Items, class Input, class Operation, class Convert, class... T>
__device__ void scan(const Input& input, const Operation& operation, typename Operation::State initial, Convert convert,
                     const Row<T*...>& out, Word* scratch, unsigned tile) {
  constexpr int span = lanes * Items, width = Input::width;
  using Values = Vector<typename Input::Value, width>;
  // They wait here and not in registers, so that more blocks can load while this one looks back.
  __shared__ Values of_threads[Items / width][Input::threads];

  Index first = input.start(tile, span);
  int turns = 0;
  // A bit for each element. One that has failed is left out.
  unsigned kept = 0;
  static_assert(Items <= 32);
  auto total = fold_span(input.fetching_ahead(), operation, first, span, [&](const auto& group) {
    Values values;
    unsigned own = 0;
#pragma unroll
    for (int item = 0; item < width; item++) values.items[item] = group.values[item], own |= group.kept[item] << item;
    kept |= own << turns * width;
    of_threads[turns++][threadIdx.x] = values;
  });

  auto before = before_warp<Input::warps>(operation, total, initial, scratch, tile);
  Element failure = input.run.element(first);
  auto finish = [&](auto is_kept) {
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++, kept >>= width) {
      Group<Row<T...>, width> results;
      results.first = first + turn * Input::stride + lane() * width;
      auto own = operation.identity();
      Values values = of_threads[turn][threadIdx.x];
#pragma unroll
      for (int item = 0; item < width; item++)
        if (is_kept(item)) own = operation.add(own, values.items[item], results.first + item);
      auto through = scan_lanes<lanes, Operation::commutes>(operation, own);
      auto state = operation.combine(before, before_lane(operation, through));

#pragma unroll
      for (int item = 0; item < width; item++) {
        results.kept[item] = false;
        if (!is_kept(item)) continue;
        Element e = input.run.element(results.first + item);
        state = operation.advance(e, state, values.items[item]);
        results.values[item] = convert(e, operation.value(state));
        results.kept[item] = !e.failed();
        keep_first(failure, e);
      }
      write(out, results);
      before = from_lane(state, lanes - 1);
    }
  };
  // A sum's code is short enough to have twice, and is a tenth faster with no test of each element.
  if (Operation::commutes && __all_sync(all_lanes, kept == ~0u >> (32 - Items))) finish([](int) { return true; });
  else finish([&](int item) { return kept >> item & 1; });
  input.run.report(failure);
}

}
