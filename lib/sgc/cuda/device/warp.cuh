// Folds and scans within a warp, in order, for any operation.
//
// An operation has a `State`, and `identity()`, `add(state, value, index)` and `combine(earlier, later)`, which must be
// associative. If it `commutes`, elements may be added out of order, though always in the same one.
#pragma once
#include "pipeline.cuh"

namespace sgc::parallel {

template <class T> struct Pieces {
  static constexpr int count = (sizeof(T) + 3) / 4;
  unsigned pieces[count];

  __device__ static Pieces of(const T& value) {
    Pieces all = {};
    memcpy(&all, &value, sizeof value);
    return all;
  }

  __device__ T whole() const {
    T value;
    memcpy(&value, this, sizeof value);
    return value;
  }
};

// The lane is taken modulo 32.
template <class T> __device__ T from_lane(const T& value, int source) {
  auto all = Pieces<T>::of(value);
#pragma unroll
  for (unsigned& piece : all.pieces) piece = __shfl_sync(all_lanes, piece, source);
  return all.whole();
}

// For each of the first `Count` lanes, its state combined with those of the lanes below. Unrolling is slow to compile.
template <int Count = lanes, bool IsHot = false, class Operation, class State>
__device__ State scan_lanes(const Operation& operation, State state) {
#pragma unroll(IsHot ? 5 : 1)
  for (int distance = 1; distance < Count; distance *= 2) {
    State earlier = from_lane(state, lane() - distance);
    if (lane() >= distance) state = operation.combine(earlier, state);
  }
  return state;
}

// What came before this lane, given the result of `scan_lanes`.
template <class Operation, class State> __device__ State before_lane(const Operation& operation, const State& through) {
  State earlier = from_lane(through, lane() - 1);
  return lane() ? earlier : operation.identity();
}

// Every lane gets the states of the first `Count`, combined.
template <int Count = lanes, class Operation, class State>
__device__ State fold_lanes(const Operation& operation, const State& state) {
  return from_lane(scan_lanes<Count>(operation, state), Count - 1);
}

// Every lane gets the fold of its warp's span. `also` sees each group on the way.
template <class Input, class Operation, class Visit>
__device__ auto fold_span(const Input& input, const Operation& operation, Index first, Index span, Visit also) {
  auto state = operation.identity();
  auto add = [&](const typename Input::Value& value, Index index) { state = operation.add(state, value, index); };
  if constexpr (Operation::commutes) {
    input.walk(first, span, add, also);
    return fold_lanes(operation, state);
  } else {
    auto total = state;
    input.walk(first, span, add, [&](const typename Input::Neighbours& group) {
      also(group);
      total = operation.combine(total, fold_lanes(operation, state));
      state = operation.identity();
    });
    return total;
  }
}

}
