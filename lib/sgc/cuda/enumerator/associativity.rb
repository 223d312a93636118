# frozen_string_literal: true

module SGC
  module Internal
    module Enumeration
      # Tries a block of `reduce` or `scan` on a few numbers in plain Ruby. That proves nothing, but it catches the
      # usual slip, `sum + x * x`, which would otherwise give a wrong answer.
      module Associativity
        # The parts of an Array often have rules of their own, so those get only these.
        POSITIVE = [[2, 3, 7], [5, 11, 19], [2, 3, 4]].freeze
        SAMPLES = [*POSITIVE, [1, 0, 0], [1, -2, -3], [3, -4, 1]].freeze
        TOLERANCE = 1e-9

        class << self
          def check(block, type)
            (type.is_a?(Array) ? POSITIVE : SAMPLES).each do |numbers|
              a, b, c = numbers.map { |number| sample(type, number) }
              left, right = both_ways(block, a, b, c)
              next if alike?(left, right)

              raise ArgumentError, "the block must be associative, since it also combines its own results, but over " \
                                   "#{a}, #{b} and #{c} it gives #{left} from the left and #{right} from the right; " \
                                   "map the elements first, or use sum { }"
            end
          end

          private

          def sample(type, number)
            case type
            when Array then type.map.with_index { |part, index| sample(part, number + index) }
            when :integer then number
            when :float, :number then number / 32.0
            when :complex then Complex(number / 32.0, 0.5)
            when :boolean then number.odd?
            end
          end

          # The samples may be values that the block was never meant for.
          def both_ways(block, a, b, c)
            [block.call(block.call(a, b), c), block.call(a, block.call(b, c))]
          rescue StandardError
            [nil, nil]
          end

          def alike?(left, right)
            [left].flatten.zip([right].flatten).none? do |a, b|
              (a in Float | Complex) ? (a - b).abs > TOLERANCE * (1 + a.abs + b.abs) : a != b
            end
          end
        end
      end
    end
  end
end
