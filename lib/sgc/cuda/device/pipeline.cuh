// Loads elements and takes them through the fused steps. Every algorithm reads its input this way.
//
// Each warp walks a span of its own, so the order of the warps is the order of the elements. A lane takes `Width`
// neighbours in one load, and has `Loads` of those in flight before it uses the first.
#pragma once
#include "element.cuh"
#include "row.cuh"

namespace sgc::parallel {

struct Ignore {
  template <class... Any> __device__ void operator()(const Any&...) const {}
};

template <int...> struct Numbers {};
template <int Count, int... Number> struct Counted : Counted<Count - 1, Count - 1, Number...> {};
template <int... Number> struct Counted<0, Number...> : Numbers<Number...> {};

// The end of a column that is no whole number of vectors.
template <int Width, class T> __device__ __noinline__ Vector<T, Width> load_part(const T* from, int count) {
  Vector<T, Width> vector = {};
#pragma unroll
  for (int item = 0; item < Width - 1; item++)
    if (item < count) vector.items[item] = from[item];
  return vector;
}

template <int Width, class T> __device__ Vector<T, Width> load_vector(const T* from, int count) {
  if (count >= Width) return *(const Vector<T, Width>*)from;
  if (count > 0) return load_part<Width>(from, count);
  return {};
}

template <class Result, int Threads, int Loads, int Width, class Steps, class... Stored> struct Pipeline {
  using Value = Result;
  using Neighbours = Group<Value, Width>;
  using Vectors = Row<Vector<Stored, Width>...>;
  static constexpr int threads = Threads, warps = Threads / lanes, width = Width;
  static constexpr int stride = lanes * Width, batch = stride * Loads;

  Run run;
  Index size;
  // They are aligned for vectors of this width.
  Row<const Stored*...> columns;
  // void(Element&, Index, Stored..., keep), which calls `keep` with the value unless it filters the element out.
  Steps steps;

  __device__ static Index start(Index block, Index span) { return (block * warps + whole_warp()) * span; }

  // The span is a multiple of `stride`. `take` gets each kept value with its index, and then all lanes together give
  // `visit` their groups. The first makes the leaner code.
  template <class Take, class Visit> __device__ void walk(Index first, Index span, Take take, Visit visit) const {
    walk(first, min(first + span, size), take, visit, Counted<sizeof...(Stored)>());
  }

  template <class Take, class Visit, int... Column>
  __device__ void walk(Index first, Index end, Take take, Visit visit, Numbers<Column...>) const {
#pragma unroll 1
    while (first < end) {
      int count = min(end - first, Index(batch)), own = lane() * Width;
      Vectors loaded[Loads];
#pragma unroll
      for (int load = 0; load < Loads; load++)
        loaded[load] = {load_vector<Width>(field<Column>(columns) + first + own + load * stride, count - own - load * stride)...};

      // The steps stand in the code only once for each item, since compiling takes longer than moving the registers up.
#pragma unroll 1
      for (int turn = 0; turn < Loads; turn++) {
        Neighbours group;
        group.first = first + own;
#pragma unroll
        for (int item = 0; item < Width; item++) {
          group.kept[item] = false;
          if (own + item >= count) continue;
          Index index = group.first + item;
          Element e = run.element(index);
          steps(e, index, field<Column>(loaded[0]).items[item]..., [&](const Value& value) {
            if (e.failed()) return;
            group.values[item] = value, group.kept[item] = true;
            take(value, index);
          });
          run.report(e);
        }
        visit(group);
        // The used one goes to the back, or the compiler would peel the loop.
        Vectors used = loaded[0];
#pragma unroll
        for (int load = 0; load < Loads; load++) loaded[load] = load + 1 < Loads ? loaded[load + 1] : used;
        first += stride, count -= stride;
        if (count <= 0) break;
      }
    }
  }
};

template <class Value, int Threads, int Loads, int Width, class Steps, class... Stored>
__device__ Pipeline<Value, Threads, Loads, Width, Steps, Stored...> fuse(Run run, Index size, Row<const Stored*...> columns,
                                                                        Steps steps) {
  return {run, size, columns, steps};
}

// Writes each element to its own index. With no columns, it only runs the steps.
template <class Input, class Columns> __device__ void copy(const Input& input, Index span, const Columns& out) {
  input.walk(input.start(blockIdx.x, span), span, Ignore(), [&](const auto& group) { write(out, group); });
}

// Fails an element outside the steps.
__device__ inline void fail(Run run, Index index, int site) {
  Element e = run.element(index);
  e.raise(site);
  run.report(e);
}

}
