// Elements that are more than one plain number: the fields of structs, and floats of eight bits.
#pragma once

#include "ruby.cuh"

namespace sgc {

template <class T> SGC_INLINE T* at(unsigned char* bytes, Integer offset) { return reinterpret_cast<T*>(bytes + offset); }
SGC_INLINE unsigned char* field_at(unsigned char* bytes, Integer offset) { return bytes + offset; }

// With four bits of exponent there are no infinities, and only the greatest pattern is NaN.
constexpr int FLOAT8_NAN = 0x7f, FLOAT8_INFINITY = 0x7c, FLOAT8_SIGN = 0x80;

SGC_INLINE Float from_float8(Integer bits, Integer exponent_bits) {
  const int digits = 7 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1, magnitude = bits & ~FLOAT8_SIGN;
  const int exponent = magnitude >> digits, fraction = magnitude & ((1 << digits) - 1);
  Float value = ldexpf(exponent ? fraction + (1 << digits) : fraction, max(exponent, 1) - bias - digits);
  if (exponent_bits == 5 && magnitude == FLOAT8_INFINITY) value = infinity();
  if (magnitude > (exponent_bits == 5 ? FLOAT8_INFINITY : FLOAT8_NAN - 1)) value = not_a_number();
  return bits & FLOAT8_SIGN ? -value : value;
}

SGC_INLINE bool fits_float8(Float value, Integer exponent_bits) {
  return exponent_bits == 5 ? fabs(value) < 61440 || !is_finite(value) : !(fabs(value) > 464);
}

// The leading one of the rounded digits carries into the exponent.
SGC_INLINE Integer to_float8(Float value, Integer exponent_bits) {
  const int digits = 7 - exponent_bits, least = 2 - (1 << (exponent_bits - 1)), sign = signbit(value) ? FLOAT8_SIGN : 0;
  if (is_nan(value)) return FLOAT8_NAN;
  if (!(fabs(value) < 65536) || !fits_float8(value, exponent_bits)) return sign | (exponent_bits == 5 ? FLOAT8_INFINITY : FLOAT8_NAN);
  const int exponent = max(ilogb(value), least);
  return sign | (((exponent - least) << digits) + int(rint(ldexp(fabs(value), digits - exponent))));
}

}  // namespace sgc
