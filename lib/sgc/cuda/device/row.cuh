// An element as a flat list of numbers, and the vectors in which neighbouring elements are loaded and stored.
#pragma once

namespace sgc::parallel {

using Index = long long;
using Word = unsigned long long;

constexpr int lanes = 32;
constexpr unsigned all_lanes = ~0u;

__device__ inline int lane() { return threadIdx.x % lanes; }
__device__ inline int warp() { return threadIdx.x / lanes; }
// For all lanes together. It shows the compiler that they branch alike, which spares it a second copy of each shuffle.
__device__ inline int whole_warp() { return __shfl_sync(all_lanes, warp(), 0); }

template <class... Fields> struct Row {
  static constexpr int fields = 0;
};

template <class Head> struct Row<Head> {
  static constexpr int fields = 1;
  Head head;
};

template <class Head, class... Rest> struct Row<Head, Rest...> {
  static constexpr int fields = 1 + sizeof...(Rest);
  Head head;
  Row<Rest...> rest;
};

template <class... Fields> __device__ Row<Fields...> row(Fields... fields) { return {fields...}; }

template <int Number, class Any> __device__ auto field(const Any& row) {
  if constexpr (Number == 0) return row.head;
  else return field<Number - 1>(row.rest);
}

// Its alignment lets it move 16 bytes at a time.
template <class T, int Width> struct alignas(sizeof(T) * Width % 16 ? sizeof(T) * Width & -(sizeof(T) * Width) : 16) Vector {
  T items[Width];
};

// A thread's neighbouring elements, after the steps. Those that were filtered out, failed or lie past the end are not kept.
template <class Value, int Width> struct Group {
  Index first;
  Value values[Width];
  bool kept[Width];
};

template <class... T> __device__ void write(const Row<T*...>& columns, Index index, const Row<T...>& value) {
  if constexpr (sizeof...(T) > 0) columns.head[index] = value.head;
  if constexpr (sizeof...(T) > 1) write(columns.rest, index, value.rest);
}

// The compiler would split a plain assignment, to share its parts with the stores of single items.
template <class T, int Width> __device__ void store_vector(T* to, const Vector<T, Width>& vector) {
  unsigned words[4];
  memcpy(words, &vector, sizeof vector);
  if constexpr (sizeof vector == 16)
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)), "r"(words[0]), "r"(words[1]),
                 "r"(words[2]), "r"(words[3]) : "memory");
  else if constexpr (sizeof vector == 8 && Width > 1)
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(to)), "r"(words[0]), "r"(words[1]) : "memory");
  else
    *(Vector<T, Width>*)to = vector;
}

// The columns are aligned for vectors of this width.
template <int Field = 0, class Columns, class Value, int Width>
__device__ void write(const Columns& columns, const Group<Value, Width>& group) {
  if constexpr (Field < Columns::fields) {
    auto* to = field<Field>(columns) + group.first;
    Vector<decltype(field<Field>(Value())), Width> vector;
    bool whole = true;
#pragma unroll
    for (int item = 0; item < Width; item++) vector.items[item] = field<Field>(group.values[item]), whole &= group.kept[item];
    if (whole) {
      store_vector(to, vector);
    } else {
#pragma unroll
      for (int item = 0; item < Width; item++)
        if (group.kept[item]) to[item] = vector.items[item];
    }
    write<Field + 1>(columns, group);
  }
}

}
