// Ruby's values on the device, the elements that they are stored as, and the way that an error gets back to Ruby.
#pragma once

#ifndef SGC_FLOAT
#define SGC_FLOAT double
#endif
#define SGC_INLINE __device__ __forceinline__

namespace sgc {

using Integer = long long;
using Bits = unsigned long long;
using Float = SGC_FLOAT;

constexpr Integer GREATEST_INTEGER = 0x7fffffffffffffffLL;
constexpr Integer LEAST_INTEGER = -GREATEST_INTEGER - 1;

struct Nil {};
struct Thread {};
struct Complex { Float real, imaginary; };

template <class... T> struct Tuple;
template <class A> struct Tuple<A> { A _0; };
template <class A, class B> struct Tuple<A, B> { A _0; B _1; };
template <class A, class B, class C> struct Tuple<A, B, C> { A _0; B _1; C _2; };
template <class A, class B, class C, class D> struct Tuple<A, B, C, D> { A _0; B _1; C _2; D _3; };
template <class A, class B, class C, class D, class E> struct Tuple<A, B, C, D, E> { A _0; B _1; C _2; D _3; E _4; };
template <class A, class B, class C, class D, class E, class F>
struct Tuple<A, B, C, D, E, F> { A _0; B _1; C _2; D _3; E _4; F _5; };
template <class A, class B, class C, class D, class E, class F, class G>
struct Tuple<A, B, C, D, E, F, G> { A _0; B _1; C _2; D _3; E _4; F _5; G _6; };
template <class A, class B, class C, class D, class E, class F, class G, class H>
struct Tuple<A, B, C, D, E, F, G, H> { A _0; B _1; C _2; D _3; E _4; F _5; G _6; H _7; };

// What a block returns when it has raised.
struct Raised {
  template <class T> SGC_INLINE operator T() const { return T{}; }
};

struct Element {
  Integer index;
  Bits seed;
  Bits draws;
  // Zero, or one more than the site that raised first.
  unsigned failure;
  Integer detail;
  // The barriers that the thread has passed, and whether it left at one because another thread had raised.
  unsigned barriers;
  bool is_abandoned;

  SGC_INLINE bool failed() const { return failure != 0; }

  SGC_INLINE Raised raise(unsigned site, Integer number = 0) {
    if (!failed()) failure = site + 1, detail = number;
    return {};
  }
};

// The record is eight words that start as zeros: the launch that failed first, the site, four quarters of the detail, and
// two sizes. A site or a quarter lies under the inverted index, so each maximum comes from the lowest element, with no lock.
__device__ __noinline__ inline void file_failure(Bits* record, unsigned* flag, Bits ticket, Integer index, unsigned site,
                                                 Integer detail, Integer middle_size, Integer last_size) {
  const Bits owner = atomicCAS(record, 0ULL, ticket), rank = ~Bits(index) << 16;
  if (owner != 0 && owner != ticket) return;
  if (owner == 0) {
    record[6] = middle_size;
    record[7] = last_size;
    *flag = 1;
  }
  if (atomicMax(record + 1, rank | site) > (rank | site)) return;
  for (int quarter = 0; quarter < 4; quarter++) {
    atomicMax(record + 2 + quarter, rank | ((Bits(detail) >> (16 * quarter)) & 0xffff));
  }
}

struct Run {
  Bits* record;
  // In the host's memory, so that a wait can test it with no copy.
  unsigned* flag;
  Bits ticket;
  Bits seed;

  SGC_INLINE Element element(Integer index) const { return {index, seed, 0, 0, 0, 0, false}; }

  // The sizes turn the index into one for each dimension.
  SGC_INLINE void report(const Element& e, Integer middle_size = 0, Integer last_size = 0) const {
    if (e.failed()) file_failure(record, flag, ticket, e.index, e.failure - 1, e.detail, middle_size, last_size);
  }
};

// They need no header, unlike CUDA's own.
struct Half { unsigned short bits; };
struct BFloat16 { unsigned short bits; };

template <class T> SGC_INLINE Integer widen(T stored) { return Integer(stored); }
SGC_INLINE bool widen(bool stored) { return stored; }
SGC_INLINE Float widen(float stored) { return stored; }
SGC_INLINE Float widen(double stored) { return Float(stored); }
SGC_INLINE Float widen(BFloat16 stored) { return __uint_as_float(unsigned(stored.bits) << 16); }
SGC_INLINE Float widen(Half stored) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored.bits));
  return value;
}

// An inexact result gets an odd last bit, so that rounding it again is as good as rounding once.
SGC_INLINE float rounded_to_odd(double value) {
  const float toward_zero = __double2float_rz(value);
  return __uint_as_float(__float_as_uint(toward_zero) | unsigned(toward_zero != value));
}
SGC_INLINE float rounded_to_odd(float value) { return value; }
SGC_INLINE float rounded_to_odd(Integer value) { return rounded_to_odd(double(value)); }

// The first parameter only names the type.
template <class T, class V> SGC_INLINE T narrow(const T*, V value) { return T(value); }
SGC_INLINE float narrow(const float*, Integer value) { return float(double(value)); }
template <class V> SGC_INLINE Half narrow(const Half*, V value) {
  Half stored;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(stored.bits) : "f"(rounded_to_odd(value)));
  return stored;
}
template <class V> SGC_INLINE BFloat16 narrow(const BFloat16*, V value) {
  const unsigned bits = __float_as_uint(rounded_to_odd(value));
  return {static_cast<unsigned short>(value != value ? 0x7fff : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16)};
}

template <class T, class V> SGC_INLINE bool stays_finite(const T* type, V value) {
  return !isinf(widen(narrow(type, value))) || isinf(Float(value));
}

// Whether an element of the type can hold the value. A Float that would round to infinity does not fit.
template <class T> SGC_INLINE bool holds(const T*, Integer value) { return Integer(T(value)) == value; }
template <class T> SGC_INLINE bool holds(const T*, Float) { return false; }
template <class T> SGC_INLINE bool holds(const T*, bool) { return false; }
SGC_INLINE bool holds(const Bits*, Integer value) { return value >= 0; }
SGC_INLINE bool holds(const bool*, Integer) { return false; }
SGC_INLINE bool holds(const bool*, bool) { return true; }
SGC_INLINE bool holds(const double*, Integer) { return true; }
SGC_INLINE bool holds(const double*, Float) { return true; }
SGC_INLINE bool holds(const float*, Integer) { return true; }
SGC_INLINE bool holds(const float* type, Float value) {
  // Two comparisons and no branch, since every element of a map takes this way.
  const float infinity = __int_as_float(0x7f800000);
  return (fabsf(narrow(type, value)) != infinity) | (fabs(value) == infinity);
}
SGC_INLINE bool holds(const BFloat16*, Integer) { return true; }
SGC_INLINE bool holds(const BFloat16* type, Float value) { return stays_finite(type, value); }
SGC_INLINE bool holds(const Half* type, Integer value) { return stays_finite(type, value); }
SGC_INLINE bool holds(const Half* type, Float value) { return stays_finite(type, value); }

template <class T> SGC_INLINE auto read(const T* data, Integer offset) { return widen(data[offset]); }
template <class T, class V> SGC_INLINE void write(T* data, Integer offset, V value) { data[offset] = narrow(data, value); }

// A stored element as a value. Only a uint64 can fail.
template <class T> SGC_INLINE auto load(Element&, unsigned, T stored) { return widen(stored); }
SGC_INLINE Integer load(Element& e, unsigned site, Bits stored) {
  if (Integer(stored) < 0) e.raise(site);
  return Integer(stored);
}

// A value as a stored element. An Integer that does not fit is the error's detail.
template <class T, class V> SGC_INLINE T store(Element& e, unsigned site, V value) {
  const T* type = nullptr;
  if (!holds(type, value)) e.raise(site, V(0.5) == 0 ? Integer(value) : 0);
  return narrow(type, value);
}

}  // namespace sgc
