# frozen_string_literal: true

# What each element type holds and how it is stored, worked out without the gem.
module ElementTypes
  DIRECTIVES = {
    int8: "c", uint8: "C", int16: "s", uint16: "S", int32: "l", uint32: "L", int64: "q", uint64: "Q", float: "f",
    double: "d"
  }.freeze
  INTEGERS = [8, 16, 32, 64].flat_map do |bits|
    [[:"int#{bits}", -(2**(bits - 1))..((2**(bits - 1)) - 1)], [:"uint#{bits}", 0..((2**bits) - 1)]]
  end.to_h.freeze
  # The significant bits, and the exponent of the least normal value.
  REALS = { half: [11, -14], bfloat16: [8, -126], float: [24, -126], double: [53, -1022] }.freeze
  ALL = (INTEGERS.keys + REALS.keys).freeze

  class << self
    # Values that the type holds exactly.
    def samples(type)
      range = INTEGERS[type]
      range ? [range.begin, range.end, 0, 1, 100, range.end - 1] : [1.5, -0.375, 1024.0, 2.0**-10, 3.0, -96.0]
    end

    def pack(type, values)
      case type
      when :half then values.map { |value| half_bits(value) }.pack("S*")
      when :bfloat16 then values.pack("f*").unpack("L*").map { |bits| bits >> 16 }.pack("S*")
      else values.pack("#{DIRECTIVES.fetch(type)}*")
      end
    end

    # The nearest value of a real type; or the next one in a direction, :floor or :ceil.
    def round(type, number, direction = nil)
      digits, least_exponent = REALS.fetch(type)
      step = 2r**([exponent(number.to_r), least_exponent].max - digits + 1)
      steps = number.to_r / step
      ((direction ? steps.public_send(direction) : steps.round(half: :even)) * step).to_f
    end

    private

    def exponent(rational)
      guess = rational.numerator.abs.bit_length - rational.denominator.bit_length
      rational.abs < 2r**guess ? guess - 1 : guess
    end

    # For normal values.
    def half_bits(value)
      bits = [value].pack("f").unpack1("L")
      ((bits >> 16) & 0x8000) | ((((bits >> 23) & 0xff) - 112) << 10) | ((bits >> 13) & 0x3ff)
    end
  end
end
