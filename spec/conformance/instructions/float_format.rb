# frozen_string_literal: true

module Conformance
  # A binary floating-point format, whose values are handled as bits.
  FloatFormat = Struct.new(:exponent_bits, :fraction_bits) do
    def width = 1 + exponent_bits + fraction_bits
    def bias = (1 << (exponent_bits - 1)) - 1
    def sign = 1 << (width - 1)
    def least_normal = 1 << fraction_bits
    def infinity = sign - least_normal
    def one = bias << fraction_bits
    def magnitude(bits) = bits & (sign - 1)
    def nan?(bits) = magnitude(bits) > infinity
    def subnormal?(bits) = magnitude(bits).between?(1, least_normal - 1)

    # How far apart two values are. Neighbours are one step apart.
    def steps(from, to) = (rank(from) - rank(to)).abs

    # The bits of a positive number, rounded down, or nil if it is too large.
    def encode(number)
      exponent = [Math.frexp(number).last - 1, 1 - bias].max
      bits = ((exponent + bias - 1) << fraction_bits) + Math.ldexp(number, fraction_bits - exponent).floor
      bits if bits < infinity
    end

    def decode(bits)
      return Float::NAN if nan?(bits)

      size = magnitude(bits) == infinity ? Float::INFINITY : finite_size(magnitude(bits))
      bits.anybits?(sign) ? -size : size
    end

    # Where a conversion to this format has to choose: ties, overflow and underflow.
    def turning_points
      half = 2.0**-(fraction_bits + 1)
      [1 + half, 1 + (3 * half), *[1, 2].map { |halves| Math.ldexp(2 - (halves * half), bias) }, *underflows(half)]
    end

    private

    def rank(bits) = bits.anybits?(sign) ? -magnitude(bits) : bits
    def underflows(half) = [half, 2 * half, 3 * half, 1 - half, 1].map { |factor| Math.ldexp(factor, 1 - bias) }

    def finite_size(bits)
      exponent, fraction = bits.divmod(least_normal)
      Math.ldexp(exponent.zero? ? fraction : least_normal + fraction, [exponent, 1].max - bias - fraction_bits)
    end
  end

  FLOAT_FORMATS = {
    "f64" => [11, 52], "f32" => [8, 23], "tf32" => [8, 10], "f16" => [5, 10], "bf16" => [8, 7],
    "e5m2" => [5, 2], "e4m3" => [4, 3]
  }.transform_values { |sizes| FloatFormat.new(*sizes) }.freeze
end
