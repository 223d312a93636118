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

// Only a thread's first failure can be the lowest. Reporting it after a loop leaves the loop more registers.
__device__ inline void keep_first(Element& failure, const Element& e) {
  if (e.failed() && !failure.failed()) failure = e;
}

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

// For a whole warp.
template <class T> __device__ void prefetch(const T* from, int count) {
  constexpr int line = 128 / sizeof(T);
#pragma unroll 1
  for (int at = lane() * line; at < count; at += lanes * line)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(from + at)));
}

template <class Result, int Threads, int Loads, int Width, class Steps, class... Stored> struct Pipeline {
  using Value = Result;
  using Neighbours = Group<Value, Width>;
  using Columns = Counted<sizeof...(Stored)>;
  using Vectors = Row<Vector<Stored, Width>...>;
  static constexpr int threads = Threads, warps = Threads / lanes, width = Width;
  static constexpr int stride = lanes * Width, batch = stride * Loads;

  Run run;
  Index size;
  // They are aligned for vectors of this width.
  Row<const Stored*...> columns;
  // void(Element&, Index, Stored..., keep), which calls `keep` with the value unless it filters the element out.
  Steps steps;
  bool fetches_ahead;

  // For tiles that go out in order. Each has the cache fetch a later one, so that memory stays busy during look-backs.
  __device__ Pipeline fetching_ahead() const { return {run, size, columns, steps, true}; }

  __device__ static Index start(Index block, Index span) { return (block * warps + whole_warp()) * span; }

  // The span is a multiple of `stride`. `take` gets each kept value with its index, and then all lanes together give
  // `visit` their groups. The first makes the leaner code.
  template <class Take, class Visit> __device__ void walk(Index first, Index span, Take take, Visit visit) const {
    Element failure = run.element(first);
#pragma unroll 1
    for (Index left = min(span, size - first); left > 0; first += batch, left -= batch)
      walk_batch(first, min(left, Index(batch)), failure, take, visit, Columns());
    run.report(failure);
  }

  // The caches of earlier cards may be too small to keep what it fetches.
  template <int... Column> __device__ void fetch_ahead(Index first, Numbers<Column...>) const {
#if __CUDA_ARCH__ >= 900
    if constexpr (sizeof...(Stored) > 0) {
      constexpr int bytes_ahead = 4 << 20;
      first += bytes_ahead / (sizeof(Stored) + ...) / batch * batch;
      if (first + batch <= size) (prefetch(field<Column>(columns) + first, batch), ...);
    }
#endif
  }

  template <class Take, class Visit, int... Column>
  __device__ void walk_batch(Index first, int count, Element& failure, Take take, Visit visit, Numbers<Column...>) const {
    first += lane() * Width;
    int left = count - lane() * Width;
    Vectors loaded[Loads];
#pragma unroll
    for (int load = 0; load < Loads; load++)
      loaded[load] = {load_vector<Width>(field<Column>(columns) + first + load * stride, left - load * stride)...};
    if (fetches_ahead) fetch_ahead(first - lane() * Width, Columns());

    // The steps stand in the code only once for each item: moving the registers up costs less than compiling more.
#pragma unroll 1
    for (int done = 0; done < batch; done += stride) {
      Neighbours group;
      group.first = first + done;
#pragma unroll
      for (int item = 0; item < Width; item++) {
        group.kept[item] = false;
        if (item >= left - done) continue;
        Index index = group.first + item;
        Element e = run.element(index);
        steps(e, index, field<Column>(loaded[0]).items[item]..., [&](const Value& value) {
          if (e.failed()) return;
          group.values[item] = value, group.kept[item] = true;
          take(value, index);
        });
        keep_first(failure, e);
      }
      visit(group);
      if (Loads == 1 || done + stride >= count) break;
      // The used one goes to the back, or the compiler would peel the loop.
      Vectors used = loaded[0];
#pragma unroll
      for (int load = 0; load < Loads; load++) loaded[load] = load + 1 < Loads ? loaded[load + 1] : used;
    }
  }
};

template <class Value, int Threads, int Loads, int Width, class Steps, class... Stored>
__device__ Pipeline<Value, Threads, Loads, Width, Steps, Stored...> fuse(Run run, Index size, Row<const Stored*...> columns,
                                                                        Steps steps) {
  return {run, size, columns, steps, false};
}

// Writes each element to its own index; with no columns, it only runs the steps. A warp takes one batch, since a loop
// would cost it more to set up than the work does. The grid has a second dimension only where the first runs out.
template <class Input, class Out> __device__ void copy(const Input& input, const Out& out) {
  Index first = ((Index(blockIdx.y) * gridDim.x + blockIdx.x) * Input::warps + warp()) * Input::batch;
  if (first >= input.size) return;
  Element failure = input.run.element(first);
  auto visit = [&](const typename Input::Neighbours& group) { write(out, group); };
  input.walk_batch(first, min(input.size - first, Index(Input::batch)), failure, Ignore(), visit, typename Input::Columns());
  input.run.report(failure);
}

// Fails an element outside the steps.
__device__ inline void fail(Run run, Index index, int site) {
  Element e = run.element(index);
  e.raise(site);
  run.report(e);
}

}
