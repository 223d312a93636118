// What reductions and scans combine. warp.cuh says what an operation is.
#pragma once
#include "pipeline.cuh"

namespace sgc::parallel {

struct Count {
  using State = Index;
  static constexpr bool commutes = true;
  __device__ State identity() const { return 0; }
  template <class Value> __device__ State add(State count, const Value&, Index) const { return count + 1; }
  __device__ State combine(State a, State b) const { return a + b; }
};

// 128 bits, which no sum of Integers outgrows.
struct Wide {
  Word low;
  long long high;
  __device__ Wide operator+(Wide other) const { return {low + other.low, high + other.high + (low + other.low < low)}; }
  __device__ Wide operator+(long long value) const { return *this + Wide{Word(value), value >> 63}; }
  __device__ bool is_narrow() const { return high == (long long)low >> 63; }
};

template <class Total, int Field = 0> struct Sum {
  using State = Total;
  static constexpr bool commutes = true;
  __device__ State identity() const { return {}; }
  template <class Value> __device__ State add(State sum, const Value& value, Index) const { return sum + field<Field>(value); }
  __device__ State combine(State a, State b) const { return a + b; }
};

// Two operations in one pass.
template <class First, class Second> struct Both {
  struct State {
    typename First::State first;
    typename Second::State second;
  };
  static constexpr bool commutes = First::commutes && Second::commutes;
  __device__ State identity() const { return {First().identity(), Second().identity()}; }
  template <class Value> __device__ State add(const State& state, const Value& value, Index index) const {
    return {First().add(state.first, value, index), Second().add(state.second, value, index)};
  }
  __device__ State combine(const State& a, const State& b) const {
    return {First().combine(a.first, b.first), Second().combine(a.second, b.second)};
  }
};

template <int Keys, class Value> __device__ bool is_less(const Value& a, const Value& b) {
  if constexpr (Keys == 1) return a.head < b.head;
  else return a.head < b.head || (a.head == b.head && is_less<Keys - 1>(a.rest, b.rest));
}

template <int Keys, class Value> __device__ bool has_nan(const Value& value) {
  if constexpr (Keys == 1) return value.head != value.head;
  else return value.head != value.head || has_nan<Keys - 1>(value.rest);
}

// The first of the least or the greatest elements, which are compared by their first `Keys` fields.
template <class Value, int Keys, bool Greatest> struct Extreme {
  static constexpr Index none = 0x7fffffffffffffff;
  struct State {
    Value value;
    Index index, first_nan;
  };
  static constexpr bool commutes = true;

  __device__ static bool beats(const Value& a, const Value& b) { return Greatest ? is_less<Keys>(b, a) : is_less<Keys>(a, b); }
  __device__ State identity() const { return {{}, none, none}; }

  // A thread meets its elements in rising order, so a tie changes nothing.
  __device__ State add(State state, const Value& value, Index index) const {
    if (state.index == none || beats(value, state.value)) state.value = value, state.index = index;
    if (has_nan<Keys>(value) && state.first_nan == none) state.first_nan = index;
    return state;
  }

  __device__ State combine(const State& a, const State& b) const {
    bool is_b = b.index != none &&
                (a.index == none || (b.index < a.index ? !beats(a.value, b.value) : beats(b.value, a.value)));
    return {is_b ? b.value : a.value, is_b ? b.index : a.index, min(a.first_nan, b.first_nan)};
  }
};

// How many elements come before the first true one.
struct Search {
  struct State {
    Index passed, found;
  };
  static constexpr bool commutes = false;
  __device__ State identity() const { return {}; }
  __device__ State add(State state, Row<bool> value, Index) const { return combine(state, {!value.head, value.head}); }
  __device__ State combine(State a, State b) const { return a.found ? a : State{a.passed + b.passed, b.found}; }
};

// The program's own block, which has no identity and is never given a value that the input lacks.
template <class Value, class Block> struct Fold {
  struct State {
    Value value;
    // The index after that of its last element: 0 for the initial value, and negative for nothing.
    Index end;
  };
  static constexpr bool commutes = false;
  Run run;
  // Value(Element&, Value, Value)
  Block block;

  __device__ State identity() const { return {{}, -1}; }
  __device__ State add(const State& state, const Value& value, Index index) const { return combine(state, {value, index + 1}); }
  __device__ State advance(Element& e, const State& state, const Value& value) const { return add(state, value, e.index); }
  __device__ static Value value(const State& state) { return state.value; }

  __device__ State combine(const State& a, State b) const {
    if (a.end < 0 || b.end < 0) return b.end < 0 ? a : b;
    Element e = run.element(b.end - 1);
    Value value = block(e, a.value, b.value);
    if (!e.failed()) b.value = value;
    run.report(e);
    return b;
  }
};

template <class Value, class Block> __device__ Fold<Value, Block> fold(Run run, Block block) { return {run, block}; }

__device__ inline bool overflows(long long a, long long b) {
  long long sum = Word(a) + Word(b);
  return ((a ^ sum) & (b ^ sum)) < 0;
}

// The total is a double, or a Word. A Word's partial sums wrap, which leaves every running sum that fits exact, so
// only the last step looks for an overflow.
template <class Total> struct RunningSum : Sum<Total> {
  int overflow_site;

  template <class Value> __device__ double advance(Element&, double sum, const Value& value) const { return sum + value.head; }
  template <class Value> __device__ Word advance(Element& e, Word sum, const Value& value) const {
    if (overflows(sum, value.head)) e.raise(overflow_site);
    return sum + value.head;
  }
  __device__ static Row<double> value(double sum) { return {sum}; }
  __device__ static Row<long long> value(Word sum) { return {(long long)sum}; }
};

}
