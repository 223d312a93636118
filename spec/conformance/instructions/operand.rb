# frozen_string_literal: true

require "zlib"
require_relative "float_format"

module Conformance
  # A kind of operand: its register's width (1 for a predicate), and the bits to try in it. `edges` has the most telling
  # first, because an instruction with many operands combines only the first few.
  Operand = Struct.new(:width, :edges, :ordinary, :float) do
    def register = width == 1 ? ".pred" : ".b#{width}"
    def directive = { 1 => "C", 16 => "S<", 32 => "L<", 64 => "Q<" }.fetch(width)
    def all = edges + ordinary

    # The floats that one register holds, lowest first.
    def floats(bits) = Array.new(width / float.width) { |index| bits[index * float.width, float.width] }

    def show(bits)
      hex = "0x#{bits.to_s(16).rjust(width / 4, "0")}"
      float ? "#{hex} (#{floats(bits).map { |part| float.decode(part) }.join(", ")})" : hex
    end
  end

  # The kinds of operand, by PTX's names for types and by a few of the table's own.
  module Operands
    SHIFTS = [0, 1, 31, 32, 33, 8, 255, 0xffffffff, 63, 64, 65, 15, 16, 17, 7, 24, 256, 257, 0x80000000, 0x10004].freeze
    # Halves, the limits of the integer types and of e4m3, and where `ex2` overflows and underflows.
    NUMBERS = [0.25, 0.5, 0.75, 1.5, 2, 2.5, 3.5, 10, 126, 127.5, 140, 149, 255.5, 448, 464, 32_767.5, 65_535.5,
               *[7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 126, 127].map { |power| 2.0**power }].freeze

    BYTE_PAIRS = Operand.new(16, (0..255).map { |byte| byte | ((255 - byte) << 8) }, [0])
    LISTED = {
      "pred" => Operand.new(1, [0, 1], [0, 1]), "e4m3x2" => BYTE_PAIRS, "e5m2x2" => BYTE_PAIRS,
      "shift" => Operand.new(32, SHIFTS, [*0..70]), "field" => Operand.new(32, SHIFTS.grep(0..255), [*0..70])
    }.freeze

    class << self
      def [](name) = (@known ||= LISTED.dup)[name] ||= build(name, Random.new(Zlib.crc32(name)))

      private

      def build(name, random)
        case name
        when "sparse", "angle" then send(name, random)
        when /\A[bsu](\d+)\z/ then integers([name[1..].to_i, 16].max, random)
        when /\Asmall (\w+?)(?:x(\d))?\z/ then small(*Regexp.last_match.captures, random)
        when /x2\z/ then pairs(self[name.delete_suffix("x2")])
        else floats(FLOAT_FORMATS.fetch(name), random)
        end
      end

      def integers(width, random)
        top = 1 << (width - 1)
        ordinary = Array.new(48) { |index| (random.rand(2 * top) - top) >> (index.even? ? 0 : random.rand(width)) }
        lists = [integer_edges(top, 1 << (width / 2)), ordinary]
        Operand.new(width, *lists.map { |values| values.map { |value| value[0, width] }.uniq })
      end

      def integer_edges(top, half)
        [0, 1, -1, top, top - 1, 0x0123_4567_89ab_cdef, 2, -2, top + 1, half, half - 1, -half, 3, -7, 0x80,
         0x7f80_ff01_807f_01ff, 0x80_0000, 0xff_ffff, *integer_limits]
      end

      # The limits of narrower integers, and the ties of conversions to floats.
      def integer_limits
        limits = [7, 8, 15, 16, 31, 32].flat_map { |power| [(1 << power) - 1, 1 << power, (1 << power) + 1] }
        ties = [8, 11, 24, 53].flat_map { |power| [(1 << power) + 1, (1 << power) + 3, (257 << power) + 257] }
        (limits + ties + [65_504, 65_519, 65_520]).flat_map { |value| [value, -value] }
      end

      # A warp of single bits and one of their complements, which `and` and `or` over a warp do not saturate.
      def sparse(random)
        bits = Array.new(32) { 1 << random.rand(32) }
        Operand.new(32, bits, bits.map { |bit| bit ^ 0xffffffff })
      end

      def floats(float, random)
        reach = 6 * float.least_normal
        near_one = Array.new(48) { float.one + random.rand(-reach..reach) }
        ordinary = signed(float, near_one, random) + Array.new(12) { random.rand(2 * float.sign) }
        Operand.new(float.width, (specials(float) + boundaries(float)).uniq, ordinary, float)
      end

      def signed(float, values, random) = values.map { |bits| bits | (float.sign * random.rand(2)) }

      def specials(float)
        sign, one, infinity, normal = %i[sign one infinity least_normal].map { |name| float.public_send(name) }
        tie = one - ((float.fraction_bits + 1) * normal)
        [0, sign, one, sign | one, infinity, sign - 1, 1, infinity - 1, sign | infinity, normal, normal - 1,
         *negated(float, infinity - 1, 1), one + 1, one - 1, tie, *awkward(float)]
      end

      # A half, three, a quiet NaN with a sign and a payload, and a signalling one.
      def awkward(float)
        [float.encode(0.5), float.encode(3), *negated(float, float.infinity | (float.least_normal >> 1) | 5),
         float.infinity | 3]
      end

      def boundaries(float)
        narrower = FLOAT_FORMATS.values.select { |other| other.fraction_bits < float.fraction_bits }
        points = (NUMBERS + narrower.flat_map(&:turning_points)).filter_map { |number| float.encode(number) }
        around = points.select(&:positive?).flat_map { |bits| [bits, bits - 1, bits + 1] }
        around + negated(float, *around, float.least_normal, float.least_normal - 1)
      end

      def negated(float, *values) = values.map { |bits| bits | float.sign }

      def pairs(single)
        joined = ->(values) { values.zip(values.rotate(3)).map { |low, high| low | (high << 16) } }
        Operand.new(32, single.edges.each_slice(20).flat_map(&joined), joined.call(single.ordinary), single.float)
      end

      # The error of `sin` and `cos` is smallest within one turn of zero.
      def angle(random)
        float = FLOAT_FORMATS.fetch("f32")
        turns = (1..8).map { |eighth| eighth / 8.0 } + Array.new(120) { random.rand }
        sizes = turns.map { |turn| float.encode(2 * Math::PI * turn) }
        Operand.new(32, specials(float).reject { |bits| (7..Float::MAX).cover?(float.decode(bits).abs) },
                    signed(float, sizes, random), float)
      end

      # Whole numbers up to 4, whose sums of products are exact. A matrix unit's rounding is not specified.
      def small(type, count, random)
        float = FLOAT_FORMATS.fetch(type)
        values = Array.new(200) do
          parts = signed(float, Array.new((count || 1).to_i) { float.encode(random.rand(1..4)) }, random)
          parts.reduce { |packed, part| (packed << float.width) | part }
        end
        Operand.new([float.width, 32].max, [], values, float)
      end
    end
  end
end
