// Atomic updates of an array's element. Each gives the element as it was.
#pragma once

#include "element.cuh"

namespace sgc {

template <class T, class V> SGC_INLINE auto atomic_add(Element&, T* data, Integer offset, V value) {
  return widen(atomicAdd(data + offset, narrow(data, value)));
}
SGC_INLINE Integer atomic_add(Element& e, Integer* data, Integer offset, Integer value) {
  return atomic_add(e, reinterpret_cast<Bits*>(data), offset, value);
}

template <class T> SGC_INLINE Integer compare_and_swap(Element&, T* data, Integer offset, Integer expected, Integer value) {
  return widen(atomicCAS(data + offset, T(expected), T(value)));
}
SGC_INLINE Integer compare_and_swap(Element& e, Integer* data, Integer offset, Integer expected, Integer value) {
  return compare_and_swap(e, reinterpret_cast<Bits*>(data), offset, expected, value);
}

template <class T> SGC_INLINE Integer atomic_min(Element&, T* data, Integer offset, Integer value) {
  return widen(atomicMin(data + offset, T(value)));
}
template <class T> SGC_INLINE Integer atomic_max(Element&, T* data, Integer offset, Integer value) {
  return widen(atomicMax(data + offset, T(value)));
}

// As integers, positive floats are in order and negative ones in reverse, so one integer atomic serves for each sign.
template <bool LEAST, class Signed, class Unsigned> SGC_INLINE Signed atomic_extreme(void* place, Signed bits) {
  if (bits >= 0) return LEAST ? atomicMin(static_cast<Signed*>(place), bits) : atomicMax(static_cast<Signed*>(place), bits);
  Unsigned* const word = static_cast<Unsigned*>(place);
  return Signed(LEAST ? atomicMax(word, Unsigned(bits)) : atomicMin(word, Unsigned(bits)));
}
template <bool LEAST> SGC_INLINE Float atomic_extreme(float* place, Float value) {
  return __int_as_float(atomic_extreme<LEAST, int, unsigned>(place, __float_as_int(float(value))));
}
template <bool LEAST> SGC_INLINE Float atomic_extreme(double* place, Float value) {
  return Float(__longlong_as_double(atomic_extreme<LEAST, Integer, Bits>(place, __double_as_longlong(value))));
}
template <class T> SGC_INLINE Float atomic_min(Element&, T* data, Integer offset, Float value) {
  return atomic_extreme<true>(data + offset, value);
}
template <class T> SGC_INLINE Float atomic_max(Element&, T* data, Integer offset, Float value) {
  return atomic_extreme<false>(data + offset, value);
}

}  // namespace sgc
