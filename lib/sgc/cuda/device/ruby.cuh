// Ruby's arithmetic, where C++'s differs. The code that calls these has already ruled out what Ruby raises for.
#pragma once

#include "element.cuh"

namespace sgc {

// Each gives the low 64 bits, and has a twin that tells whether there are more.
SGC_INLINE Integer add(Integer a, Integer b) { return Integer(Bits(a) + Bits(b)); }
SGC_INLINE bool add_overflows(Integer a, Integer b) { return ((a ^ add(a, b)) & (b ^ add(a, b))) < 0; }

SGC_INLINE Integer subtract(Integer a, Integer b) { return Integer(Bits(a) - Bits(b)); }
SGC_INLINE bool subtract_overflows(Integer a, Integer b) { return ((a ^ b) & (a ^ subtract(a, b))) < 0; }

SGC_INLINE Integer multiply(Integer a, Integer b) { return Integer(Bits(a) * Bits(b)); }
SGC_INLINE bool multiply_overflows(Integer a, Integer b) {
  // The high half is dear, and most factors are small.
  return (a != int(a) || b != int(b)) && __mul64hi(a, b) != multiply(a, b) >> 63;
}

SGC_INLINE Integer shift_left(Integer a, Integer count) {
  if (count < 0) return a >> (count > -64 ? -count : 63);
  return count < 64 ? Integer(Bits(a) << count) : 0;
}
SGC_INLINE bool shift_left_overflows(Integer a, Integer count) {
  return count > 0 && (count < 64 ? shift_left(a, count) >> count != a : a != 0);
}

SGC_INLINE Integer shift_right(Integer a, Integer count) { return shift_left(a, count < -64 ? 64 : -count); }
SGC_INLINE bool shift_right_overflows(Integer a, Integer count) {
  return count < 0 && shift_left_overflows(a, count < -64 ? 64 : -count);
}

SGC_INLINE Integer power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent >>= 1, base = multiply(base, base)) {
    if (exponent & 1) result = multiply(result, base);
  }
  return result;
}
SGC_INLINE bool power_overflows(Integer base, Integer exponent) {
  for (Integer result = 1; exponent > 0; exponent >>= 1, base = multiply(base, base)) {
    if ((exponent & 1) && multiply_overflows(result, base)) return true;
    if (exponent & 1) result = multiply(result, base);
    if (exponent > 1 && multiply_overflows(base, base)) return true;
  }
  return false;
}

// The factors are below the modulus, and that is below 2**63.
SGC_INLINE Bits modular_product(Bits a, Bits b, Bits modulus) {
  if (__umul64hi(a, b) == 0) return a * b % modulus;
  Bits product = 0;
  for (; b; b >>= 1, a = 2 * a % modulus) product = (product + (b & 1) * a) % modulus;
  return product;
}
SGC_INLINE Integer modular_power(Integer base, Integer exponent, Integer modulus) {
  Integer result = 1;
  for (; exponent > 0; exponent >>= 1, base = modular_product(base, base, modulus)) {
    if (exponent & 1) result = modular_product(result, base, modulus);
  }
  return result;
}

// Division rounds down, so a remainder has the divisor's sign.
SGC_INLINE Integer modulo(Integer a, Integer b) {
  if (b > 0 && (b & (b - 1)) == 0) return a & (b - 1);
  const Integer rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}
SGC_INLINE Integer divide(Integer a, Integer b) {
  if (b == -1) return subtract(0, a);
  const Integer quotient = a / b;
  return quotient - (quotient * b != a && (a ^ b) < 0);
}
SGC_INLINE Float modulo(Float a, Float b) {
  const Float rest = isinf(b) && !isinf(a) ? a : fmod(a, b);
  return b * rest < 0 ? rest + b : rest;
}

SGC_INLINE Integer bit_length(Integer a) { return 64 - __clzll(a < 0 ? ~a : a); }
SGC_INLINE Integer from_start(Integer index, Integer size) { return index < 0 ? add(index, size) : index; }
SGC_INLINE bool is_outside(Integer index, Integer size) { return Bits(index) >= Bits(size); }

SGC_INLINE Float infinity() { return __int_as_float(0x7f800000); }
SGC_INLINE Float not_a_number() { return __int_as_float(0x7fc00000); }
SGC_INLINE Float negate(Float a) { return -a; }
SGC_INLINE bool is_nan(Float a) { return a != a; }
SGC_INLINE bool is_finite(Float a) { return fabs(a) < infinity(); }
SGC_INLINE Float to_float(Integer a) { return Float(a); }
SGC_INLINE Integer to_integer(Float a) { return Integer(a); }
SGC_INLINE bool is_beyond_integers(Float a) { return !(a >= Float(LEAST_INTEGER) && a < -Float(LEAST_INTEGER)); }
SGC_INLINE bool is_inexact(Integer a) {
  constexpr Integer LIMIT = 1LL << (sizeof(Float) == 8 ? 53 : 24);
  return a > LIMIT || a < -LIMIT;
}

// The sign of what rounding the Integer to a Float loses. It settles a comparison that the rounded value leaves open.
SGC_INLINE int lost_in_rounding(Integer a) {
  if (is_beyond_integers(Float(a))) return -1;
  const Integer rounded = Integer(Float(a));
  return (a > rounded) - (a < rounded);
}
SGC_INLINE bool less(Integer a, Float b) { return lost_in_rounding(a) < 0 ? Float(a) <= b : Float(a) < b; }
SGC_INLINE bool greater(Integer a, Float b) { return lost_in_rounding(a) > 0 ? Float(a) >= b : Float(a) > b; }
SGC_INLINE bool less_or_equal(Integer a, Float b) { return lost_in_rounding(a) > 0 ? Float(a) < b : Float(a) <= b; }
SGC_INLINE bool greater_or_equal(Integer a, Float b) { return lost_in_rounding(a) < 0 ? Float(a) > b : Float(a) >= b; }
SGC_INLINE bool equal(Integer a, Float b) { return lost_in_rounding(a) == 0 && Float(a) == b; }
SGC_INLINE bool unequal(Integer a, Float b) { return !equal(a, b); }
SGC_INLINE bool less(Float a, Integer b) { return greater(b, a); }
SGC_INLINE bool greater(Float a, Integer b) { return less(b, a); }
SGC_INLINE bool less_or_equal(Float a, Integer b) { return greater_or_equal(b, a); }
SGC_INLINE bool greater_or_equal(Float a, Integer b) { return less_or_equal(b, a); }
SGC_INLINE bool equal(Float a, Integer b) { return equal(b, a); }
SGC_INLINE bool unequal(Float a, Integer b) { return !equal(b, a); }

// Between the parts of Complex numbers, zero times infinity is zero.
SGC_INLINE Float complex_product(Float a, Float b) {
  const Float product = a * b;
  return is_nan(product) && !is_nan(a) && !is_nan(b) ? copysign(Float(0), a) * copysign(Float(1), b) : product;
}

SGC_INLINE Integer binary_exponent(Float a) {
  int exponent;
  frexp(a, &exponent);
  return exponent;
}
SGC_INLINE Float binary_fraction(Float a) {
  int exponent;
  return frexp(a, &exponent);
}
SGC_INLINE Float scale(Float a, Integer exponent) { return ldexp(a, int(exponent)); }

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::cos, ::cosh, ::erf, ::erfc, ::exp,
    ::expm1, ::fabs, ::floor, ::lgamma, ::log, ::log10, ::log1p, ::round, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::trunc;

// CUDA's functions can miss an exact result by its last bit, so that `(9**0.5).to_i` would be 2. Those below do not.

// Whether the product needs no rounding. The error of a tiny one would vanish, so that does not count.
SGC_INLINE bool is_exact(Float a, Float b) {
  return fma(a, b, -(a * b)) == 0 && fabs(a * b) > Float(sizeof(Float) == 8 ? 0x1p-960 : 0x1p-100);
}
SGC_INLINE Float float_power(Float base, Float exponent) {
  if (exponent == Float(0.5)) return sqrt(base + Float(0));
  if (exponent == trunc(exponent) && fabs(exponent) < 1024) {
    Float result = 1, square = base;
    for (int bits = int(fabs(exponent)); bits % 2 == 0 || is_exact(result, square); bits /= 2, square *= square) {
      if (bits % 2) result *= square;
      if (bits < 2) return exponent < 0 ? 1 / result : result;
      if (!is_exact(square, square)) break;
    }
  }
  return pow(base, exponent);
}
SGC_INLINE Float binary_logarithm(Float a) {
  return binary_fraction(a) == Float(0.5) ? Float(binary_exponent(a) - 1) : log2(a);
}
SGC_INLINE Float hypotenuse(Float a, Float b) {
  const Float squares = a * a + b * b;
  return a == trunc(a) && b == trunc(b) && squares < (sizeof(Float) == 8 ? 0x1p53 : 0x1p24) ? sqrt(squares) : hypot(a, b);
}
SGC_INLINE Float gamma(Float a) {
  if (!(a >= 1 && a <= 23 && a == trunc(a))) return tgamma(a);
  Float product = 1;
  for (Float factor = 2; factor < a; factor++) product *= factor;
  return product;
}

// SplitMix64. Each element has a sequence of its own, which the seed and its index settle.
SGC_INLINE Bits scrambled(Bits bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}
SGC_INLINE Bits random_bits(Element& e) {
  constexpr Bits GOLDEN = 0x9e3779b97f4a7c15ULL;
  return scrambled(scrambled(scrambled(e.seed) + Bits(e.index) * GOLDEN) + ++e.draws * GOLDEN);
}
SGC_INLINE Float random_float(Element& e) {
  constexpr int DIGITS = sizeof(Float) == 8 ? 53 : 24;
  return Float(Integer(random_bits(e) >> (64 - DIGITS))) * (Float(1) / Float(1LL << DIGITS));
}
// Lemire's method: the few draws that would favour some numbers are made again.
SGC_INLINE Integer random_below(Element& e, Integer limit) {
  const Bits count = limit;
  Bits bits = random_bits(e);
  while (bits * count < count && bits * count < (0 - count) % count) bits = random_bits(e);
  return Integer(__umul64hi(bits, count));
}

}  // namespace sgc
